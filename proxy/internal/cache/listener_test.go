package cache

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/traffic"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// commands is a keeper that passes on the methods that it is sent.
type commands chan string

func (c commands) Call(_ context.Context, method string, _ ...[]byte) ([]byte, error) {
	c <- method
	return nil, nil
}

func (commands) Forget() {}

const address = "http://localhost/a.js"

// startListener returns one whose store has an answer for address.
func startListener(t *testing.T, egress pool.Egress, answer string) (*listener, commands) {
	s := newStore(1 << 20)
	l := newListener(s, newMetrics(prometheus.NewRegistry(), s).of("a"), route{tenant: "a", egress: egress}, contain.Guard{Log: slog.Default()})
	t.Cleanup(l.close)
	e := &event{ResourceType: "Script"}
	e.Request.URL, e.Request.Method = address, http.MethodGet
	r := l.requestOf(traffic.Message{}, e)
	s.put(s.find(r, false).shelf, r, scriptEntry(r, answer, time.Now()))
	return l, make(commands, 1)
}

func (c commands) expect(t *testing.T, l *listener, stage, want string) {
	t.Helper()
	l.hear(traffic.Message{Method: requestPaused, Keeper: c, JSON: []byte(`{"params":{` + stage +
		`"requestId":"1","networkId":"2","resourceType":"Script","request":{"method":"GET","url":"` + address + `"}}}`)})
	if got := <-c; got != want {
		t.Errorf("the request was answered with %s, want %s", got, want)
	}
}

func TestANameThatNowLeadsToARefusedAddressIsNotServed(t *testing.T) {
	l, keeper := startListener(t, pool.Egress{PublicOnly: true}, "Cache-Control: max-age=600")
	keeper.expect(t, l, "", "Fetch.continueRequest")
	l, keeper = startListener(t, pool.Egress{PublicOnly: true, Allow: []string{"localhost"}}, "Cache-Control: max-age=600")
	keeper.expect(t, l, "", "Fetch.fulfillRequest")
}

func TestAPageNeverGetsTheCaches304(t *testing.T) {
	l, keeper := startListener(t, pool.Egress{}, `Etag: "a"`)
	keeper.expect(t, l, "", "Fetch.continueRequest")
	l.hear(traffic.Message{Method: traffic.Gone, Keeper: keeper}) // as when the keeper's Network starts afresh
	keeper.expect(t, l, `"responseStatusCode":304,`, "Fetch.fulfillRequest")
}

func TestNothingIsValidatedOnceABadCertificateMayHavePassed(t *testing.T) {
	for method, params := range map[string]string{
		"Security.setIgnoreCertificateErrors": `{"ignore":true}`, "Security.handleCertificateError": `{"action":"continue"}`,
	} {
		c := newConditions(route{})
		if c.noteCommand(traffic.Message{Method: method, JSON: []byte(params)}); c.mayValidate(scriptRequest("a", "/", "")) {
			t.Errorf("after %s, a 304 would be believed", method)
		}
	}
	if c := newConditions(routeOf(new(session.Terms), pool.Egress{}, []string{"--ignore-certificate-errors"})); c.mayValidate(scriptRequest("a", "/", "")) {
		t.Error("on a node whose Chromes ignore certificates, a 304 would be believed")
	}
}
