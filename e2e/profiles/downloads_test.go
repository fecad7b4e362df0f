package profiles

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestDownloadGoesToTheSessionThatBeganIt(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, node := startShop(t), startNode(t, "--chrome="+chrome)
		// No download begins until every session has asked for its own, and all have one name.
		answer := make(chan struct{})
		site.HandleFunc("/invoice", func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-answer:
			case <-r.Context().Done():
			}
			w.Header().Set("Content-Disposition", `attachment; filename="invoice.txt"`)
			fmt.Fprint(w, r.URL.RawQuery)
		})
		names, conns, pages := []string{"first", "second", "denied"}, map[string]*harness.Conn{}, map[string]*harness.Page{}
		for _, name := range names {
			conns[name] = harness.Connect(t, node.URL("profile=shop", "session="+name))
			pages[name] = conns[name].NewPage(site.URL + "/who")
		}
		conns["first"].Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": "/nowhere", "eventsEnabled": true}, nil)
		conns["second"].Must(pages["second"].SessionID, "Page.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": "/nowhere"}, nil)
		conns["denied"].Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "deny", "eventsEnabled": true}, nil)
		download := func(name, content string) {
			pages[name].Eval(`setTimeout(() => location = "/invoice?` + content + `")`)
		}
		waitFile := func(name, content string) {
			harness.Eventually(t, func() error {
				if got := harness.Do(t, node.Request(http.MethodGet, "/sessions/"+name+"/files/invoice.txt", nil)); got.Body != content {
					return fmt.Errorf("%s has %d %s", name, got.Status, got.Body)
				}
				return nil
			})
		}
		for _, name := range names {
			download(name, name)
		}
		close(answer)
		for name, state := range map[string]string{"first": "completed", "denied": "canceled"} {
			harness.Eventually(t, func() error {
				events := conns[name].Events("Browser.downloadProgress")
				if len(events) == 0 {
					return fmt.Errorf("%s has heard of no download", name)
				}
				if last := string(events[len(events)-1].Params); !strings.Contains(last, state) || strings.Contains(last, "downloads-") {
					return fmt.Errorf("%s last heard %s", name, last)
				}
				return nil
			})
			if begun := conns[name].Events("Browser.downloadWillBegin"); len(begun) != 1 {
				t.Errorf("%s heard of %d downloads", name, len(begun))
			}
		}
		waitFile("first", "first")
		waitFile("second", "second")
		expectRefusal(t, node.Request(http.MethodGet, "/sessions/denied/files/invoice.txt", nil), http.StatusNotFound, "not_found")

		conns["first"].Close()
		conns["denied"].Close()
		waitState(t, node, "shop", "open", 1)
		download("second", "again")
		waitFile("second", "again")
	})
}
