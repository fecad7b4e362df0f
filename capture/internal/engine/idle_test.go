package engine

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/browserpool/browserpool/proxy"
)

func TestIdleApplicationIsSparedTheSilenceAndSeesNothing(t *testing.T) {
	err := startEngine(t).Run(t.Context(), proxy.Options{}, func(ctx context.Context, b *Browser) error {
		p, err := b.NewPage(ctx)
		if err != nil {
			return err
		}
		until := func(ctx context.Context, done func() bool) error {
			return p.await(ctx, func() (bool, time.Duration) { return done(), time.Second })
		}
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/app.js" {
				fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,"><script>var settings = {ids: [1, 2]}</script><script src="/app.js"></script>`)
			} else if until(r.Context(), func() bool { return p.wires.state >= trusted }) == nil {
				fmt.Fprint(w, `debugger; requestAnimationFrame(Object); scrollTo(0, 0); setInterval(Object, 1e6);
					var seen = fetch("/data").then((answer) => answer.text()).then(() => FileReader + " " + typeof debug)`)
			}
		}))
		defer site.Close()

		p.WatchIdleness()
		if err := p.WatchTimers(ctx, false); err != nil {
			return err
		}
		if err := p.Navigate(ctx, site.URL, "", Load); err != nil {
			return err
		}
		var seen string
		if err := p.Evaluate(ctx, "seen", &seen); err != nil || seen != "function FileReader() { [native code] } undefined" {
			return fmt.Errorf("the page saw %q: %w", seen, err)
		}
		if err := until(ctx, func() bool { return len(p.traffic.open) == 0 }); err != nil {
			return err
		}
		// The silence now outlasts the session, so that only idleness can end the wait.
		p.mu.Lock()
		p.traffic.last = time.Now().Add(time.Hour)
		p.mu.Unlock()
		return p.settle(ctx)
	})
	if err != nil {
		t.Fatal(err)
	}
}
