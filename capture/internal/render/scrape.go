package render

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
)

// Scrape asks for the elements that match selectors.
type Scrape struct {
	Load
	Reading
	Elements []Selection  `json:"elements" minItems:"1" maxItems:"1000" nullable:"false"`
	Debug    DebugOptions `json:"debugOpts,omitzero" doc:"What else to return."`
}

// A Selection is one selector to look for.
type Selection struct {
	Selector string  `json:"selector" minLength:"1" maxLength:"10000" doc:"CSS, XPath or one of Puppeteer's forms."`
	Timeout  float64 `json:"timeout,omitzero" minimum:"0" maximum:"86400000" doc:"Milliseconds to wait for a match. Without it, one is waited for until the page is quiet."`
}

// Scraped is the answer to a [Scrape].
type Scraped struct {
	Data    []Matches     `json:"data" doc:"One for each selector, in order."`
	Missing []reader.Part `json:"missing,omitempty" doc:"The frames, or pages of a PDF, that could not be read whole."`
	Debug   *Debug        `json:"debug,omitzero"`
}

// Matches are what one selector found.
type Matches struct {
	Selector string    `json:"selector"`
	Results  []Element `json:"results"`
	Error    string    `json:"error,omitzero" doc:"Why there are no results."`
}

// An Element is one match. Its box is in CSS pixels, from the viewport's corner.
type Element struct {
	Text       string      `json:"text"`
	HTML       string      `json:"html" doc:"What is inside it."`
	Attributes []Attribute `json:"attributes"`
	Frame      string      `json:"frame,omitzero" doc:"The URL of the frame that it is in, if any."`
	Width      float64     `json:"width"`
	Height     float64     `json:"height"`
	Top        float64     `json:"top"`
	Left       float64     `json:"left"`
}

// An Attribute is one of an element's.
type Attribute reader.Attribute

func (s *Scrape) capture(ctx context.Context, tab *Tab, out *output) error {
	selectors := make([]string, len(s.Elements))
	for i, element := range s.Elements {
		selectors[i] = element.Selector
	}
	if err := s.await(ctx, tab, selectors); err != nil {
		return err
	}
	var found []reader.Matches
	err := tab.withReader(ctx, s.Frames, func(r *reader.Reader) (err error) {
		found, err = r.Scrape(ctx, selectors)
		return err
	})
	if err != nil {
		return err
	}
	data := make([]Matches, len(found))
	for i := range found {
		data[i] = matchesOf(selectors[i], found[i])
	}
	debug, err := tab.debug(ctx, s.Debug)
	if err != nil {
		return err
	}
	body, err := json.Marshal(Scraped{data, tab.missing, debug}, lenient)
	if err != nil {
		return err
	}
	return out.write(ctx, "application/json", body)
}

// await gives the selectors their time, side by side. One that is still missing is no error.
func (s *Scrape) await(ctx context.Context, tab *Tab, selectors []string) error {
	patient, cancel := withReserve(ctx)
	defer cancel()
	began, quiet := time.Now(), slices.Contains(tab.load.stages(), engine.Quiet) || tab.incomplete
	err := engine.Poll(patient, func() (bool, error) {
		missing, err := s.unmatched(patient, tab, selectors)
		if err != nil {
			return false, err
		}
		if !quiet && slices.ContainsFunc(missing, func(i int) bool { return s.Elements[i].Timeout == 0 }) {
			quiet = true
			return false, tab.WaitQuiet(patient)
		}
		return !slices.ContainsFunc(missing, func(i int) bool { return time.Since(began) < milliseconds(s.Elements[i].Timeout) }), nil
	})
	if fault.Timeout.Is(err) {
		return nil
	}
	return err
}

// unmatched returns the indexes of the valid selectors that match nothing. Frames are searched only if there are any such.
func (s *Scrape) unmatched(ctx context.Context, tab *Tab, selectors []string) (indexes []int, err error) {
	for _, frames := range []reader.Frames{reader.NoFrames, s.Frames} {
		r := reader.New(tab.Page, frames)
		found, err := r.Count(ctx, selectors)
		r.Close(ctx)
		indexes = nil
		for i, matches := range found {
			if matches.Count == 0 && !matches.Invalid {
				indexes = append(indexes, i)
			}
		}
		if err != nil || indexes == nil {
			return nil, err
		}
	}
	return indexes, nil
}

func matchesOf(selector string, found reader.Matches) Matches {
	matches := Matches{Selector: selector}
	for _, e := range found.Elements {
		element := Element{Text: e.Text, HTML: e.HTML, Frame: e.Frame, Width: e.Width, Height: e.Height, Top: e.Top, Left: e.Left}
		for _, attribute := range e.Attributes {
			element.Attributes = append(element.Attributes, Attribute(attribute))
		}
		matches.Results = append(matches.Results, element)
	}
	if found.Invalid {
		matches.Error = "the selector is not valid CSS"
	} else if found.Count == 0 {
		matches.Error = "no element matches the selector"
	}
	return matches
}
