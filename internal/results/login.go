package results

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/smithy-go/logging"
)

const (
	loginTimeout = 20 * time.Second
	// renewBefore is how long before its end a role's login is fetched again. EC2 has the next one ready by then.
	renewBefore = 4 * time.Minute

	loginCure = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, put KEY:SECRET@ before the host, or give the node a role"
)

var errNoLogin = errors.New("it needs a login; " + loginCure)

// findLogin takes the address's keys, or the environment's, or else leaves it to AWS's chain of sources, which is first asked by a request.
func findLogin(user *url.Userinfo, region string) (*aws.CredentialsCache, error) {
	key, secret, token := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	if password, ok := user.Password(); ok {
		key, secret, token = user.Username(), password, ""
	}
	switch {
	case key != "" && secret != "":
		return aws.NewCredentialsCache(credentials.NewStaticCredentialsProvider(key, secret, token)), nil
	case key != "" || secret != "" || user != nil: // half a login is a mistake, and no wish for a role
		return nil, errNoLogin
	}
	if _, err := chain(region).source(context.Background()); err != nil {
		return nil, err
	}
	return aws.NewCredentialsCache(chain(region), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore }), nil
}

// chain is AWS's sources of a login, for a region. It reads the shared files each time, so keys that were replaced there are found.
type chain string

func (region chain) source(ctx context.Context) (aws.CredentialsProvider, error) {
	// The mode "auto", which the environment could choose, asks the instance's metadata service at once.
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion(string(region)), config.WithDefaultsMode(aws.DefaultsModeStandard), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("read the AWS_ variables and files: %w", err)
	}
	if aws.IsCredentialsProvider(cfg.Credentials, (*ec2rolecreds.Provider)(nil)) && strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return nil, errNoLogin
	}
	return cfg.Credentials, nil
}

func (region chain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	source, err := region.source(ctx)
	if err != nil {
		return aws.Credentials{}, loginError{"the AWS_ variables and files", err}
	}
	login, err := source.Retrieve(ctx)
	if err != nil {
		return login, loginError{nameOf(source), err}
	}
	return login, nil
}

// HandleFailToRefresh keeps a login until its true end, which the cache has brought forward, so that its source may be away for a while.
func (chain) HandleFailToRefresh(_ context.Context, login aws.Credentials, err error) (aws.Credentials, error) {
	if login.Expires = login.Expires.Add(renewBefore); login.CanExpire && !login.Expired() {
		return login, nil
	}
	return aws.Credentials{}, err
}

func nameOf(source aws.CredentialsProvider) string {
	switch {
	case aws.IsCredentialsProvider(source, (*ec2rolecreds.Provider)(nil)):
		return "the EC2 instance's role"
	case aws.IsCredentialsProvider(source, (*endpointcreds.Provider)(nil)):
		return "the container's role"
	case aws.IsCredentialsProvider(source, (*stscreds.WebIdentityRoleProvider)(nil)):
		return "the web identity"
	default:
		return "the AWS profile"
	}
}

// A loginError doesn't quote its cause, which can hold a secret address or all that a credential_process printed.
type loginError struct {
	source string
	cause  error
}

// RetryableError tells the bucket's client that the source has had its own tries.
func (loginError) RetryableError() bool { return false }

func (e loginError) Error() string {
	return fmt.Sprintf("no login for the bucket came from %s (%s); mend that, or %s", e.source, plainCause(e.cause), loginCure)
}
