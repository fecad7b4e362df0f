package driver

import (
	"context"
	"errors"
	"unicode/utf8"
)

type (
	BeginHandoffParams struct {
		Note    string  `json:"note,omitempty"`
		Timeout float64 `json:"timeout" default:"300" range:"0.1 3600 seconds"`
	}
	Handoff struct {
		URL       string  `json:"url"`
		ExpiresAt float64 `json:"expires_at"`
	}
	EndHandoffParams struct {
		Wait bool `json:"wait" default:"true"`
	}
	EndedHandoff struct {
		HandedBack bool `json:"handed_back"`
	}
)

func (p BeginHandoffParams) Check() error {
	if utf8.RuneCountInString(p.Note) > 2000 {
		return errors.New(`"note" has more than 2000 characters; shorten it`)
	}
	return nil
}

func (d *Driver) BeginHandoff(ctx context.Context, p BeginHandoffParams) (Handoff, error) {
	if _, err := d.tab(ctx); err != nil { // so that there is something to show
		return Handoff{}, err
	}
	handoff, err := d.step.Caller.BeginHandoff(ctx, Seconds(p.Timeout), p.Note)
	if err != nil {
		return Handoff{}, err
	}
	return Handoff{handoff.URL, Timestamp(handoff.Expires)}, nil
}

func (d *Driver) EndHandoff(ctx context.Context, p EndHandoffParams) (EndedHandoff, error) {
	handoff, err := d.session.Handoff(ctx)
	switch {
	case err != nil:
		return EndedHandoff{}, err
	case p.Wait:
		return EndedHandoff{true}, handoff.Wait(ctx)
	}
	err = handoff.End(ctx)
	return EndedHandoff{err == nil && handoff.Wait(ctx) == nil}, err
}

// awaitPerson returns at once unless a handoff is open, whoever began it.
func (d *Driver) awaitPerson(ctx context.Context) error {
	if handoff, err := d.session.Handoff(ctx); err == nil && handoff.Open {
		return handoff.Wait(ctx)
	}
	return nil
}
