package driver

import (
	"context"
	"fmt"

	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
)

type (
	SnapshotParams struct {
		Scope
		Limit  int `json:"limit" default:"40000" range:"100 1000000 characters"`
		Offset int `json:"offset,omitempty" range:"0 100000000 lines"`
		Wait
	}
	Snapshot struct {
		URL        string `json:"url"`
		Title      string `json:"title"`
		Snapshot   string `json:"snapshot"`
		Lines      int    `json:"lines"` // in all of it
		Truncated  bool   `json:"truncated"`
		NextOffset int    `json:"next_offset,omitempty"`
	}
)

func (d *Driver) Snapshot(ctx context.Context, p SnapshotParams) (Snapshot, error) {
	ctx, cancel := p.within(ctx, "the page to give its snapshot")
	defer cancel()
	var outline reader.Outline
	var at Arrival
	err := d.at(ctx, Selector(p.Scope), func(t *tab, place *reader.Place) (err error) {
		if place.Selector == "" {
			place = nil
		}
		if outline, err = reader.Snapshot(ctx, t.Page, place, d.diverted != nil); err != nil {
			return err
		}
		return t.Run(ctx, pageScript, &at, "info", nil)
	})
	switch {
	case err != nil:
		return Snapshot{}, err
	case p.Offset > 0 && p.Offset >= len(outline):
		return Snapshot{}, fault.StepFailed.Errorf("the snapshot now has only %d lines; lower offset", len(outline))
	}
	text, next := outline.Write(&d.refs, p.Offset, p.Limit)
	result := Snapshot{URL: at.URL, Title: at.Title, Snapshot: text, Lines: len(outline), Truncated: next < len(outline)}
	if result.Truncated {
		result.NextOffset = next
		result.Snapshot += fmt.Sprintf("\n- note \"%d more lines; take the snapshot again with offset %d\"", len(outline)-next, next)
	}
	return result, nil
}
