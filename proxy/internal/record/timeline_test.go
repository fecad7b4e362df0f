package record

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/internal/tap"
)

func TestALongTimelineKeepsItsEndsAndSaysWhatItDropped(t *testing.T) {
	var line timeline
	for i := range 5000 {
		line.add(tap.Note{Kind: tap.Navigation, URL: fmt.Sprint(i)})
	}
	notes, gaps := line.contents()
	if len(notes) != 1000 || notes[0].URL != "0" || notes[199].URL != "199" || notes[200].URL != "4200" || notes[999].URL != "4999" {
		t.Errorf("kept %d, from %v to %v", len(notes), notes[0], notes[len(notes)-1])
	}
	if len(gaps) != 1 || !strings.Contains(gaps[0], "dropped 4000") {
		t.Errorf("the gaps are %q", gaps)
	}
}

func TestAnEventThatComesAgainSoonIsCounted(t *testing.T) {
	var line timeline
	start := time.Now()
	for _, after := range []time.Duration{0, 4 * time.Second, 8 * time.Second, time.Minute} {
		line.add(tap.Note{At: start.Add(after), Kind: tap.Dialog})
	}
	if notes, _ := line.contents(); len(notes) != 2 || notes[0].Repeats != 2 || !notes[0].At.Equal(start) || notes[1].Repeats != 0 {
		t.Errorf("got %v", notes)
	}
}

func TestAnErrorKeepsItsWordsAndLosesItsValues(t *testing.T) {
	for _, c := range []struct {
		kind        tap.Kind
		given, want string
	}{
		{tap.CommandFailed, "No node with given id found", "No node with given id found"},
		{tap.CommandFailed, "net::ERR_CONNECTION_REFUSED", "net::ERR_CONNECTION_REFUSED"},
		{tap.CommandFailed, "'Page.fly' wasn't found", "'Page.fly' wasn't found"},
		{tap.CommandFailed, "Unexpected event type 'it's secret'", "Unexpected event type ***"},
		{tap.CommandFailed, "Invalid header: secret\nmore", "Invalid header: ***"},
		{tap.CommandFailed, "Bad value \"secret\nthat was cut", "Bad value ***"},
		{tap.CommandRefused, "'Browser.crash' is refused: it would end other clients' pages", "'Browser.crash' is refused: it would end other clients' pages"},
		{tap.CommandRefused, `the value "secret" is too long; shorten it`, "the value *** is too long; shorten it"},
	} {
		if got := masked(tap.Note{Kind: c.kind, Text: c.given}).Text; got != c.want {
			t.Errorf("%q became %q, want %q", c.given, got, c.want)
		}
	}
}

func TestLevels(t *testing.T) {
	for given, want := range map[string]string{
		"": "timeline", "timeline": "timeline", "video": "video", "Video, logs": "logs,video",
		"on-failure": "logs,video,on-failure", "logs,on-failure": "logs,on-failure",
	} {
		if level, err := ParseLevel(given); err != nil || level.String() != want {
			t.Errorf("%q is %v (%v), want %s", given, level, err, want)
		}
	}
	for _, given := range []string{"off", "true", "log", "logs;video"} {
		if _, err := ParseLevel(given); err == nil {
			t.Errorf("%q was taken", given)
		}
	}
}

func TestATenantThatRetriesInALoopHasItsOwnRation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rations
		kept := 0
		for range unservedBurst + 50 {
			if _, ok := r.take("loops"); ok {
				kept++
			}
		}
		if _, ok := r.take("calm"); !ok || kept != unservedBurst {
			t.Errorf("kept %d of one tenant's, and the other's: %v", kept, ok)
		}
		time.Sleep(time.Second)
		if skipped, ok := r.take("loops"); !ok || skipped != 50 {
			t.Errorf("a second later: %v, with %d skipped", ok, skipped)
		}
	})
}
