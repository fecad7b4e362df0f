package watches

import (
	"testing"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

func TestABetterReaderIsNoChange(t *testing.T) {
	// page is what a node makes of a page whose text is first by the first way, and now by today's. With no now, the node is of the first release.
	page := func(first, now string, recoded bool) jobs.Page {
		if now == "" {
			return jobs.Page{State: jobs.Done, Hash: jobs.Hash(first + "\n")}
		}
		var output jobs.Output
		if err := (Definition{}).Output(Look{Text: reader.Text{Text: now, Worded: true}, FirstWay: first, Recoded: recoded}, &output); err != nil {
			t.Fatal(err)
		}
		return jobs.Page{State: jobs.Done, Hash: output.Hash, Reading: output.Reading}
	}
	for name, c := range map[string]struct {
		before, after jobs.Page
		want          string
	}{
		"old, then new":              {page("a", "", false), page("a", "a b", false), outcomeUnchanged},
		"new, then old":              {page("a", "a b", false), page("a", "", false), outcomeUnchanged},
		"a change across the two":    {page("a", "", false), page("c", "c b", false), outcomeChanged},
		"one that only new sees":     {page("a", "a b", false), page("a", "a c", false), outcomeChanged},
		"one that only old sees":     {page("a", "a b", false), page("c", "a b", false), outcomeUnchanged},
		"a file that is now decoded": {page("ZÃ¼rich", "", false), page("Zürich", "Zürich", true), outcomeBaseline},
		"a change in such a file":    {page("Zürich", "Zürich", true), page("Köln", "Köln", true), outcomeChanged},
	} {
		b := baseline{Terms: "t", Hash: c.before.Hash, fingerprint: readingOf(c.before).fingerprint}
		if got, _ := b.compare(c.after, "t"); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
