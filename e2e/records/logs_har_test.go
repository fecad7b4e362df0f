package records

import (
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type harFile struct {
	Log struct {
		Version, Comment string
		Pages            []struct {
			ID, Title   string
			PageTimings struct{ OnContentLoad, OnLoad float64 }
		}
		Entries []harEntry
	}
}

type harPair struct{ Name, Value string }

type harEntry struct {
	Pageref, Comment string
	StartedDateTime  time.Time
	Time             float64
	Timings          struct{ Blocked, DNS, Connect, Send, Wait, Receive float64 }
	Request          struct {
		Method, URL          string
		Headers, QueryString []harPair
	}
	Response struct {
		Status      int
		RedirectURL string
		Headers     []harPair
		Content     struct{ Size int }
		Error       string `json:"_error"`
		Transferred int    `json:"_transferSize"`
	}
}

// checkHAR holds a file to the rules of HAR 1.2 that a schema can't state.
func checkHAR(t *testing.T, text string) {
	t.Helper()
	log := harness.Decode[harFile](t, text).Log
	pages := []string{""}
	for _, page := range log.Pages {
		if slices.Contains(pages, page.ID) {
			t.Errorf("two pages have the id %q", page.ID)
		}
		pages = append(pages, page.ID)
	}
	var before time.Time
	for _, e := range log.Entries {
		p := e.Timings
		sum := max(p.Blocked, 0) + max(p.DNS, 0) + max(p.Connect, 0) + p.Send + p.Wait + p.Receive
		if math.Abs(sum-e.Time) > 0.01 || min(p.Send, p.Wait, p.Receive) < 0 || e.Time > float64(10*harness.Patience.Milliseconds()) ||
			!slices.Contains(pages, e.Pageref) || e.StartedDateTime.Before(before) {
			t.Errorf("an entry breaks a rule: %+v", e)
		}
		before = e.StartedDateTime
	}
}

// request returns the one entry whose URL ends so.
func (l keptLogs) request(end string) harEntry {
	l.t.Helper()
	found := slices.DeleteFunc(slices.Clone(l.har.Log.Entries), func(e harEntry) bool { return !strings.HasSuffix(e.Request.URL, end) })
	if len(found) != 1 {
		l.t.Errorf("%d requests end in %q: %+v", len(found), end, found)
		return harEntry{}
	}
	return found[0]
}

// expectRequests checks the requests of the fixture's variety().
func (l keptLogs) expectRequests() {
	l.t.Helper()
	expect := func(end string, holds func(e harEntry) bool) {
		l.t.Helper()
		if e := l.request(end); !holds(e) {
			l.t.Errorf("the entry of %s is %+v", end, e)
		}
	}
	expect("/hop?code=***", func(e harEntry) bool {
		return e.Response.Status == http.StatusFound && strings.HasSuffix(e.Response.RedirectURL, "/cacheable/landed?state=***") &&
			slices.Contains(e.Response.Headers, harPair{"Location", "/cacheable/landed?state=***"}) &&
			slices.Contains(e.Request.Headers, harPair{"Authorization", "***"}) && slices.Equal(e.Request.QueryString, []harPair{{"code", "***"}})
	})
	expect("/landed?state=***", func(e harEntry) bool {
		return e.Response.Content.Size == 12 && e.Response.Transferred > 12 && e.Pageref == l.request("/logs/").Pageref &&
			slices.Contains(e.Response.Headers, harPair{"Content-Length", "12"})
	})
	expect("/slow", func(e harEntry) bool { return e.Request.Method == http.MethodPost && e.Time >= 100 })
	expect("/missing", func(e harEntry) bool { return e.Response.Status == http.StatusNotFound })
	expect("/broken", func(e harEntry) bool {
		return e.Response.Status == 0 && strings.HasPrefix(e.Response.Error, "net::ERR_")
	})
	expect("/cacheable", func(e harEntry) bool { return strings.Contains(e.Response.Error, "MissingAllowOriginHeader") })
	expect("/refused.png", func(e harEntry) bool { return strings.Contains(e.Response.Error, "csp") })
	expect("/socket?token=***", func(e harEntry) bool { return e.Response.Status == http.StatusSwitchingProtocols })
	expect("/endless", func(e harEntry) bool { return e.Response.Status == http.StatusOK && e.Response.Error == "unfinished" })
	for _, e := range l.har.Log.Entries {
		if e.Response.Error == "unfinished" && !strings.HasSuffix(e.Request.URL, "/endless") {
			l.t.Errorf("the end of a request was not heard: %+v", e)
		}
	}
}
