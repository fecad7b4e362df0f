package render

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

var (
	//go:embed scripts/missing.mjs
	missingScript string
	//go:embed scripts/scrape.mjs
	scrapeScript string
)

// Scrape asks for the elements that match selectors.
type Scrape struct {
	Load
	Elements []Selection  `json:"elements" minItems:"1" maxItems:"1000" nullable:"false"`
	Debug    DebugOptions `json:"debugOpts,omitzero" doc:"What else to return."`
}

// A Selection is one selector to look for.
type Selection struct {
	Selector string  `json:"selector" minLength:"1" maxLength:"10000" doc:"CSS."`
	Timeout  float64 `json:"timeout,omitzero" minimum:"0" maximum:"86400000" doc:"Milliseconds to wait for a match. Without it, one is waited for until the page is quiet."`
}

// Scraped is the answer to a [Scrape].
type Scraped struct {
	Data  []Matches `json:"data" doc:"One for each selector, in order."`
	Debug *Debug    `json:"debug,omitzero"`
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
	Width      float64     `json:"width"`
	Height     float64     `json:"height"`
	Top        float64     `json:"top"`
	Left       float64     `json:"left"`
}

// An Attribute is one of an element's.
type Attribute struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (s *Scrape) capture(ctx context.Context, tab *Tab, out *output) error {
	selectors := make([]string, len(s.Elements))
	for i, element := range s.Elements {
		selectors[i] = element.Selector
	}
	if err := s.await(ctx, tab, selectors); err != nil {
		return err
	}
	var found struct {
		Data   []Matches `json:"data"`
		Length int       `json:"length"`
	}
	if err := tab.Run(ctx, scrapeScript, &found, selectors, maxCharacters); err != nil {
		return err
	}
	if found.Length > maxCharacters {
		return fault.TooLarge.Errorf("the matches have over %d characters; use narrower selectors", maxCharacters)
	}
	debug, err := tab.debug(ctx, s.Debug)
	if err != nil {
		return err
	}
	body, err := json.Marshal(Scraped{found.Data, debug}, lenient)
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
		var missing []int
		if err := tab.Run(patient, missingScript, &missing, selectors); err != nil {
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
