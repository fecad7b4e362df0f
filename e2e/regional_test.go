package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// What the pages of these tests report: the session's time zone and locale, and a client's own.
const (
	sessionRegion = "Europe/Berlin de-DE"
	ownRegion     = "America/Lima fr-FR"
)

// firstZone is for where a page's first script may run before it has the locale, as docs/protocol.md says.
const firstZone = "first.split(' ')[0]"

const regionProbe = `
const region = () => { const { timeZone, locale } = Intl.DateTimeFormat().resolvedOptions(); return timeZone + " " + locale };
const first = region();
self.onconnect = (e) => (e.ports[0].onmessage = () => e.ports[0].postMessage(region()));
`

// A family is a session whose pages open one another, and so share renderers.
type family struct {
	*testing.T
	*harness.Conn
	here, elsewhere string // the same page on two sites
	opened          int
}

// popup has opener open url, and attaches to the new page.
func (f *family) popup(opener *harness.Page, url string) *harness.Page {
	f.Helper()
	f.opened++
	url = fmt.Sprint(url, "?", f.opened)
	opener.Eval(fmt.Sprintf("void open(%q)", url))
	page := *opener
	harness.Eventually(f, func() error {
		var list struct {
			TargetInfos []struct{ TargetID, URL string }
		}
		f.Must("", "Target.getTargets", nil, &list)
		for _, target := range list.TargetInfos {
			if target.URL == url {
				page.TargetID = target.TargetID
				return nil
			}
		}
		return fmt.Errorf("there is no page at %s", url)
	})
	attached := f.attach(&page)
	f.check(attached.AwaitLoad(url))
	return attached
}

func (f *family) attach(page *harness.Page) *harness.Page {
	f.Helper()
	again := *page
	f.Must("", "Target.attachToTarget", harness.Params{"targetId": page.TargetID, "flatten": true}, &again)
	return &again
}

func (f *family) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// close returns when the client has heard that the page is gone.
func (f *family) close(page *harness.Page) {
	f.Helper()
	page.Close()
	harness.Eventually(f, func() error {
		for _, event := range f.Events("Target.detachedFromTarget") {
			if strings.Contains(string(event.Params), page.SessionID) {
				return nil
			}
		}
		return fmt.Errorf("page %s is still attached", page.TargetID)
	})
}

// choose sets the client's own time zone and locale, or with "" clears them.
func (f *family) choose(page *harness.Page, region string) {
	f.Helper()
	zone, locale, _ := strings.Cut(region, " ")
	f.Must(page.SessionID, "Emulation.setTimezoneOverride", harness.Params{"timezoneId": zone}, nil)
	f.Must(page.SessionID, "Emulation.setLocaleOverride", harness.Params{"locale": locale}, nil)
}

func (f *family) expect(expression, want string, pages ...*harness.Page) {
	f.Helper()
	for i, page := range pages {
		if got := page.Eval(expression); got != want {
			f.Errorf("page %d of %d: %s is %q, want %q", i+1, len(pages), expression, got, want)
		}
	}
}

// await is expect for what is put right only once a renderer has been found to have changed.
func (f *family) await(expression, want string, page *harness.Page) {
	f.Helper()
	harness.Eventually(f, func() error {
		if got := page.Eval(expression); got != want {
			return fmt.Errorf("the page is in %q, want %q", got, want)
		}
		return nil
	})
}

var familyCases = map[string]func(f *family, opener *harness.Page){
	"pages close one by one": func(f *family, opener *harness.Page) {
		second, third, fourth := f.popup(opener, f.here), f.popup(opener, f.here), f.popup(opener, f.here)
		f.expect("first", sessionRegion, opener, second, third, fourth)
		f.close(opener)
		f.expect("region()", sessionRegion, second, third, fourth)
		f.close(fourth)
		f.expect("region()", sessionRegion, second, third)
		f.close(second)
		f.expect("region()", sessionRegion, third)
	},
	"pages leave for another site": func(f *family, opener *harness.Page) {
		away := f.popup(opener, f.elsewhere)
		f.expect("first", sessionRegion, away)
		f.expect("region()", sessionRegion, opener, away)
		second, third := f.popup(opener, f.here), f.popup(opener, f.here)
		f.check(opener.Navigate(f.elsewhere))
		f.expect("region()", sessionRegion, second, third)
		f.check(second.Navigate(f.elsewhere))
		f.expect("first", sessionRegion, opener, second)
		f.expect("region()", sessionRegion, third, opener, second)
	},
	"pages send themselves to another site": func(f *family, opener *harness.Page) {
		popup := f.popup(opener, f.here)
		for _, page := range []*harness.Page{opener, popup} {
			page.Eval(fmt.Sprintf("void (location = %q)", f.elsewhere))
			f.check(page.AwaitLoad(f.elsewhere))
			f.expect(firstZone, "Europe/Berlin", page)
			f.expect("region()", sessionRegion, opener, popup)
		}
	},
	"the client sets and clears its own": func(f *family, opener *harness.Page) {
		second, third := f.popup(opener, f.here), f.popup(opener, f.here)
		for _, page := range []*harness.Page{second, opener, third} {
			f.choose(page, ownRegion)
			f.expect("region()", ownRegion, page)
			f.choose(page, "")
			f.expect("region()", sessionRegion, opener, second, third)
		}
		f.choose(second, ownRegion)
		f.choose(third, "Asia/Tokyo ja-JP")
		f.expect("region()", "Asia/Tokyo ja-JP", third)
		f.close(third)
		f.expect("region()", ownRegion, second)
		f.check(opener.Navigate(f.elsewhere))
		f.await("region()", sessionRegion, opener)
		f.expect(firstZone, "Europe/Berlin", opener)
		f.expect("region()", ownRegion, second)
		last := f.popup(second, f.here)
		f.expect("region()", ownRegion, second)
		f.close(second)
		f.expect("region()", sessionRegion, last)
	},
	"the client's own goes with its page, and ends with its attachment": func(f *family, opener *harness.Page) {
		popup := f.popup(opener, f.here)
		chooser := f.attach(popup)
		f.choose(chooser, ownRegion)
		f.Must(chooser.SessionID, "Network.setUserAgentOverride", harness.Params{"userAgent": "Own/2"}, nil)
		f.check(popup.Navigate(f.elsewhere))
		f.expect("first + ' ' + navigator.userAgent", ownRegion+" Own/2", popup)
		f.expect("region()", sessionRegion, opener)
		f.Must("", "Target.detachFromTarget", harness.Params{"sessionId": chooser.SessionID}, nil)
		f.expect("region() + ' ' + navigator.userAgent", sessionRegion+" Pool/1", popup, opener)
	},
	"a bad value is refused and changes nothing": func(f *family, opener *harness.Page) {
		refuse := func(page *harness.Page, want string) {
			for method, params := range map[string]harness.Params{"Emulation.setTimezoneOverride": {"timezoneId": "Mars/Olympus"}, "Emulation.setLocaleOverride": {"locale": "_"}} {
				if err := f.Call(page.SessionID, method, params, nil); err == nil || !strings.Contains(err.Error(), "Invalid") {
					f.Errorf("%s of %v: got %v", method, params, err)
				}
			}
			f.expect("region()", want, page)
		}
		refuse(opener, sessionRegion)
		popup := f.popup(opener, f.here)
		f.choose(popup, ownRegion)
		refuse(popup, ownRegion)
	},
	"the renderer crashes": func(f *family, opener *harness.Page) {
		popup := f.popup(opener, f.here)
		f.Must(opener.SessionID, "Inspector.enable", nil, nil)
		f.check(f.Send(fmt.Appendf(nil, `{"id":1000000,"method":"Page.crash","sessionId":%q}`, opener.SessionID)))
		f.WaitEvent("Inspector.targetCrashed")
		for _, page := range []*harness.Page{opener, popup} {
			f.check(page.Navigate(f.here))
			f.expect(firstZone, "Europe/Berlin", page)
			f.expect("region()", sessionRegion, page)
		}
		f.close(opener)
		f.expect("region()", sessionRegion, popup)
	},
	"a worker outlives the page that started it": func(f *family, opener *harness.Page) {
		const ask = `new Promise((done) => { self.port ??= new SharedWorker("/region.js").port; port.onmessage = (e) => done(e.data); port.postMessage("") })`
		other := f.NewPage(f.here)
		f.expect(ask, sessionRegion, opener, other)
		popup := f.popup(opener, f.here)
		f.close(opener)
		f.choose(popup, ownRegion)
		f.expect("region()", ownRegion, popup)
		f.close(popup)
		f.await(ask, sessionRegion, other)
	},
	"a page joins the renderer of a service worker": func(f *family, opener *harness.Page) {
		opener.Eval(`navigator.serviceWorker.register("/region.js").then(() => navigator.serviceWorker.ready).then(() => "")`)
		f.check(opener.Navigate(f.elsewhere))
		f.check(opener.Navigate(f.here))
		f.expect("first", sessionRegion, opener)
		f.choose(opener, ownRegion)
		f.expect("region()", ownRegion, opener)
		f.check(opener.Navigate(f.elsewhere))
		f.check(opener.Navigate(f.here))
		f.await("region()", ownRegion, opener)
	},
	"frames of another site come and go": func(f *family, opener *harness.Page) {
		const ask = `new Promise((done) => { onmessage = (e) => done(e.data); frames[frames.length - 1].postMessage("", "*") })`
		add := fmt.Sprintf(`new Promise((onload) => document.body.append(Object.assign(document.createElement("iframe"), { src: %q, onload }))).then(() => "")`, f.elsewhere)
		popup := f.popup(opener, f.here)
		opener.Eval(add)
		popup.Eval(add)
		f.expect(ask, sessionRegion, opener, popup)
		f.close(opener)
		f.expect(ask, sessionRegion, popup)
	},
}

// Chrome keeps one time zone and one locale for each renderer, and lets the first attachment that sets them have them.
func TestPagesThatShareARendererKeepTheirTimeZoneAndLocale(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	site.HandleFunc("/region", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<body><script>`+regionProbe+`if (parent !== self) onmessage = () => parent.postMessage(region(), "*")</script>`)
	})
	site.HandleFunc("/region.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, regionProbe)
	})
	here := site.URL + "/region"
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome)
		for name, run := range familyCases {
			t.Run(name, func(t *testing.T) {
				conn := harness.Connect(t, node.URL("timezone=Europe/Berlin", "locale=de-DE", "userAgent=Pool/1"))
				run(&family{T: t, Conn: conn, here: here, elsewhere: strings.Replace(here, "127.0.0.1", "localhost", 1)}, conn.NewPage(here))
			})
		}
	})
}
