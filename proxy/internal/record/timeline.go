package record

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/mask"
	"github.com/browserpool/browserpool/internal/tap"
)

const (
	// A timeline keeps this many of its first events, and of its last.
	firstNotes, lastNotes = 200, 800

	maxTextBytes, maxMethodBytes = 500, 80
	// repeatWithin is how soon an event must come again to be counted with the one before.
	repeatWithin = 5 * time.Second
)

// A timeline is bounded. Its zero value is empty.
type timeline struct {
	first, last []tap.Note
	latest      time.Time
	dropped     int
	from, to    time.Time // of those
}

func (t *timeline) len() int { return len(t.first) + len(t.last) }

func (t *timeline) add(n tap.Note) {
	part := &t.first
	if len(t.last) > 0 {
		part = &t.last
	}
	soon := n.At.Sub(t.latest) < repeatWithin
	if t.latest = n.At; len(*part) > 0 && soon {
		before := &(*part)[len(*part)-1]
		again := n
		if again.At, again.Repeats = before.At, before.Repeats; again == *before {
			before.Repeats++
			return
		}
	}
	if len(t.first) < firstNotes {
		t.first = append(t.first, n)
		return
	}
	if t.last = append(t.last, n); len(t.last) > lastNotes {
		gone := t.last[0]
		if t.dropped == 0 {
			t.from = gone.At
		}
		t.last, t.to, t.dropped = t.last[1:], gone.At, t.dropped+1+gone.Repeats
	}
}

// contents returns copies, which are never nil.
func (t *timeline) contents() (notes []tap.Note, gaps []string) {
	notes, gaps = slices.Concat(t.first, t.last), []string{}
	if notes == nil {
		notes = []tap.Note{}
	}
	if t.dropped > 0 {
		gaps = append(gaps, fmt.Sprintf("The timeline keeps its first %d events and its last %d. It dropped %d, from %s to %s.",
			firstNotes, lastNotes, t.dropped, t.from.UTC().Format(time.RFC3339), t.to.UTC().Format(time.RFC3339)))
	}
	return notes, gaps
}

// An error gives a command's value in quotes, or after a colon. A quoted word that is spelt like a method stays.
var (
	quoted     = regexp.MustCompile(`(?s)(^|[^\pL])('.*'|".*"|['"].*$)`)
	ownMethod  = regexp.MustCompile(`^'[A-Za-z]+\.[A-Za-z]+' `)
	afterColon = regexp.MustCompile(`(?s): .*`)
)

// masked returns a note as it may be stored.
func masked(n tap.Note) tap.Note {
	n.URL, n.Method, n.Text = mask.URL(n.URL), mask.Cut(n.Method, maxMethodBytes), mask.Cut(mask.Text(mask.Cut(n.Text, 4*maxTextBytes)), maxTextBytes)
	if n.At = n.At.UTC(); n.Kind != tap.CommandFailed && n.Kind != tap.CommandRefused {
		return n
	}
	method := ownMethod.FindString(n.Text)
	rest := n.Text[len(method):]
	if n.Kind == tap.CommandFailed {
		rest = afterColon.ReplaceAllString(rest, ": "+mask.Hidden)
	}
	n.Text = method + quoted.ReplaceAllString(rest, "$1"+mask.Hidden)
	return n
}
