package cdp

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

func TestThePageThatAClientWasInLeads(t *testing.T) {
	for steps, want := range map[string]string{
		"open:a open:b":                         "b a",
		"open:a open:b pause":                   "b a",
		"open:a open:b pause open:c":            "c b a",
		"open:a open:b open:c choose:b":         "b a c",
		"open:a open:b popup:c":                 "b a c",
		"open:a open:b popup:c choose:c":        "c a b",
		"open:a open:b open:c close:c":          "b a",
		"open:a open:b open:c choose:c close:c": "b a",
		"open:a open:b open:c choose:b close:b": "c a",
		"open:a open:b open:c choose:b close:a": "b c",
		"open:a choose:a close:a":               "",
	} {
		t.Run(steps, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, chrome := startFake(t)
				c := connect(t, m, newTokens(3))
				targets, sessions := map[string]string{}, map[string]string{}
				for step := range strings.FieldsSeq(steps + " pause") {
					switch verb, page, _ := strings.Cut(step, ":"); verb {
					case "open":
						targets[page], sessions[page] = c.openPage("http://" + page)
					case "popup":
						chrome.mu.Lock()
						targets[page] = chrome.open(chrome.targets[targets["b"]].Context, "http://"+page, targets["b"]).ID
						chrome.mu.Unlock()
						synctest.Wait()
						attached, _ := c.call("", "Target.attachToTarget", object{"targetId": targets[page], "flatten": true})
						sessions[page] = attached.Result.Session
					case "choose":
						c.call(sessions[page], "Page.bringToFront", nil)
					case "close":
						c.call("", "Target.closeTarget", object{"targetId": targets[page]})
					case "pause":
						c.session.LeadWithCurrentPage()
					}
					synctest.Wait()
				}
				listed, _ := c.call("", "Target.getTargets", nil)
				place := func(page string) int { return strings.Index(listed.raw, `"targetId":"`+targets[page]+`"`) }
				got := slices.DeleteFunc([]string{"a", "b", "c"}, func(page string) bool { return place(page) < 0 })
				slices.SortFunc(got, func(a, b string) int { return place(a) - place(b) })
				if got := strings.Join(got, " "); got != want {
					t.Errorf("the pages are %q; want %q", got, want)
				}
			})
		})
	}
}
