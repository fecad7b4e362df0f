package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A persona is what a page or a worker saw in its first script, and the headers of its requests.
type persona struct {
	Agent, Zone, Locale, Language string
	Loaded, Fetched               string // the User-Agent and first language of its own request, and of one that it made
}

func personaOf(agent, zone, locale string) persona {
	return persona{agent, zone, locale, locale, agent + " " + locale, agent + " " + locale}
}

const personaProbe = `
const { timeZone, locale } = Intl.DateTimeFormat().resolvedOptions();
const first = { agent: navigator.userAgent, zone: timeZone, locale, language: navigator.language, loaded: %q };
const report = fetch("/persona/headers").then(async (r) => ({ ...first, fetched: await r.text() }));
`

const personaPage = `
const query = location.search.slice(1), all = { self: report };
if (query === "popup" || query === "iframe") report.then((r) => (opener ?? parent).postMessage({ query, r }, "*"));
if (query === "family") {
  const from = (name) => new Promise((done) => addEventListener("message", (e) => e.data.query === name && done(e.data.r)));
  const on = (port) => new Promise((done) => (port.onmessage = (e) => done(e.data)));
  all.popup = from("popup");
  open("/persona?popup");
  all.iframe = from("iframe");
  document.body.append(Object.assign(document.createElement("iframe"), { src: "http://localhost:" + location.port + "/persona?iframe" }));
  all.worker = on(new Worker("/persona/worker"));
  all["shared worker"] = on(new SharedWorker("/persona/worker").port);
  all["service worker"] = on(navigator.serviceWorker);
  navigator.serviceWorker.register("/persona/worker").then((r) => (r.installing ?? r.waiting ?? r.active).postMessage(""));
}
window.reports = Promise.all(Object.entries(all).map(async ([k, v]) => [k, await v])).then(Object.fromEntries);
`

const personaWorker = `
if (self.postMessage) report.then((r) => postMessage(r));
self.onconnect = (e) => report.then((r) => e.ports[0].postMessage(r));
self.onmessage = (e) => report.then((r) => e.source.postMessage(r));
`

func startPersonaSite(t *testing.T) *harness.Site {
	t.Helper()
	site := harness.StartSite(t)
	serve := func(path, mediaType, format string) {
		site.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			language, _, _ := strings.Cut(r.Header.Get("Accept-Language"), ",")
			w.Header().Set("Content-Type", mediaType)
			fmt.Fprintf(w, format, r.UserAgent()+" "+language)
		})
	}
	serve("/persona", "text/html", "<body><script>"+personaProbe+personaPage+"</script>")
	serve("/persona/worker", "text/javascript", personaProbe+personaWorker)
	serve("/persona/headers", "text/plain", "%s")
	return site
}

func TestEveryPageFrameAndWorkerHasTheSessionsPersona(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := startPersonaSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--timezone=Asia/Tokyo", "--locale=it-IT", "--user-agent=Server/1")
		var own struct {
			UserAgent string `json:"User-Agent"`
		}
		if err := json.Unmarshal([]byte(node.Get("/json/version")), &own); err != nil {
			t.Fatal(err)
		}
		want := personaOf("Pool/1", "Asia/Tokyo", "de-DE")
		for client, override := range map[string]persona{
			"puppeteer":  personaOf("Own/2", "America/Lima", "de-DE"),
			"playwright": personaOf("Own/2", "America/Lima", "fr-FR"),
		} {
			script := harness.Start(t, harness.Script("persona.mjs", node.URL("userAgent=Pool/1", "locale=de_de"), site.URL, client))
			var seen map[string]persona
			if err := json.Unmarshal([]byte(script.ReadLine()), &seen); err != nil {
				t.Fatal(err)
			}
			script.Finish()
			for _, place := range []string{"first page", "new page", "new context", "popup", "orphan", "iframe", "worker", "shared worker", "service worker"} {
				want := want
				// No CDP command reaches these, as docs/api.md says.
				if place == "shared worker" || place == "service worker" {
					want.Agent = own.UserAgent
				}
				if place == "service worker" && strings.HasPrefix(seen[place].Loaded, own.UserAgent) {
					want.Loaded = seen[place].Loaded
				}
				if seen[place] != want {
					t.Errorf("%s, %s: got %+v, want %+v", client, place, seen[place], want)
				}
			}
			for _, place := range []string{"override", "override in a popup"} {
				if seen[place] != override {
					t.Errorf("%s, its own %s: got %+v, want %+v", client, place, seen[place], override)
				}
			}
		}
	})
}

func TestAPersonaIsOnlyItsSessionsAndIsCheckedBeforeQueueing(t *testing.T) {
	t.Parallel()
	site := startPersonaSite(t)
	node := harness.StartNode(t, "--max-sessions=2", "--max-browsers=1", "--user-agent=Server/1", "--locale=it-IT", "--timezone=UTC")
	pages := map[persona]*harness.Page{
		personaOf("Pool/1", "Etc/GMT+5", "de-DE"): harness.Connect(t, node.URL("userAgent=Pool/1", "timezone=Etc/GMT+5", "locale=de-DE")).NewPage(site.URL + "/persona"),
		personaOf("Server/1", "UTC", "it-IT"):     harness.Connect(t, node.URL()).NewPage(site.URL + "/persona"),
	}
	for want, page := range pages {
		var got persona
		if err := json.Unmarshal([]byte(page.Eval("report")), &got); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	for option, want := range map[string]string{
		"timezone=Berlin":        "Europe/Berlin",
		"timezone=Local":         "IANA",
		"locale=german":          "de-DE",
		"locale=und":             "de-DE",
		"userAgent=a%0D%0AX:%20": "one line",
		"proxy=ftp://host:1":     "socks5",
	} {
		expectAnswer(t, node.Handshake("/?"+option), http.StatusBadRequest, want)
	}
}

// Such a page starts to load before any client is told of it.
func TestAPageOpenedAtAnAddressHasThePersonaInItsFirstScript(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := startPersonaSite(t)
		node := harness.StartNode(t, "--chrome="+chrome)
		conn, want := harness.Connect(t, node.URL("userAgent=Pool/1", "timezone=Asia/Tokyo", "locale=de-DE")), personaOf("Pool/1", "Asia/Tokyo", "de-DE")
		for range 5 {
			page := conn.OpenPage(site.URL + "/persona")
			var got persona
			if err := json.Unmarshal([]byte(page.Eval("report")), &got); err != nil || got != want {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
			page.Close()
		}
	})
}

func TestEveryKindOfNewPageGoesToItsAddressInASessionWithAPersona(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, node := harness.StartSite(t), harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0")
		conn := harness.Connect(t, node.URL("userAgent=Pool/1"))
		for _, kind := range []string{"newWindow", "background", "forTab", "hidden"} {
			conn.Must("", "Target.createTarget", harness.Params{"url": site.URL + "/" + kind, kind: true}, nil)
			harness.Eventually(t, func() error {
				if site.Hits("/"+kind) == 0 {
					return fmt.Errorf("the page with %s has not asked for its address", kind)
				}
				return nil
			})
		}
	})
}
