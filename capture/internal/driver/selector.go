package driver

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
)

type (
	// Selector is CSS, XPath or one of Puppeteer's forms, or else a snapshot's ref.
	Selector struct {
		Selector string `json:"selector,omitempty" required:"text" unless:"ref x"`
		Ref      string `json:"ref,omitempty" later:"true"`
	}
	// Scope is a Selector that may be left out, for the whole page.
	Scope struct {
		Selector string `json:"selector,omitempty" later:"true"`
		Ref      string `json:"ref,omitempty" later:"true"`
	}
)

var refForm = regexp.MustCompile(`^` + reader.RefPrefix + `e\d{1,18}$`)

// query is the selector, or the ref written as one. It is empty if there is neither.
func (s Selector) query() string {
	if s.Ref != "" {
		return reader.RefPrefix + strings.TrimPrefix(s.Ref, reader.RefPrefix)
	}
	return s.Selector
}

func (s Selector) Check() error {
	if s.query() == "" {
		return errors.New(`"ref" is empty; give it a value`)
	}
	return Scope(s).Check()
}

func (s Scope) Check() error {
	switch query := Selector(s).query(); {
	case s.Selector != "" && s.Ref != "":
		return errors.New(`give a selector or a ref, not both`)
	case strings.HasPrefix(query, reader.RefPrefix) && !refForm.MatchString(query):
		return fmt.Errorf(`%.40q is not a ref; copy one from a snapshot, such as e12 from [ref=e12]`, query[len(reader.RefPrefix):])
	}
	return nil
}

func (s Selector) missing() error {
	return fault.NoElement.Errorf("no element matches %.200q; check the selector, or use wait_for_element first", s.query())
}

// at passes the place of a selector in the active tab to use, and again if the page navigates under it.
func (d *Driver) at(ctx context.Context, s Selector, use func(*tab, *reader.Place) error) error {
	t, err := d.tab(ctx)
	if err != nil {
		return err
	}
	return engine.Poll(ctx, func() (bool, error) {
		place, err := d.refs.Locate(ctx, t.Page, s.query())
		if err != nil {
			return false, err
		}
		if err = use(t.tab, place); fault.PageError.Is(err) && place.Framed() {
			// The frame may have gone meanwhile, which is the better reason.
			if _, why := d.refs.Locate(ctx, t.Page, s.query()); why != nil {
				err = why
			}
		}
		return true, err
	})
}

// operate runs one operation of the page script on the elements at a place.
func operate(ctx context.Context, place *reader.Place, result any, operation string, params any) error {
	return place.Run(ctx, pageScript, result, operation, params, place.Selector)
}
