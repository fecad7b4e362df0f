package watches

import (
	"fmt"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/capture/internal/search"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/pool"
)

const hook = "https://example.com/hook"

func TestAChangeIsOfTextAndAFailureIsNoChange(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet()).start()
		id := n.create(Definition{URL: "page", Paused: true, Webhook: hook, IgnoreText: List{`\d+ views`}}).ID
		n.pages.Store("page", "Kettle\nPrice: 10\n5 views")
		if run := n.run(id, outcomeBaseline, 0); run.Pages[0].Archive == nil {
			t.Error("the baseline has no archive")
		}
		n.pages.Store("page", "  Kettle\r\n\nPrice:\u00a0 10\n61 views\n")
		if run := n.run(id, outcomeUnchanged, 0); run.Pages[0].Archive != nil {
			t.Error("an unchanged run kept its archive")
		}
		storetest.WaitCount(t, n.cfg.Store, "result/", 2) // the baseline's text and archive

		n.pages.Delete("page")
		for _, webhooks := range []int{0, 1, 1, 1} {
			n.run(id, outcomeFailed, webhooks)
		}
		n.pages.Store("page", "Kettle\nPrice: 10")
		n.run(id, outcomeUnchanged, 1)
		n.pages.Delete("page")
		n.run(id, outcomeFailed, 1)
		n.run(id, outcomeFailed, 2)

		n.pages.Store("page", "Kettle\nPrice: 12")
		page := n.run(id, outcomeChanged, 3).Pages[0]
		diff, err := n.cfg.Results.Read(t.Context(), *page.Diff)
		if want := "--- before\n+++ after\n@@ -1,2 +1,2 @@\n Kettle\n-Price: 10\n+Price: 12\n"; string(diff) != want || page.Added != 1 || page.Removed != 1 {
			t.Errorf("the diff is %q (%v), of %+v", diff, err, page)
		}
		n.run(id, outcomeUnchanged, 3)
		n.pages.Store("page", "")
		n.run(id, outcomeChanged, 4)
	})
}

func TestAlwaysAndNeverKeepEveryArchive(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet()).start()
		for _, c := range []struct {
			notify string
			each   int
		}{{notifyNever, 0}, {notifyAlways, 1}} {
			id := n.create(Definition{URL: "page", Paused: true, Webhook: hook, Notify: c.notify}).ID
			for i, outcome := range []string{outcomeBaseline, outcomeUnchanged, outcomeChanged} {
				n.pages.Store("page", fmt.Sprint(i/2))
				if n.run(id, outcome, (i+1)*c.each).Pages[0].Archive == nil {
					t.Errorf("%s: the %s run has no archive", c.notify, outcome)
				}
			}
		}
	})
}

func TestAnEditIsNoChange(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet()).start()
		n.pages.Store("one", "a b")
		n.pages.Store("two", "c")
		id := n.create(Definition{URL: "one", Paused: true, Webhook: hook, Format: "html"}).ID
		n.run(id, outcomeBaseline, 0)
		n.edit(id, func(d *Definition) { d.IgnoreText = List{"b"} })
		n.run(id, outcomeBaseline, 0)
		n.edit(id, func(d *Definition) { d.URLs, d.Name, d.Format = List{"two", "one"}, "Renamed", "pdf" })
		if pages := n.run(id, outcomeBaseline, 0).Pages; pages[1].Outcome != outcomeUnchanged {
			t.Errorf("the page that was there before is %s", pages[1].Outcome)
		}
	})
}

func TestHistoryKeepsChangesLongestAndGoesWithItsWatch(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet()).start()
		id := n.create(Definition{URL: "page", Paused: true, History: 3}).ID
		for i, outcome := range strings.Fields("baseline changed changed unchanged unchanged unchanged") {
			n.pages.Store("page", fmt.Sprint(min(i, 2)))
			n.run(id, outcome, 0)
		}
		runs, _, err := n.Runs(t.Context(), tenant, id, search.Query{Limit: 10})
		if len(runs) != 3 || runs[0].Outcome != outcomeUnchanged || runs[1].Outcome != outcomeChanged || runs[2].Outcome != outcomeChanged {
			t.Errorf("the history is %+v (%v)", runs, err)
		}
		storetest.WaitCount(t, n.cfg.Store, "result/", 5) // the text, and an archive and a diff for each change

		n.edit(id, func(d *Definition) { d.History = 100 })
		for i := range runsPerErasure {
			n.pages.Store("page", fmt.Sprint("new ", i))
			n.run(id, outcomeChanged, 0)
		}
		n.must(n.Delete(t.Context(), tenant, id))
		storetest.WaitCount(t, n.cfg.Store, "", 0)
	})
}

func TestWhatCouldNotWorkIsRefusedByName(t *testing.T) {
	n := newNode(t, storetest.Kinds["file"](t)())
	for words, d := range map[string]Definition{
		`"urls"`:               {URLs: List{" "}},
		`"schedule"`:           {URL: "page", Schedule: "often"},
		"--min-watch-interval": {URL: "page", Schedule: "5s"},
		`"timezone"`:           {URL: "page", Timezone: "Local"},
		`"startAt"`:            {URL: "page", StartAt: "01/02/2027"},
		`"ignoreText"`:         {URL: "page", IgnoreText: List{"(unclosed"}},
		`"email"`:              {URL: "page", Email: List{"a@example.com\r\nBcc: b@example.com"}},
	} {
		if _, err := n.Create(t.Context(), tenant, pool.Egress{}, d, ""); !fault.BadRequest.Is(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal that names %s", err, words)
		}
	}
	if got := n.create(Definition{URL: "page", Email: List{`"Lee, A" <a@example.com>; b@example.com,`, "b@example.com"}}).Email; fmt.Sprint(got) != "[a@example.com b@example.com]" {
		t.Errorf("the recipients are %q", got)
	}
}

func TestALongDiffIsCutInNotifications(t *testing.T) {
	for _, hunks := range []string{strings.Repeat("+a\n", 500), "+" + strings.Repeat("é", 50_000) + "\n", strings.Repeat("+"+strings.Repeat("a", 999)+"\n", 100)} {
		if e := excerptOf(hunks, maxExcerptBytes); !e.Cut || e.Text == "" || len(e.Text) > maxExcerptBytes || strings.Count(e.Text, "\n") > maxExcerptLines {
			t.Errorf("%d bytes were cut to %d", len(hunks), len(e.Text))
		}
	}
}
