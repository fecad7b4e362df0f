package results

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"
	v4 "github.com/aws/smithy-go/aws-http-auth/v4"
)

const (
	bucketTimeout     = 5 * time.Minute // for a whole result, which a slow caller may be reading
	bucketHeadTimeout = 30 * time.Second
	maxErrorBytes     = 16 << 10
)

type bucket struct {
	base   url.URL
	region string
	login  credentials.Credentials
	signer *sigv4.Signer
	client http.Client
}

// plainPath needs no escaping, about which servers disagree when they check a signature.
var plainPath = regexp.MustCompile(`^[\w./-]*$`)

// InBucket keeps results under an address such as https://KEY:SECRET@host/bucket/prefix?region=NAME.
// Without a login or a region it takes those of the AWS_ variables. No error quotes the address.
func InBucket(address string, getenv func(string) string) (Place, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || !plainPath.MatchString(u.Path) || u.Fragment != "" {
		return nil, errors.New("write it like https://s3.eu-west-1.amazonaws.com/BUCKET/PREFIX?region=eu-west-1, " +
			"with only letters, digits and ._-/ in the path, and percent-encode any KEY:SECRET@ before the host")
	}
	query := u.Query()
	b := &bucket{
		base:   url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/" + strings.Trim(u.Path, "/")},
		region: cmp.Or(query.Get("region"), getenv("AWS_REGION"), "us-east-1"),
		login: credentials.Credentials{
			AccessKeyID: getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: getenv("AWS_SESSION_TOKEN"),
		},
		signer: sigv4.New(func(o *v4.SignerOptions) { o.DisableDoublePathEscape, o.AddPayloadHashHeader = true, true }),
		client: http.Client{
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: bucketHeadTimeout, IdleConnTimeout: time.Minute},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       bucketTimeout,
		},
	}
	if query.Del("region"); len(query) > 0 {
		return nil, errors.New("its only option is region; remove the others")
	}
	if secret, ok := u.User.Password(); ok {
		b.login = credentials.Credentials{AccessKeyID: u.User.Username(), SecretAccessKey: secret}
	}
	if b.login.AccessKeyID == "" || b.login.SecretAccessKey == "" {
		return nil, errors.New("it needs a login; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put KEY:SECRET@ before the host")
	}
	return b, nil
}

func (b *bucket) call(ctx context.Context, method, name string, content []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, b.base.JoinPath(name).String(), bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(content)
	err = b.signer.SignRequest(&sigv4.SignRequestInput{Request: request, PayloadHash: hash[:], Credentials: b.login, Service: "s3", Region: b.region})
	if err != nil {
		return nil, err
	}
	response, err := b.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the bucket (%w); check --results-bucket", errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal struct{ Code string }
	_ = xml.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&refusal) // the status will do without it
	if refusal.Code == "NoSuchKey" {
		return nil, fs.ErrNotExist
	}
	return nil, fmt.Errorf("the bucket answered %d %.64s; check --results-bucket, its region and its login", response.StatusCode, refusal.Code)
}

func (b *bucket) put(ctx context.Context, name string, content []byte) error {
	answer, err := b.call(ctx, http.MethodPut, name, content)
	if err != nil {
		return err
	}
	return answer.Close()
}

func (b *bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.call(ctx, http.MethodGet, name, nil)
}

func (b *bucket) remove(ctx context.Context, name string) error {
	answer, err := b.call(ctx, http.MethodDelete, name, nil)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return answer.Close()
}
