package results

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

// roles stands for STS, a container's agent and EC2's metadata service. Its logins are always due for renewal.
type roles struct {
	*httptest.Server
	issue    atomic.Int32 // numbers its key; at zero it refuses all
	requests atomic.Int32
}

const identity = "identity-s3cret"

// startRoles turns the metadata service's address to its own, and only then lets that be asked.
func startRoles(t *testing.T) *roles {
	s := new(roles)
	s.issue.Store(1)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		issue, end := s.issue.Load(), time.Now().Add(renewBefore-time.Second).UTC().Format(time.RFC3339)
		const listing = "/latest/meta-data/iam/security-credentials/"
		admitted := r.Header.Get("X-Aws-Ec2-Metadata-Token") == identity
		switch path := r.URL.Path; {
		case issue == 0:
			w.WriteHeader(http.StatusForbidden)
		case r.PostFormValue("Action") == "AssumeRoleWithWebIdentity" && r.PostFormValue("WebIdentityToken") == identity:
			fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>KEY%d</AccessKeyId><SecretAccessKey>s3cret</SecretAccessKey><SessionToken>token</SessionToken><Expiration>%s</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, issue, end)
		case r.Method == http.MethodPut && path == "/latest/api/token":
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			fmt.Fprint(w, identity)
		case path == listing && admitted:
			fmt.Fprint(w, "pool")
		case path == listing+"pool" && admitted, path == "/s3cret" && r.Header.Get("Authorization") == identity:
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": "KEY%d", "SecretAccessKey": "s3cret", "Token": "token", "Expiration": %q}`, issue, end)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(s.Close)
	t.Setenv("AWS_ENDPOINT_URL_STS", s.URL) // the chain ignores AWS_ENDPOINT_URL
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", s.URL)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	return s
}

func writeFile(t *testing.T, path, content string) string {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestARolesLoginIsFoundAndRenewed(t *testing.T) {
	tokenFile := writeFile(t, filepath.Join(t.TempDir(), "token"), identity)
	for name, c := range map[string]struct{ variables, source string }{
		"EC2":              {"", "the EC2 instance's role"},
		"IRSA":             {"AWS_ROLE_ARN=arn:aws:iam::123456789012:role/pool AWS_WEB_IDENTITY_TOKEN_FILE=<file>", "the web identity"},
		"ECS":              {"AWS_CONTAINER_CREDENTIALS_FULL_URI=<server>/s3cret AWS_CONTAINER_AUTHORIZATION_TOKEN=" + identity, "the container's role"},
		"EKS Pod Identity": {"AWS_CONTAINER_CREDENTIALS_FULL_URI=<server>/s3cret AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=<file>", "the container's role"},
	} {
		t.Run(name, func(t *testing.T) {
			s3, roles := s3test.Start(t), startRoles(t)
			for variable := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, strings.NewReplacer("<file>", tokenFile, "<server>", roles.URL).Replace(value))
			}
			t.Setenv("AWS_DEFAULTS_MODE", "auto")
			r := resultsAt(t, s3.URL+"/pool")
			if roles.requests.Load() > 0 {
				t.Error("a source was asked before the first request")
			}
			roles.issue.Store(0)
			if _, err := r.Put(t.Context(), "image/png", large()); !strings.Contains(fmt.Sprint(err), "came from "+c.source) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("while its source refuses: %v", err)
			}
			for _, issue := range []int32{1, 2} {
				roles.issue.Store(issue)
				s3.Accept(fmt.Sprint("KEY", issue), "token")
				put(t, r, large())
			}
			asked := roles.requests.Load()
			roles.issue.Store(0)
			if put(t, r, large()); roles.requests.Load() == asked {
				t.Error("a login that is about to end was not renewed")
			}
		})
	}
}

func TestKeysComeFromTheAddressThenTheEnvironmentThenAProfile(t *testing.T) {
	s3, roles, file := s3test.Start(t), startRoles(t), filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_PROFILE", "pool")
	if _, err := InBucket(s3.URL + "/pool"); !strings.Contains(fmt.Sprint(err), "profile") {
		t.Errorf("with no such profile: %v", err)
	}
	var r *Results
	for _, key := range []string{"FIRST", "REPLACED"} {
		if writeFile(t, file, "[pool]\naws_access_key_id = "+key+"\naws_secret_access_key = s3cret\n"); r == nil {
			r = resultsAt(t, s3.URL+"/pool")
		}
		s3.Accept(key, "")
		put(t, r, large())
	}

	writeFile(t, file, "[pool]\ncredential_process = echo s3cret\n")
	if _, err := resultsAt(t, s3.URL+"/pool").Put(t.Context(), "image/png", large()); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("with a process that prints no JSON: %v", err)
	}

	t.Setenv("AWS_PROFILE", "missing")
	t.Setenv("AWS_ACCESS_KEY_ID", "VARIABLE")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s3cret")
	t.Setenv("AWS_SESSION_TOKEN", "token")
	s3.Accept("VARIABLE", "token")
	put(t, resultsAt(t, s3.URL+"/pool"), large())
	s3.Accept(s3test.Key, "")
	put(t, resultsAt(t, s3.Address()), large())
	if roles.requests.Load() > 0 {
		t.Error("a role was asked for")
	}
}

func TestTheMetadataServiceIsLeftAloneWhenItIsDisabled(t *testing.T) {
	s3, roles := s3test.Start(t), startRoles(t)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	if _, err := InBucket(s3.URL + "/pool"); !errors.Is(err, errNoLogin) || roles.requests.Load() > 0 {
		t.Errorf("got %v, after %d requests", err, roles.requests.Load())
	}
}
