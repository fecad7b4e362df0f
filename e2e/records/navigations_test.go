package records

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestANavigationThatHangsIsInTheTimelineHoweverItsClientGivesUp(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for _, giveUp := range []string{"leave", "delete", "Browser.close", "Page.close", "Target.closeTarget", "Target.disposeBrowserContext"} {
		site, asked := harness.StartSite(t), make(chan struct{}, 1)
		site.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
		site.HandleFunc("/hangs", func(_ http.ResponseWriter, r *http.Request) {
			asked <- struct{}{}
			<-r.Context().Done()
		})
		conn := harness.Connect(t, node.URL("session="+giveUp))
		var made struct{ BrowserContextID, TargetID, SessionID string }
		conn.Must("", "Target.createBrowserContext", nil, &made)
		conn.Must("", "Target.createTarget", harness.Params{"url": "about:blank", "browserContextId": made.BrowserContextID}, &made)
		conn.Must("", "Target.attachToTarget", harness.Params{"targetId": made.TargetID, "flatten": true}, &made)
		id, on := conn.RecordID(), made.SessionID
		conn.Must(on, "Page.enable", nil, nil)
		conn.Must(on, "Page.navigate", harness.Params{"url": site.URL}, nil)
		conn.WaitEvent("Page.loadEventFired")
		conn.Must(on, "Page.navigate", harness.Params{"url": site.URL + "/empty"}, nil)
		if err := conn.Send(fmt.Appendf(nil, `{"id":1000000,"sessionId":%q,"method":"Page.navigate","params":{"url":"%s/hangs?key=hush"}}`, on, site.URL)); err != nil {
			t.Fatal(err)
		}
		<-asked
		switch giveUp {
		case "leave":
		case "delete":
			harness.Do(t, node.Request(http.MethodDelete, "/sessions/"+giveUp, nil))
		case "Page.close":
			conn.Must(on, giveUp, nil, nil)
			conn.WaitEvent("Target.detachedFromTarget")
		case "Target.closeTarget":
			conn.Must("", giveUp, harness.Params{"targetId": made.TargetID}, nil)
			conn.WaitEvent("Target.detachedFromTarget")
		default:
			_ = conn.Call("", giveUp, harness.Params{"browserContextId": made.BrowserContextID}, nil)
		}
		conn.Close()

		record := node.WaitRecord(id)
		var got []string
		for _, note := range record.Timeline {
			if note.URL != "" {
				got = append(got, note.Kind+" "+note.URL)
			}
		}
		hangs := site.URL + "/hangs?key=***"
		if want := []string{"navigation " + site.URL + "/", "command_failed " + site.URL + "/empty", "command_failed " + hangs}; !slices.Equal(got, want) || record.URL != hangs {
			t.Errorf("%s left the URL %s, and\n%q, want\n%q", giveUp, record.URL, got, want)
		}
	}
}
