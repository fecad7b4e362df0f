package chromedriver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/pool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newConfig returns a connection to a session in a real Chrome.
func newConfig(t *testing.T) Config {
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	browsers := must(pool.New(pool.Config{DataDir: t.TempDir(), Capacity: 2}, log, nil))
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- browsers.Run(ctx) }()
	t.Cleanup(func() { stop(); <-stopped })
	lease := must(browsers.Acquire(t.Context(), pool.Request{}))
	t.Cleanup(lease.Release)
	return Config{Conn: must(lease.Session().Connect(t.Context())), Dir: lease.Dir(), Log: log}
}

func start(t *testing.T, cfg Config) *Driver {
	t.Helper()
	d, err := must(Find(t.Context(), "")).Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

type object = map[string]any

func post[T any](t *testing.T, d *Driver, path string, body object) (T, error) {
	return decode[T](must(d.Do(t.Context(), http.MethodPost, path, strings.NewReader(string(must(cdpclient.Marshal(body))))))) //nolint:bodyclose // decode does
}

func evaluate[T any](t *testing.T, d *Driver, script string) T {
	return must(post[T](t, d, "/execute/sync", object{"script": script, "args": []any{}}))
}

func TestDriverCarriesOutItsCapabilitiesAndEndsWithItsConnection(t *testing.T) {
	cfg := newConfig(t)
	cfg.Capabilities.ChromeOptions.MobileEmulation = jsontext.Value(`{"deviceMetrics":{"width":360,"height":640,"pixelRatio":3}}`)
	d := start(t, cfg)
	if got := evaluate[string](t, d, "return `${screen.width} ${devicePixelRatio}`"); got != "360 3" {
		t.Errorf("the page has the width and pixel ratio %s", got)
	}
	if _, err := d.DialBiDi(t.Context()); err == nil || !strings.Contains(err.Error(), "webSocketUrl") {
		t.Errorf("BiDi that was not asked for: %v", err)
	}
	if own, _ := os.ReadDir(cfg.Dir); len(own) > 0 {
		t.Errorf("the client's folder has %s", own)
	}

	cfg.Conn.(*cdp.Conn).Close()
	<-d.Done()
	if _, err := d.Do(t.Context(), http.MethodGet, "/url", nil); !errors.Is(err, ErrEnded) { //nolint:bodyclose // there is none
		t.Errorf("a command after the end: %v", err)
	}
	wantNoFiles(t, cfg)
}

func wantNoFiles(t *testing.T, cfg Config) {
	t.Helper()
	if left := must(filepath.Glob(filepath.Join(cfg.Dir, "../driver-*"))); left != nil {
		t.Errorf("left behind: %s", left)
	}
}

func TestFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	cfg := newConfig(t)
	cfg.Capabilities.ChromeOptions.MobileEmulation = jsontext.Value(`{"deviceName":"Abacus"}`)
	_, err := must(Find(t.Context(), "")).Start(t.Context(), cfg)
	if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != "invalid argument" || !strings.Contains(refusal.Message, "Abacus") {
		t.Errorf("an unknown device: %v", err)
	}
	_, err = Program{Path: script(t, "echo no libnss3 >&2; exit 127")}.Start(t.Context(), cfg)
	if err == nil || !strings.Contains(err.Error(), "no libnss3") || !strings.Contains(err.Error(), "127") {
		t.Errorf("a driver that cannot run: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err = (Program{Path: script(t, "sleep 600")}).Start(ctx, cfg); !errors.Is(err, context.Canceled) {
		t.Errorf("a driver that never listens: %v", err)
	}
	wantNoFiles(t, cfg)
}

func script(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "chromedriver")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommandsThatWouldActOnTheHostAreRefused(t *testing.T) {
	d := start(t, newConfig(t))
	for _, path := range []string{
		"", "/", "/file", "/se/file", "/ file", "/%66ile", "/chromium/launch_app", "/chromium/send_command_from_websocket",
		"/url/../../../shutdown", "/url?x", "/url#x", "/url\r\nHost: x", "//file", "url", "/urls",
	} {
		_, err := post[any](t, d, path, object{"file": "UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA=="})
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != "unknown command" {
			t.Errorf("POST %q: %v", path, err)
		}
	}
	if got := evaluate[int](t, d, "return 1 + 1"); got != 2 {
		t.Errorf("afterwards, 1 + 1 is %d", got)
	}
}

func TestKeysForAFileInputDoNotTellWhichFilesTheHostHas(t *testing.T) {
	cfg := newConfig(t)
	d := start(t, cfg)
	element := func(html string) (path string) {
		for _, id := range evaluate[map[string]string](t, d, "document.body.innerHTML = '"+html+"'; return document.body.firstChild") {
			path = "/element/" + id + "/value"
		}
		return path
	}
	secret := filepath.Join(t.TempDir(), "secret")
	for _, html := range []string{"<input type=file>", "<input type=file multiple>"} {
		for _, text := range []string{secret, " " + secret + "\n" + secret, secret + "\nrelative", cfg.Dir + strings.Repeat("/..", 20) + secret} {
			_, absent := post[any](t, d, element(html), object{"text": text})
			must(os.Create(secret)).Close()
			_, present := post[any](t, d, element(html), object{"text": text})
			os.Remove(secret)
			if absent == nil || present == nil || absent.Error() != present.Error() {
				t.Errorf("%q in %s: %v without the file, and %v with it", text, html, absent, present)
			}
		}
	}
	must(post[any](t, d, element("<input>"), object{"text": secret}))
	if got := evaluate[string](t, d, "return document.body.firstChild.value"); got != secret {
		t.Errorf("a path typed as text arrived as %q", got)
	}
}

func TestFindTellsADriverFromOtherPrograms(t *testing.T) {
	if got := must(Find(t.Context(), script(t, "echo 'ChromeDriver 140.0.1.2 (abc)'"))); got.Version != "140.0.1.2" {
		t.Errorf("found %+v", got)
	}
	for name, want := range map[string]string{
		"/no/such/driver": "--chromedriver", script(t, "echo Chromium 140.0"): "is not chromedriver", script(t, "echo oops; exit 1"): "oops",
	} {
		if _, err := Find(t.Context(), name); err == nil || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", name, err, want)
		}
	}
}

func TestDriverSuitsItsOwnVersionOfChromeAndTheNext(t *testing.T) {
	for chrome, want := range map[string]bool{
		"140.0.9.9": true, "HeadlessChrome/141.0.1.1": true, "Chrome/139.0.1.1": false, "Chrome/142.0.1.1": false, "Chrome": false, "": false,
	} {
		if err := (Program{Version: "140.0.1.2"}).Suits(chrome); (err == nil) != want {
			t.Errorf("%q: %v", chrome, err)
		}
	}
}

func TestBiDiCannotMakeASessionThatRunsAProgram(t *testing.T) {
	cfg := newConfig(t)
	cfg.Capabilities.WebSocketURL = true
	d := start(t, cfg)
	ran := filepath.Join(t.TempDir(), "ran")
	newSession := object{"id": 1, "method": "session.new", "params": object{"capabilities": object{
		"alwaysMatch": object{"goog:chromeOptions": object{"binary": script(t, ": >"+ran)}},
	}}}
	conn := must(d.DialBiDi(t.Context()))
	defer conn.Close()
	var reply struct{ Error string }
	if err := errors.Join(conn.WriteJSON(newSession), conn.ReadJSON(&reply)); err != nil || reply.Error != "session not created" {
		t.Fatalf("session.new in a session: %+v, %v", reply, err)
	}
	// It goes on asking while the session ends, until the driver hangs up.
	err := conn.WriteJSON(object{"id": 2, "method": "session.end", "params": object{}})
	for err == nil {
		err = errors.Join(conn.WriteJSON(newSession), conn.ReadJSON(&reply))
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("the driver ran the program")
	}
}

func TestDriverThatPagesCouldReachMustBeNamed(t *testing.T) {
	if _, err := choose(t.Context(), "", false); err == nil || !strings.Contains(err.Error(), "--egress public") {
		t.Errorf("a search: %v", err)
	}
	if _, err := choose(t.Context(), must(Find(t.Context(), "")).Path, false); err != nil {
		t.Errorf("a driver by name: %v", err)
	}
}
