package redis

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestAllThatIsStoredWorksOnAClusterAsAUserConfinedToThePrefix(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	trust := cluster.primary.ClientTLS()
	members := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: []string{cluster.primary.Addr}, Password: testenv.RedisPassword, TLSConfig: trust})
	defer members.Close()
	err := members.ForEachShard(t.Context(), func(ctx context.Context, member *goredis.Client) error {
		return member.ACLSetUser(ctx, "pool", "on", ">hunter2", "~{browserpool}:*", "&{browserpool}:*", "+@all", "-@dangerous", "+info").Err()
	})
	address, parseErr := url.Parse(cluster.url)
	if err != nil || parseErr != nil {
		t.Fatal(err, parseErr)
	}
	address.User = url.UserPassword("pool", "hunter2")
	host, gateway := harness.StartNode(t, "--redis="+address.String(), "--warm-pages=0"), harness.StartNode(t, "--redis="+address.String(), "--capacity=0")
	expect := func(method, path, body, want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			if got := harness.Do(t, gateway.Request(method, path, strings.NewReader(body))); got.Status >= http.StatusBadRequest || !strings.Contains(got.Body, want) {
				return fmt.Errorf("%s %s: %d %s, want %q", method, path, got.Status, got.Body, want)
			}
			return nil
		})
	}

	expect(http.MethodPut, "/jars/shop", `[{"name": "id", "value": "imported", "domain": "127.0.0.1"}]`, `"imported"`)
	conn := harness.Connect(t, gateway.URL("profile=shop", "cookies=shop", "record=logs", "label=build:1"))
	page := conn.NewPage(harness.StartSite(t).URL)
	if got := page.Eval("document.cookie"); !strings.Contains(got, "id=imported") {
		t.Errorf("the session has the cookies %q", got)
	}
	page.Eval(`document.cookie = "id=changed"`)
	expect(http.MethodGet, "/jars/shop", "", "changed")
	expect(http.MethodGet, "/jars", "", "shop")
	expect(http.MethodGet, "/profiles", "", `"open"`)
	// The poll would hide a subscription that was refused.
	awaitText(t, admin(t, cluster.primary), "{browserpool}:jars:", "pubsub", "channels")
	conn.Close()
	expect(http.MethodDelete, "/profiles/shop", "", "")
	expect(http.MethodDelete, "/jars/shop", "", "")
	record := "/records/" + gateway.FindRecord("label=build:1").ID
	expect(http.MethodGet, record+"/files/network.har", "", "127.0.0.1")
	expect(http.MethodDelete, record, "", "")

	create := func(collection, body string) string {
		t.Helper()
		created := harness.Do(t, gateway.Request(http.MethodPost, collection, strings.NewReader(body)))
		if created.Status >= http.StatusBadRequest {
			t.Fatalf("POST %s: %d %s", collection, created.Status, created.Body)
		}
		return "/" + created.Header.Get("Location")
	}
	job, watch := create("/jobs", `{"html": "<p>Stored"}`), create("/watches", `{"url": "`+harness.StartSite(t).URL+`", "format": "none"}`)
	expect(http.MethodGet, job+"/result", "", "<p>Stored")
	expect(http.MethodGet, watch+"/runs", "", `"baseline"`)
	expect(http.MethodDelete, job, "", "")
	expect(http.MethodDelete, watch, "", "")
	if log := host.Stderr() + gateway.Stderr(); strings.Contains(log, "jobs and watches are unavailable") {
		t.Errorf("the nodes logged:\n%s", log)
	}

	// A later release's directory is refused at once, and by name.
	do(t, admin(t, cluster.primary), "hset", "{browserpool}:profiles", "version", 2)
	if got := harness.Do(t, host.Handshake("/?profile=shop")); got.Status != http.StatusServiceUnavailable || !strings.Contains(got.Body, "has format 2") {
		t.Errorf("with a later directory, a session got %d %s", got.Status, got.Body)
	}
}
