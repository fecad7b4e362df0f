package results

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	endpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/browserpool/browserpool/internal/wait"
)

const (
	bucketTimeout     = 5 * time.Minute // for one request, whose answer a slow caller may be reading
	bucketHeadTimeout = 30 * time.Second
	bucketDialTimeout = 10 * time.Second

	// A write has a page's work to lose, so its tries span about 45 s. The others' span about 2 s.
	writeTries   = 10
	otherTries   = 4
	firstPause   = 250 * time.Millisecond
	longestPause = 10 * time.Second
	shortestTry  = 500 * time.Millisecond // none is begun with less time left
)

// anyBucket satisfies the client, which wants a name. The address has the real one, in its host or in its path.
var anyBucket = aws.String("results")

type bucket struct {
	client     *s3.Client
	login      *aws.CredentialsCache
	firstPause time.Duration
}

// plainPath needs no escaping, about which servers disagree when they check a signature.
var plainPath = regexp.MustCompile(`^[\w./-]*$`)

// InBucket keeps results under an address such as https://KEY:SECRET@host/bucket/prefix?region=NAME or https://bucket.host/prefix.
// Without a login or a region it finds them as AWS's own tools do. It connects to nothing, and no error quotes the address.
func InBucket(address string) (Place, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || !plainPath.MatchString(u.Path) || u.Fragment != "" {
		return nil, errors.New("write it like https://s3.eu-west-1.amazonaws.com/BUCKET/PREFIX?region=eu-west-1, " +
			"with only letters, digits and ._-/ in the path, and percent-encode any KEY:SECRET@ before the host")
	}
	query := u.Query()
	region := cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), "us-east-1")
	if query.Del("region"); len(query) > 0 {
		return nil, errors.New("its only option is region; remove the others")
	}
	login, err := findLogin(u.User, region)
	if err != nil {
		return nil, err
	}
	b := &bucket{login: login, firstPause: firstPause}
	b.client = s3.New(s3.Options{
		Region: region, Credentials: login,
		EndpointResolverV2: fixedAddress{Scheme: u.Scheme, Host: u.Host, Path: path.Clean("/" + u.Path)},
		HTTPClient: &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: bucketDialTimeout}).DialContext, ForceAttemptHTTP2: true,
				TLSHandshakeTimeout: bucketDialTimeout, ResponseHeaderTimeout: bucketHeadTimeout, IdleConnTimeout: time.Minute, DisableCompression: true,
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       bucketTimeout,
		},
		// Not every server that is like S3 takes what AWS has added to it.
		RequestChecksumCalculation:   aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation:   aws.ResponseChecksumValidationWhenRequired,
		ContinueHeaderThresholdBytes: -1,
		APIOptions:                   []func(*middleware.Stack) error{keepPlain},
	})
	return b, nil
}

// fixedAddress has each object's name appended to it, whichever way it names the bucket.
type fixedAddress url.URL

func (a fixedAddress) ResolveEndpoint(context.Context, s3.EndpointParameters) (endpoints.Endpoint, error) {
	return endpoints.Endpoint{URI: url.URL(a)}, nil
}

// keepPlain takes out the client's ?x-id, which some servers refuse, and its Accept-Encoding, which proxies change after it is signed.
func keepPlain(stack *middleware.Stack) error {
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("keepPlain",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
			request := in.Request.(*smithyhttp.Request)
			request.URL.RawQuery = ""
			request.Header.Del("Accept-Encoding")
			return next.HandleFinalize(ctx, in)
		}), "Signing", middleware.Before)
}

// tries has a request made up to so many times. It stops short of ctx's deadline, whose error would hide the bucket's.
func (b *bucket) tries(ctx context.Context, most int) func(*s3.Options) {
	retryer := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = most, ratelimit.None
		o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(retryable)}
		o.Backoff = retry.BackoffDelayerFunc(func(try int, err error) (time.Duration, error) {
			pause := b.pause(try)
			if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < pause+shortestTry {
				return 0, err
			}
			return pause, nil
		})
	})
	return func(o *s3.Options) { o.Retryer = retryer }
}

func retryable(err error) aws.Ternary {
	response, code, _ := answerIn(err)
	switch {
	case response == nil:
		return retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err)
	case code == "RequestTimeTooSkewed": // the client says whether it can make up for the clock
		return retry.RetryableError{}.IsErrorRetryable(err)
	default:
		return aws.BoolTernary(passingCause(response.StatusCode, code) != "")
	}
}

// pause follows a try, counted from 1.
func (b *bucket) pause(try int) time.Duration {
	pause := wait.Backoff(try-1, b.firstPause, longestPause)
	return pause*3/4 + rand.N(pause/2)
}

// call makes a request, and once more with a login that is fetched anew if the bucket refuses the one in hand.
func (b *bucket) call(action string, request func() error) error {
	err := request()
	if refusesLogin(err) {
		b.login.Invalidate()
		err = request()
	}
	return explainBucket(action, err)
}

func (b *bucket) put(ctx context.Context, name string, content []byte) error {
	sum := md5.Sum(content)
	return b.call(actionPut, func() error {
		_, err := b.client.PutObject(ctx,
			&s3.PutObjectInput{Bucket: anyBucket, Key: &name, Body: bytes.NewReader(content), ContentMD5: aws.String(base64.StdEncoding.EncodeToString(sum[:]))},
			b.tries(ctx, writeTries))
		return err
	})
}

func (b *bucket) remove(ctx context.Context, name string) error {
	err := b.call(actionDelete, func() error {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: anyBucket, Key: &name}, b.tries(ctx, otherTries))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b *bucket) open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	d := &download{ctx: ctx, bucket: b, name: name, received: offset}
	if err := d.request(); err != nil {
		return nil, err
	}
	return d, nil
}

// A download goes on from where an answer was cut short, which the client leaves to its caller. An object never changes.
type download struct {
	ctx    context.Context
	bucket *bucket
	name   string

	body     io.ReadCloser
	received int64
	requests int
}

func (d *download) request() error {
	d.requests++
	input := &s3.GetObjectInput{Bucket: anyBucket, Key: &d.name}
	if d.received > 0 {
		input.Range = aws.String(fmt.Sprintf("bytes=%d-", d.received))
	}
	return d.bucket.call(actionGet, func() error {
		object, err := d.bucket.client.GetObject(d.ctx, input, d.bucket.tries(d.ctx, otherTries))
		if err != nil {
			return err
		}
		if d.body = object.Body; object.ContentRange == nil { // a server may ignore Range
			_, err = io.CopyN(io.Discard, d.body, d.received)
		}
		return err
	})
}

func (d *download) Read(into []byte) (int, error) {
	n, err := d.body.Read(into)
	d.received += int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if d.requests >= otherTries || wait.Sleep(d.ctx, d.bucket.pause(d.requests)) != nil {
		return n, fmt.Errorf("the bucket's answer was cut short after %d bytes (%s)", d.received, plainCause(err))
	}
	d.body.Close()
	return n, d.request()
}

func (d *download) Close() error { return d.body.Close() }
