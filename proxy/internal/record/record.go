// Package record leaves a record of each session, and of each caller who got none.
//
// A session's host writes it, from the session's start. The invariant: a record costs its session no wait
// but that for its videos at the end, and holds nothing that has not been masked.
package record

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Config holds the settings of records.
type Config struct {
	// Default is the level of a session whose options and tenant name none.
	Default string
	// With no TTL, no records are kept.
	archive.Config
}

var errOff = errors.New("this node keeps no records, since it runs with --record=off")

type records struct {
	*node.Node
	standard  string
	archive   *archive.Archive // nil if none are kept
	recorders session.Slot[*recorder]
	unserved  rations
}

// Add has the node keep records, and serve them.
func Add(n *node.Node, cfg Config) {
	r := &records{Node: n, standard: cfg.Default}
	session.AddCommand(n.Sessions, "getRecord", r.getRecord)
	session.AddCommand(n.Sessions, "markFailed", r.markFailed)
	if cfg.TTL == 0 {
		n.Sessions.Add(session.Feature{Check: r.check})
		archive.AddOff(n, errOff)
		return
	}
	r.archive = archive.Add(n, cfg.Config)
	n.Sessions.Add(session.Feature{Check: r.check, Enter: r.enter})
	n.Sessions.Observe(r.observe)
	n.Work.Go(r.run)
}

func (r *records) check(t *session.Terms) error {
	switch level, err := ParseLevel(t.Record); {
	case err != nil:
		return session.BadOption("record", t.Record, err)
	case r.archive == nil && level != Level{}:
		return fault.ForbiddenOption.Errorf(`%v; leave out option "record"`, errOff)
	}
	return nil
}

func (r *records) levelOf(t *session.Terms) Level {
	owner, _ := r.Tenants.Get(t.Tenant)
	level, _ := ParseLevel(cmp.Or(t.Record, owner.Record, r.standard)) // each has been checked
	return level
}

func (r *records) enter(_ context.Context, h *session.Hosted, request *pool.Request) (session.Part, error) {
	rec := newRecorder(h, r.Name, r.levelOf(&h.Terms), r.archive.Save)
	*r.recorders.Of(h), h.RecordID, request.Session.Tap = rec, rec.record.ID, &rec.tap
	return session.Part{Stop: rec.finish, Release: rec.finish}, nil
}

func (r *records) observe(e session.Event) {
	note := func(kind tap.Kind, text string) {
		(*r.recorders.Of(e.Hosted)).note(tap.Note{At: time.Now(), Kind: kind, Text: text})
	}
	switch e.Kind {
	case session.Started:
		(*r.recorders.Of(e.Hosted)).start(e.Took)
	case session.Kept:
		note(tap.Kept, e.Ending.Reason)
	case session.Resumed:
		note(tap.Resumed, strings.TrimSpace(e.Session.Client+" "+strings.Join(e.Session.Labels, " ")))
		(*r.recorders.Of(e.Hosted)).resume(e.Session.Options)
	case session.Joined:
		note(tap.Joined, e.Session.Client)
	case session.Opened:
		r.standIn(e.Session)
	case session.Unserved:
		r.noteUnserved(e)
	default:
	}
}

// run keeps the records of running sessions up to date, so that a node's death loses only their last moments.
func (r *records) run() {
	ticker := time.NewTicker(updateInterval)
	defer ticker.Stop()
	for {
		select {
		case <-r.Sessions.Empty():
			return
		case <-ticker.C:
		}
		for _, h := range r.Sessions.Hosted() {
			_ = contain.Guard{Log: h.Log}.Do((*r.recorders.Of(h)).update)
		}
	}
}

func (r *records) getRecord(_ context.Context, h *session.Hosted, from *cdp.Conn, _ struct{}) (any, error) {
	if r.archive == nil {
		return nil, errOff
	}
	return struct {
		ID  string `json:"id"`
		URL string `json:"url"`
	}{h.RecordID, session.RecordURL(h.SiteOf(from), h.RecordID)}, nil
}

// markFailed succeeds where no records are kept, so that a test's own failure is the one that its runner reports.
func (r *records) markFailed(_ context.Context, h *session.Hosted, _ *cdp.Conn, params struct{ Message string }) (any, error) {
	if r.archive != nil {
		(*r.recorders.Of(h)).note(tap.Note{At: time.Now(), Kind: tap.MarkedFailed, Text: params.Message})
	}
	return nil, nil
}
