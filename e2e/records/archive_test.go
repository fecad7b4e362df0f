package records

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

// expectAnswer returns the answer to a request, which must have a status and some words. Headers come in pairs.
func expectAnswer(t *testing.T, node *harness.Node, route string, status int, words string, headers ...string) harness.Response {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := node.Request(method, path, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := harness.Do(t, request)
	if response.Status != status || !strings.Contains(response.Body, words) {
		t.Errorf("%s: %d %.400s, want %d with %q", route, response.Status, response.Body, status, words)
	}
	return response
}

func namesFound(t *testing.T, node *harness.Node, query string) string {
	t.Helper()
	var names []string
	for _, record := range harness.Decode[struct{ Records []harness.SessionRecord }](t, node.Get("/records?"+query)).Records {
		names = append(names, record.Name)
	}
	return strings.Join(names, " ")
}

func awaitNames(t *testing.T, node *harness.Node, query, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := namesFound(t, node, query); got != want {
			return fmt.Errorf("%s finds %q, want %q", query, got, want)
		}
		return nil
	})
}

// chatter logs about 40 KB.
const chatter = `for (let i = 0; i < 100; i++) console.log("hush-hush line " + i + "x".repeat(300))`

// leaveLogs runs a session that logs, and returns its record.
func leaveLogs(t *testing.T, node *harness.Node, address string, options ...string) harness.SessionRecord {
	t.Helper()
	conn := harness.Connect(t, node.URL(append(options, "record=logs")...))
	conn.NewPage(address).Eval(chatter)
	id := conn.RecordID()
	conn.Close()
	return node.WaitRecord(id)
}

func TestEachTenantHasItsOwnRecordsOnEveryNode(t *testing.T) {
	t.Parallel()
	site, s3, config := harness.StartSite(t), s3test.Start(t), filepath.Join(t.TempDir(), "pool.yaml")
	const tenants = "tenants:\n- {name: ops, token: ops-token, role: admin}\n- {name: shop, token: shop-token}\n- {name: bank, token: bank-token}\n"
	if err := os.WriteFile(config, []byte(tenants), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--redis=" + testenv.StartRedis(t).URL(), "--config=" + config, "--results-bucket=" + s3.Address()}
	host, ops := harness.StartNode(t, flags...), harness.StartNode(t, append(flags, "--capacity=0")...)
	host.Token, ops.Token = "ops-token", "ops-token"
	shop, bank := new(*ops), new(*ops)
	shop.Token, bank.Token = "shop-token", "bank-token"

	// The node that is asked hosts nothing, and nobody waits for the host to write.
	banking := harness.Connect(t, bank.URL("session=banking"))
	running := "/records/" + banking.RecordID()
	expectAnswer(t, bank, "GET "+running, http.StatusOK, `"state":"running"`)
	expectAnswer(t, bank, "DELETE "+running, http.StatusConflict, "record_running")
	expectAnswer(t, bank, "DELETE /sessions/banking", http.StatusNoContent, "")
	expectAnswer(t, bank, "GET "+running, http.StatusOK, `"ending":"deleted"`)

	path := "/records/" + leaveLogs(t, shop, site.URL+"/?Coupon=1", "session=shopping", "label=build:812").ID
	awaitNames(t, ops, "", "shopping banking")
	awaitNames(t, ops, "tenant=bank", "banking")
	awaitNames(t, bank, "", "banking")
	awaitNames(t, shop, "label=build:812&url=coupon&since=10m&failed=false", "shopping")
	expectAnswer(t, bank, "GET /records?tenant=shop", http.StatusForbidden, "forbidden_role")
	expectAnswer(t, shop, "GET /records?lable=x", http.StatusBadRequest, "lable")
	file := "GET " + path + "/files/console.json"
	for _, route := range []string{"GET " + path, file, "DELETE " + path, "GET /records/nonsense"} {
		expectAnswer(t, bank, route, http.StatusNotFound, "there is no record")
	}

	whole := expectAnswer(t, ops, file, http.StatusOK, "hush-hush line 99")
	if h := whole.Header; h.Get("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(h.Get("Content-Security-Policy"), "sandbox") {
		t.Errorf("a file has the headers %v", h)
	}
	for span, want := range map[string]string{"20000-20099": whole.Body[20000:20100], "-50": whole.Body[len(whole.Body)-50:]} {
		if part := expectAnswer(t, shop, file, http.StatusPartialContent, "", "Range", "bytes="+span); part.Body != want {
			t.Errorf("the bytes %s are %q, want %q", span, part.Body, want)
		}
	}
	expectAnswer(t, shop, file, http.StatusRequestedRangeNotSatisfiable, "", "Range", "bytes=9000000-")
	expectAnswer(t, shop, "GET "+path+"/files/other", http.StatusNotFound, "has no file")
	s3.Set(s3test.Refuse(http.MethodGet, http.StatusForbidden, "AccessDenied"))
	expectAnswer(t, shop, file, http.StatusServiceUnavailable, "records_unavailable")

	expectAnswer(t, shop, "DELETE "+path, http.StatusNoContent, "")
	expectAnswer(t, host, "GET "+path, http.StatusNotFound, "")
	awaitNames(t, host, "", "banking")
	harness.Eventually(t, func() error {
		if keys := s3.Keys(); len(keys) > 0 {
			return fmt.Errorf("the bucket still has %q", keys)
		}
		return nil
	})
}

func TestTheSessionsOfAKilledNodeEndAsLost(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"fleet", "alone"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			site, flags := harness.StartSite(t), []string{"--data-dir=" + t.TempDir()}
			if where == "fleet" {
				flags = []string{"--redis=" + testenv.StartRedis(t).URL(), "--lease=3s"}
			}
			doomed, other := harness.StartNode(t, flags...), (*harness.Node)(nil)
			if where == "fleet" {
				other = harness.StartNode(t, append(flags, "--capacity=0")...)
			}
			conn := harness.Connect(t, doomed.URL("session=cut-short", "record=logs"))
			conn.NewPage(site.URL + "/?last-seen=1")
			id := conn.RecordID()
			awaitNames(t, doomed, "url=last-seen&state=running", "cut-short")
			doomed.Signal(syscall.SIGKILL)
			doomed.Wait()
			if other == nil {
				other = harness.StartNode(t, flags...)
			}

			awaitNames(t, other, "url=last-seen&ending=node_lost&failed=true", "cut-short")
			record := other.WaitRecord(id)
			if record.EndedBy != "node" || record.EndedAt.Before(record.StartedAt) || !strings.Contains(strings.Join(record.Gaps, " "), "Its logs went with the node") {
				t.Errorf("%+v", record)
			}
		})
	}
}

func TestANodeThatSharesAFolderSaysWhyItHasNoRecordsAndThenTakesThem(t *testing.T) {
	t.Parallel()
	folder := "--data-dir=" + t.TempDir()
	first := harness.StartNode(t, folder, "--drain-timeout=1ms")
	id := harness.Connect(t, first.URL("session=on-first")).RecordID()
	awaitNames(t, first, "", "on-first")
	second := harness.StartNode(t, folder)
	harness.Connect(t, second.URL("session=on-second")).Close()
	expectAnswer(t, second, "GET /records", http.StatusServiceUnavailable, "another node with the same --data-dir")

	first.Signal(syscall.SIGTERM)
	first.Wait()
	awaitNames(t, second, "state=ended", "on-second on-first")
	if record := second.WaitRecord(id); record.Ending != "shutdown" {
		t.Errorf("the stopping node's last session ended with %s", record.Ending)
	}
}

func TestRecordsGoWhenRoomOrTimeRunsOut(t *testing.T) {
	t.Parallel()
	site, folder := harness.StartSite(t), "--data-dir="+t.TempDir()
	node := harness.StartNode(t, folder, "--max-record-storage=16KiB")
	first := leaveLogs(t, node, site.URL)
	if !strings.Contains(strings.Join(first.Gaps, " "), "console.json was not kept: it would take over an eighth") {
		t.Errorf("its gaps are %q", first.Gaps)
	}
	for range 20 {
		expectAnswer(t, node, "GET /records", http.StatusOK, "") // each is written before the next
		harness.Do(t, node.Handshake("/?session=refused&pages=1000000"))
	}
	expectAnswer(t, node, "GET /records?name=refused", http.StatusOK, "too_many_pages")
	expectAnswer(t, node, "GET /records/"+first.ID, http.StatusNotFound, "made room")
	if bytes := node.Metric("browserpool_records_bytes"); bytes > 16<<10 || bytes < 8<<10 {
		t.Errorf("the records take %v bytes", bytes)
	}

	node.Signal(syscall.SIGTERM)
	node.Wait()
	awaitNames(t, harness.StartNode(t, folder, "--record-ttl=1s"), "", "")
}

func TestSealedRecordsShowNothingInRedisAndNeedTheirKey(t *testing.T) {
	t.Parallel()
	site, server := harness.StartSite(t), testenv.StartRedis(t)
	node := harness.StartNode(t, "--redis="+server.URL(), "--encryption-key=a-key-for-this-test-alone")
	keyless := harness.StartNode(t, "--redis="+server.URL(), "--capacity=0")
	record := leaveLogs(t, node, site.URL+"/?hush-hush=1", "session=hush-hush", "label=hush-hush")
	awaitNames(t, node, "label=hush-hush&url=hush-hush", "hush-hush")
	expectAnswer(t, node, "GET /records/"+record.ID+"/files/console.json", http.StatusOK, "hush-hush line 99")

	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	stored := client.HGetAll(t.Context(), "{browserpool}:records:records").Val()
	for key, value := range stored {
		if strings.Contains(key+value, "hush-hush") || !strings.HasPrefix(value, "\x00sealed") {
			t.Errorf("%s is in the clear", key)
		}
	}
	if len(stored) < 5 {
		t.Errorf("Redis has %d keys of records", len(stored))
	}
	expectAnswer(t, keyless, "GET /records", http.StatusServiceUnavailable, "--encryption-key")
}

func TestAPersonWhoOpensARecordIsSentToTheDashboard(t *testing.T) {
	t.Parallel()
	const id, browsers = "0123456789abcdefghijklmn", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
	stranger := new(*harness.StartNode(t, "--token=a-token", "--capacity=0", "--redis="+testenv.StartRedis(t).URL()))
	stranger.Token = ""
	for _, path := range []string{"/records/" + id, "/records/" + id + "/?token=a-token"} {
		request := stranger.Request(http.MethodGet, path, nil)
		request.Header.Set("Accept", browsers)
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if to, _ := response.Location(); fmt.Sprint(to) != "http://"+stranger.Addr+"/dashboard#/history/"+id {
			t.Errorf("%s answers %d, to %v", path, response.StatusCode, to)
		}
	}
	expectAnswer(t, stranger, "GET /records/"+id, http.StatusUnauthorized, "access token", "Accept", "application/json, text/html")
}

func TestANodeThatKeepsNoRecordsSaysSo(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--record=off")
	harness.Connect(t, node.URL()).Close()
	for _, route := range []string{"GET /records", "GET /records/id", "GET /records/id/files/name", "DELETE /records/id"} {
		expectAnswer(t, node, route, http.StatusNotImplemented, "--record=off")
	}
	node.WaitCounts(harness.Counts{})
	if _, err := os.Stat(filepath.Join(node.DataDir, "records")); err == nil {
		t.Error("it made a folder for records")
	}
}
