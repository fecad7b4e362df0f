package watches

import (
	"encoding/json"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// A Look is what one load of a page has shown.
type Look struct {
	reader.Text
	Missing    []reader.Part
	Incomplete bool // bestAttempt went past a failed wait
	// FirstWay is the page's text by [reader.Reader.FirstWay].
	FirstWay string
	// Recoded says that the page is a file of which that way gives what it never gave before.
	Recoded bool
}

// maxMissing bounds what a run keeps of each page's missing parts.
const maxMissing = 5

// A reading goes with a page's text to its judge. A node of the first release makes none.
//
// Such a node also judges by the job's own hash alone, so that is always of the text read the first way.
// Two texts are compared by their readings if both have one, and otherwise by those hashes.
type reading struct {
	fingerprint
	Wordless bool         `json:"wordless,omitzero"` // the page has no text at all, watched or not
	Empty    *reader.Part `json:"empty,omitempty"`   // the first frame that is
	// Unarchived says that the page's result, if it has one, is a screenshot that is wanted only of a failure.
	Unarchived bool `json:"unarchived,omitzero"`
	Notes
}

// A fingerprint is the part of a reading that a baseline keeps.
type fingerprint struct {
	ReadHash string `json:"readHash,omitempty"`
	Frames   int    `json:"frames,omitzero"` // that came whole, and gave some of the text
	Recoded  bool   `json:"recoded,omitzero"`
}

// Notes say where a watch was blind on one page.
type Notes struct {
	Unmatched  []string      `json:"unmatched,omitempty" doc:"The selectors in include that gave no text, and those in ignore that matched nothing. It is body if there is no include and no text."`
	Missing    []reader.Part `json:"missing,omitempty" doc:"The first 5 frames, or pages of a PDF, that could not be read whole."`
	Incomplete bool          `json:"incomplete,omitzero" doc:"A wait failed, and bestAttempt went on."`
	NoDiff     string        `json:"noDiff,omitempty" doc:"Why a page that changed has no diff."`
}

func (n Notes) any() bool {
	return len(n.Unmatched)+len(n.Missing) > 0 || n.Incomplete || n.NoDiff != ""
}

// Doubtful reports whether the page may yet be judged to have failed, by what its baseline had.
func (l Look) Doubtful() bool { return !l.Worded || len(l.Missing)+len(l.Empty) > 0 }

// Read returns the text of a look that is compared, and where it is blind.
func (d Definition) Read(look Look) (string, Notes, error) {
	if !look.Worded && !look.Pictured {
		return "", Notes{}, errEmpty
	}
	notes := Notes{Unmatched: look.Unmatched, Missing: look.Missing[:min(len(look.Missing), maxMissing)], Incomplete: look.Incomplete}
	if len(d.Include) == 0 && strings.TrimSpace(look.Text.Text) == "" {
		notes.Unmatched = append(notes.Unmatched, "body")
	}
	text, err := d.Comparable(look.Text.Text)
	return text, notes, err
}

// Output puts a look into the form in which it is stored and judged.
func (d Definition) Output(look Look, into *jobs.Output) error {
	text, notes, err := d.Read(look)
	if err != nil {
		return err
	}
	first, _ := d.Comparable(look.FirstWay)
	r := reading{
		fingerprint: fingerprint{jobs.Hash(text), look.Frames, look.Recoded}, Wordless: !look.Worded, Notes: notes,
		Unarchived: d.Format == FormatNone,
	}
	if len(look.Empty) > 0 {
		r.Empty = &look.Empty[0]
	}
	into.Text, into.Hash = &text, jobs.Hash(first)
	into.Reading, err = json.Marshal(r)
	return err
}

var errEmpty = fault.PageError.Errorf("the site answered with a page that has no text; if it is filled in late, wait for that with request.waitForSelector")

func readingOf(page jobs.Page) (r reading) {
	_ = json.Unmarshal(page.Reading, &r) // there may be none
	return r
}

// compare returns a page's outcome, and its error if that is a failure.
func (b baseline) compare(page jobs.Page, terms string) (string, *proxy.Error) {
	r := readingOf(page)
	both := b.ReadHash != "" && r.ReadHash != ""
	lost := r.Empty
	if len(r.Missing) > 0 {
		lost = &r.Missing[0]
	}
	switch {
	case page.State != jobs.Done:
		return outcomeFailed, page.Error
	case b.Terms != terms, !both && (b.Recoded || r.Recoded):
		return outcomeBaseline, nil
	case both && b.ReadHash == r.ReadHash, !both && b.Hash == page.Hash:
		return outcomeUnchanged, nil
	case r.Wordless:
		return outcomeFailed, errEmpty
	case r.Frames < b.Frames && lost != nil:
		return outcomeFailed, fault.Unreachable.Errorf(`the frame %.300s is missing, since %s; if it is of no interest, put it in "ignore"`, lost.URL, lost.Reason)
	default:
		return outcomeChanged, nil
	}
}
