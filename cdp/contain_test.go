package cdp

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/contain"
)

func connectWith(t *testing.T, m *Mux, config SessionConfig) *client {
	t.Helper()
	session, err := m.NewSession(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	c := &client{t: t, session: session}
	c.reconnect()
	return c
}

// faultyTokens runs a function as each token is taken, and another as it is given back.
type faultyTokens struct {
	*tokens
	taking, giving func()
}

func (p faultyTokens) AcquirePage(ctx context.Context) (func(), error) {
	p.taking()
	release, err := p.tokens.AcquirePage(ctx)
	return func() { release(); p.giving() }, err
}

func TestAPanicEndsItsSessionAlone(t *testing.T) {
	const own, create = `{"id":9,"method":"Browserpool.a"}`, `{"id":9,"method":"Target.createTarget","params":{"url":"about:blank"}}`
	for _, test := range []struct{ name, site, command string }{
		{"in a command of our own", "own", own},
		{"in the wait for a token", "taking", create},
		{"under the lock, in a command", "route", `{"id":9,"method":"Target.createBrowserContext"}`},
		{"under the lock, in a reply", "meter", `{"id":9,"method":"Browser.getVersion"}`},
		{"under the lock, in a page's event", "meter", `{"id":9,"method":"Runtime.evaluate","sessionId":"PAGE"}`},
		{"under the lock, in the browser's event", "giving", `{"id":9,"method":"Target.closeTarget","params":{"targetId":"TARGET"}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, chrome := startFake(t)
				pages, armed := newTokens(2), ""
				trap := func(site string) func() {
					return func() {
						if armed == site {
							armed = ""
							panic("a page's secret")
						}
					}
				}
				var logged bytes.Buffer
				other := connect(t, m, pages)
				c := connectWith(t, m, SessionConfig{
					Pages: faultyTokens{pages, trap("taking"), trap("giving")},
					Route: func(string) (string, error) { trap("route")(); return "", nil },
					Own:   func(context.Context, *Conn, string, []byte) (any, error) { trap("own")(); return nil, nil },
					Log:   slog.New(slog.NewTextHandler(&logged, nil)),
				})
				c.conn.Meter(func(int) { trap("meter")() })
				target, page := c.openPage("http://a/")
				before := contain.Count()

				armed = test.site
				_ = c.conn.Send(t.Context(), []byte(strings.NewReplacer("PAGE", page, "TARGET", target).Replace(test.command)))
				synctest.Wait()
				if !errors.Is(c.session.Err(), ErrInternal) || !errors.Is(c.conn.Err(), ErrInternal) {
					t.Fatalf("the session ended with %v, and its connection with %v", c.session.Err(), c.conn.Err())
				}
				if log := logged.String(); strings.Count(log, "contain_test.go:") == 0 || strings.Count(log, "\n") != 1 || strings.Contains(log, "secret") {
					t.Errorf("want one record with the stack and without the value, got:\n%s", log)
				}
				if got := contain.Count() - before; got != 1 {
					t.Errorf("%d panics were counted", got)
				}
				if err := c.session.Close(t.Context()); err != nil {
					t.Fatal(err)
				}
				if contexts, targets, _ := chrome.count(); contexts != 1 || targets != 0 || pages.free.Load() != 2 {
					t.Errorf("%d contexts and %d targets are left, and %d tokens free", contexts, targets, pages.free.Load())
				}
				other.openPage("http://b/")
			})
		})
	}
}

func TestAPanicInNoSessionsWorkEndsTheBrowser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		pages := newTokens(1)
		c := connect(t, m, pages)
		c.openPage("http://a/")
		err := m.await(t.Context(), func(func(error)) { m.call(m.root, methodPing, nil, func(reply) { panic("broken") }) })
		if !errors.Is(err, ErrBrowserGone) || !errors.Is(c.conn.Err(), ErrBrowserGone) || pages.free.Load() != 1 {
			t.Errorf("got %v and %v, with %d tokens free", err, c.conn.Err(), pages.free.Load())
		}
	})
}

func TestAnOwnResultThatIsNotJSONIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		var result jsontext.Value
		c := connectWith(t, m, SessionConfig{Own: func(context.Context, *Conn, string, []byte) (any, error) { return result, nil }})
		for _, text := range []string{`{"a":1,"a":2}`, `{"\ud800":1,"\ud801":2}`, strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001), `{`} {
			result = jsontext.Value(text)
			if got, _ := c.call("", "Browserpool.a", nil); got.Error == nil {
				t.Errorf("%.30s: got %.100s", text, got.raw)
			}
			if err := c.conn.Emit("Browserpool.b", result); !errors.Is(err, errNotJSON) {
				t.Errorf("%.30s as an event: got %v", text, err)
			}
		}
	})
}

// stalledDisk is a folder whose Keep waits.
type stalledDisk chan error

func (stalledDisk) Reserve(string, int64) error        { return nil }
func (d stalledDisk) Keep(string, string, int64) error { return <-d }
func (stalledDisk) Abandon(string)                     {}

func TestAStalledDiskHoldsUpOnlyItsDownload(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		disk := make(stalledDisk)
		c := connectWith(t, m, SessionConfig{Pages: newTokens(1), Dir: dir, Downloads: disk})
		target, _ := c.openPage("http://a/")
		c.call("", methodDownloadBehavior, object{"behavior": "allow", "eventsEnabled": true})
		for _, on := range []string{"", c.conn.browser.id} {
			chrome.event(on, "Browser.downloadWillBegin", object{"guid": "g", "frameId": target})
			chrome.event(on, "Browser.downloadProgress", object{"guid": "g", "state": downloadCompleted, "filePath": filepath.Join(dir, "g")})
		}
		if _, events := c.call("", methodPing, nil); len(events) != 1 {
			t.Errorf("before the file was counted, the client heard %v", events)
		}
		disk <- errors.New("full")
		synctest.Wait()
		if events := c.take(); len(events) != 1 || !strings.Contains(events[0].raw, downloadCanceled) {
			t.Errorf("afterwards, it heard %v", events)
		}
	})
}
