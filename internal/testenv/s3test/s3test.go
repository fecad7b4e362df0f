// Package s3test is an S3 server for tests, with the refusals that AWS documents. It checks a request's key and region, but no signature.
package s3test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// The server's only bucket, its region, and the login that it starts with.
const (
	Bucket = "pool"
	Region = "us-east-1"
	Key    = "AKIATEST"
	Secret = "s3cret"
)

// Isolate keeps this process and its children from the developer's AWS login, and from any cloud's metadata service. Call it from TestMain.
func Isolate() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
}

// A Fault answers a request in place of s3, or passes it on.
type Fault func(w http.ResponseWriter, r *http.Request, s3 http.Handler)

// Server runs until its test ends.
type Server struct {
	*httptest.Server
	t       testing.TB
	objects *s3mem.Backend

	mu         sync.Mutex
	key, token string
	fault      Fault
}

// Start makes a server with an empty bucket.
func Start(t testing.TB) *Server {
	s := &Server{t: t, objects: s3mem.New(), key: Key}
	if err := s.objects.CreateBucket(Bucket); err != nil {
		t.Fatal(err)
	}
	s3 := gofakes3.New(s.objects).Server()
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, s3) }))
	t.Cleanup(s.Close)
	return s
}

var scope = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/\d{8}/([\w-]+)/s3/aws4_request,`)

func (s *Server) serve(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
	s.mu.Lock()
	key, token, fault := s.key, s.token, s.fault
	s.mu.Unlock()
	switch signed := scope.FindStringSubmatch(r.Header.Get("Authorization")); {
	case signed == nil || signed[1] != key || r.Header.Get("X-Amz-Security-Token") != token:
		answer(w, http.StatusForbidden, "InvalidAccessKeyId", "The AWS Access Key Id you provided does not exist in our records.")
	case signed[2] != Region:
		answer(w, http.StatusBadRequest, "AuthorizationHeaderMalformed",
			fmt.Sprintf("The authorization header is malformed; the region '%s' is wrong; expecting '%s'", signed[2], Region))
	case fault != nil:
		fault(w, r, s3)
	default:
		s3.ServeHTTP(w, r)
	}
}

func answer(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?><Error><Code>%s</Code><Message>%s</Message></Error>`, code, message)
}

// Address is a --results-bucket with the first login.
func (s *Server) Address() string {
	return strings.Replace(s.URL, "//", "//"+Key+":"+Secret+"@", 1) + "/" + Bucket + "/results"
}

// Accept replaces the login.
func (s *Server) Accept(key, token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key, s.token = key, token
}

// Set replaces the fault, which may be nil.
func (s *Server) Set(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Keys lists the objects.
func (s *Server) Keys() (keys []string) {
	list, err := s.objects.ListBucket(Bucket, nil, gofakes3.ListBucketPage{})
	if err != nil {
		s.t.Fatal(err)
	}
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// Lose deletes every object, as a lifecycle rule might.
func (s *Server) Lose() {
	if _, err := s.objects.DeleteMulti(Bucket, s.Keys()...); err != nil {
		s.t.Fatal(err)
	}
}

// Refuse answers each request by this method, or by any if it is empty, with an error. Like AWS's, its message can name the login.
func Refuse(method string, status int, code string) Fault {
	return func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if method != "" && r.Method != method {
			s3.ServeHTTP(w, r)
			return
		}
		answer(w, status, code, "Refused for "+Key)
	}
}

// Hang never answers a request by this method.
func Hang(method string) Fault {
	return func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if r.Method != method {
			s3.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that its client has gone
		<-r.Context().Done()
	}
}

// NoListing is S3 to a login without s3:ListBucket, which is not told that a key is missing.
func (s *Server) NoListing(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
	if _, err := s.objects.HeadObject(Bucket, strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/")); err != nil && r.Method == http.MethodGet {
		answer(w, http.StatusForbidden, "AccessDenied", "Access Denied")
		return
	}
	s3.ServeHTTP(w, r)
}

// Times has a fault meet only the next n requests.
func Times(n int, fault Fault) Fault {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		mu.Lock()
		n--
		over := n < 0
		mu.Unlock()
		if over {
			s3.ServeHTTP(w, r)
			return
		}
		fault(w, r, s3)
	}
}
