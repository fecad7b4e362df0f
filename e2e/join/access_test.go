package join

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAJoinThatCannotBeIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t, "--capacity=1")
	client := as(clientToken, gateway)
	holder := harness.Connect(t, as(clientToken, host).URL("session=job"))
	page := holder.NewPage(harness.StartSite(t).URL)
	admitted := make(chan error)
	go func() {
		_, err := harness.Dial(t, as(clientToken, host).URL("session=next"))
		admitted <- err
	}()
	host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})

	for _, c := range []struct {
		path   string
		status int
		says   string
	}{
		{"/?join=true", 400, "add session=NAME"},
		{"/?session=job&join=maybe", 400, "true or false"},
		{"/?session=job&join=true&keepAlive=1m", 400, `\"keepAlive\" cannot go with join`},
		{"/?session=job&join=true&label=a", 400, `\"label\" cannot go with join`},
		{"/?session=job&join=true&--lang-x=de", 400, `\"--lang-x=de\" cannot go with join`},
		{"/?session=job&tenant=ci", 400, `unknown option \"tenant\"`},
		{"/?session=job&join=true&tenant=ops", 403, "only an admin"},
		{"/?session=absent&join=true", 404, "no session named"},
		{"/devtools/page/ABC?session=job&join=true", 404, "has no page"},
		{"/?session=next&join=true", 409, "not_started"},
		{"/?session=job", 409, "join=true"},
	} {
		expectAnswer(t, client.Handshake(c.path), c.status, c.says)
	}
	expectAnswer(t, client.Request(http.MethodPost, "/sessions/next/join", nil), 409, "not_started")
	expectAnswer(t, client.Request(http.MethodPut, "/json/new?session=job&join=true", nil), 400, "Target.createTarget")
	expectAnswer(t, gateway.Handshake("/?session=job&join=true"), 404, "no session named") // the admin has none of its own

	var joiner *harness.Conn
	for range 16 {
		joiner = harness.Connect(t, gateway.URL("session=job", "join=true", "tenant=ci"))
	}
	expectAnswer(t, client.Handshake("/?session=job&join=true"), 429, "too_many_joiners")
	list := expectAnswer(t, client.Request(http.MethodGet, "/json/list?session=job&join=true", nil), 200, harness.SiteTitle)
	joiner.Close()
	harness.Eventually(t, func() error {
		onPage, err := harness.Dial(t, harness.Decode[[]struct{ WebSocketDebuggerURL string }](t, list)[0].WebSocketDebuggerURL)
		if err == nil {
			onPage.Must("", "Runtime.evaluate", harness.Params{"expression": `document.title = "joined"`}, nil)
		}
		return err
	})
	page.ExpectTitle("joined")

	holder.Close()
	if err := <-admitted; err != nil {
		t.Errorf("joiners outlasted their session: %v", err)
	}
}

type link struct {
	URL       string
	ExpiresAt time.Time
}

func (l link) handshake(node *harness.Node) *http.Request {
	return as("", node).Handshake(strings.TrimPrefix(l.URL, "ws://"+node.Addr))
}

func TestALinkJoinsOneSessionForAWhileWithNoAccessToken(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startFleet(t)
	client := as(clientToken, gateway)
	ask := func(body string) *http.Request {
		return client.Request(http.MethodPost, "/sessions/job/join", strings.NewReader(body))
	}
	holder := harness.Connect(t, client.URL("session=job"))
	page := holder.NewPage(site.URL)
	for _, body := range []string{`{"ttl":"2h"}`, `{"ttl":0}`, `{"ttl":"soon"}`, `{"tll":1}`} {
		expectAnswer(t, ask(body), 400, "bad_option")
	}

	byRoute, byCommand := harness.Decode[link](t, expectAnswer(t, ask(""), 201)), link{}
	holder.Must("", "Browserpool.createJoinLink", harness.Params{"ttl": "10m"}, &byCommand)
	if longer := byCommand.ExpiresAt.Sub(byRoute.ExpiresAt); longer < 5*time.Minute {
		t.Errorf("ten minutes are %s more than the default", longer)
	}
	for i, library := range libraries {
		joinWith(t, library, []link{byRoute, byCommand}[i%2].URL, site)()
		page.ExpectTitle("Hello, " + library)
	}
	address, _ := url.Parse(byRoute.URL)
	secret := address.Query().Get("token")
	expectAnswer(t, as(secret, gateway).Request(http.MethodGet, "/sessions", nil), 401)
	expectAnswer(t, link{URL: byRoute.URL + "X"}.handshake(gateway), 410, "link_ended")
	expectAnswer(t, link{URL: byRoute.URL + "&session=other"}.handshake(gateway), 400, `\"session\" cannot go`)

	brief := harness.Decode[link](t, expectAnswer(t, ask(`{"ttl":1}`), 201))
	time.Sleep(time.Until(brief.ExpiresAt) + time.Millisecond)
	expectAnswer(t, brief.handshake(gateway), 410, "link_ended")

	for range 98 {
		holder.Must("", "Browserpool.createJoinLink", nil, nil)
	}
	expectAnswer(t, ask(""), 429, "100 links")

	holder.Close()
	host.WaitCounts(harness.Counts{})
	harness.Connect(t, client.URL("session=job"))
	expectAnswer(t, byRoute.handshake(gateway), 410, "link_ended")
	if strings.Contains(fmt.Sprint(gateway.Stderr(), host.Stderr()), secret) {
		t.Error("a link is in the log")
	}
}
