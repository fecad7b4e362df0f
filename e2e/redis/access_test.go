package redis

import (
	"net/url"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestNodeThatCannotTrustOrEnterRedisSaysWhy(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(*testing.T) deployment{"single": startSingle, "Sentinel": startSentinel, "Cluster": startCluster} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			right := start(t).url
			for want, wrong := range map[string]string{
				"WRONGPASS":            strings.Replace(right, "hunter2", "hunter22", 1),
				"with tls_ca_file":     withOption(t, right, "tls_ca_file", testenv.NewAuthority(t).File),
				"with tls_server_name": withOption(t, right, "tls_server_name", "other.test"),
			} {
				node := harness.Start(t, harness.ServeCommand(t, "--redis="+wrong))
				if code := node.Wait(); code == 0 || !strings.Contains(node.Stderr(), want) {
					t.Errorf("got exit code %d and %q, want a failure with %q", code, node.Stderr(), want)
				}
				expectNoPassword(t, node.Stderr())
			}
		})
	}
}

func TestServerNameAndAUserConfinedToThePrefixAreEnough(t *testing.T) {
	t.Parallel()
	ca := testenv.NewAuthority(t)
	server := ca.StartRedis([]string{"redis.test"})
	do(t, admin(t, server), "acl", "setuser", "pool", "on", ">hunter2", "~{browserpool}:*", "&{browserpool}:*", "+@all", "-@dangerous", "+info")
	query := url.Values{"tls_ca_file": {ca.File}, "tls_server_name": {"redis.test"}}
	startFullFleet(t, "rediss://pool:hunter2@"+server.Addr+"/2?"+query.Encode()).expectServedInOrder()
}

func withOption(t *testing.T, address, name, value string) string {
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}
