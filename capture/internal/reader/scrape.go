package reader

import (
	"context"

	"github.com/browserpool/browserpool/internal/fault"
)

// Matches are what one selector found: the page's own elements, then those of its shadow trees, then those of each frame.
type Matches struct {
	Invalid  bool      `json:"invalid"`
	Count    int       `json:"count"`
	Elements []Element `json:"elements"`
}

// An Element is one match. Its box is in CSS pixels, from the corner of the page's viewport.
type Element struct {
	Text       string      `json:"-"`
	Frame      string      `json:"-"` // the URL of the one that it is in, unless that is the main one
	Passage    Passage     `json:"passage"`
	HTML       string      `json:"html"`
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

// Count returns the matches of each selector, without their Elements.
func (r *Reader) Count(ctx context.Context, selectors []string) ([]Matches, error) {
	return r.search(ctx, selectors, 0)
}

// Scrape returns the matches of each selector.
func (r *Reader) Scrape(ctx context.Context, selectors []string) ([]Matches, error) {
	return r.search(ctx, selectors, MaxCharacters)
}

func (r *Reader) search(ctx context.Context, selectors []string, most int) ([]Matches, error) {
	if err := r.writePDF(ctx); err != nil {
		return nil, err
	}
	s := &search{selectors: selectors, matches: make([]Matches, len(selectors)), most: most}
	return s.matches, s.in(ctx, r.top)
}

type search struct {
	selectors    []string
	matches      []Matches
	most, length int
}

func (s *search) in(ctx context.Context, v *view) error {
	var own struct {
		Found  []Matches `json:"found"`
		Frames []holder  `json:"frames"`
		Length int       `json:"length"`
	}
	if err := v.learnNames(ctx, s.selectors...); err != nil {
		return err
	}
	if err := v.Run(ctx, scrapeScript, &own, s.selectors, s.most); err != nil {
		return err
	}
	s.length += own.Length
	for i, found := range own.Found {
		all := &s.matches[i]
		all.Invalid, all.Count = found.Invalid, all.Count+found.Count
		for _, element := range found.Elements {
			var err error
			if element.Text, err = v.complete(ctx, element.Passage); err != nil {
				return err
			}
			if element.Top, element.Left = element.Top+v.top, element.Left+v.left; v != v.reader.top {
				element.Frame = v.about.URL
			}
			if s.length += len(element.Text) - len(element.Passage.Text); s.length > s.most {
				break
			}
			all.Elements = append(all.Elements, element)
		}
	}
	if s.length > s.most {
		return fault.TooLarge.Errorf("the matches have over %d characters; use narrower selectors", s.most)
	}
	if err := v.enter(ctx, own.Frames); err != nil {
		return err
	}
	for _, h := range own.Frames {
		if child := v.children[h.Index]; child != nil && !child.about.File {
			if err := child.excuse(ctx, s.in(ctx, child)); err != nil {
				return err
			}
		}
	}
	return nil
}
