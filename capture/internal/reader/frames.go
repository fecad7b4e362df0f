package reader

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// framePatience is how long a frame has to answer, and how long what was woken has to load.
	framePatience = 5 * time.Second
	maxURLBytes   = 2000
)

// A view is a frame that is being read.
type view struct {
	engine.Frame
	reader    *Reader
	about     about
	left, top float64       // of its viewport, in the page's
	children  map[int]*view // by their holders' indexes; nil for one that is left out
	delivered bool          // it came whole from a site
	whole     *string       // its text, once that has been read
}

// about is what document.mjs says.
type about struct {
	URL     string `json:"url"`
	Type    string `json:"type"`
	Charset string `json:"charset"`
	File    bool   `json:"file"`
}

// A holder is an element with a frame in it, as frame.mjs and walk.mjs describe it.
type holder struct {
	Index  int     `json:"index"`
	URL    string  `json:"url"`
	Asleep bool    `json:"asleep"` // it is lazy, and has not loaded
	PDF    bool    `json:"pdf"`
	Left   float64 `json:"left"`
	Top    float64 `json:"top"`
	Under  []int   `json:"under"` // the selectors whose matches it is in
	Named  bool    `json:"named"` // it is a match itself
}

// site is empty for an address such as about:srcdoc, whose document belongs to its parent.
func site(address string) string {
	host := strings.ToLower(engine.Origin(strings.TrimPrefix(address, "blob:")).Hostname())
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	registered, _ := publicsuffix.EffectiveTLDPlusOne(host) // a name such as localhost has none
	return cmp.Or(registered, host)
}

func (r *Reader) wants(h holder, address string) bool {
	switch {
	case h.Named, r.frames != NoFrames && r.frames != SameSite:
		return true
	case r.frames == NoFrames:
		return false
	}
	own := site(address)
	return own == "" || own == site(r.page.Response().URL)
}

// enter finds the frames of some of v's holders, and first loads those that are lazy.
func (v *view) enter(ctx context.Context, holders []holder) error {
	if v.children == nil {
		v.children = map[int]*view{}
	}
	holders = slices.DeleteFunc(slices.Clone(holders), func(h holder) bool {
		_, known := v.children[h.Index]
		return known || v.reader.frames == NoFrames && !h.Named
	})
	var asleep []int
	for _, h := range holders {
		if h.Asleep && v.reader.wants(h, h.URL) {
			asleep = append(asleep, h.Index)
		}
	}
	if asleep != nil {
		if err := v.wake(ctx, &asleep); err != nil {
			return err
		}
	}
	for _, h := range holders {
		child, err := v.child(ctx, h)
		if err != nil {
			return err
		}
		v.children[h.Index] = child
	}
	return nil
}

func (v *view) frameOf(ctx context.Context, h holder) (frame engine.Frame, holds bool, err error) {
	element, err := v.Object(ctx, `(index) => globalThis.holders?.[index]?.deref()`, h.Index)
	if err != nil || element == "" {
		return frame, false, err
	}
	return v.Child(ctx, element)
}

// child returns nil for a frame that is not wanted, or has nothing to read.
func (v *view) child(ctx context.Context, h holder) (*view, error) {
	r := v.reader
	frame, holds, err := v.frameOf(ctx, h)
	if err != nil {
		return nil, err
	}
	if !holds {
		if h.PDF && r.wants(h, h.URL) {
			r.miss(h.URL, "it is a PDF that this Chrome does not load in an embed or object; read its URL")
		}
		return nil, nil
	}
	delivery := frame.Delivery()
	address := cmp.Or(delivery.URL, h.URL)
	if delivery.Rejected || !r.wants(h, address) {
		return nil, nil
	}
	child := &view{Frame: frame, reader: r, left: v.left + h.Left, top: v.top + h.Top}
	if slices.ContainsFunc(r.stalled, frame.RunsWith) {
		r.miss(address, "it does not answer")
		return nil, nil
	}
	asking, cancel := engine.Within(ctx, spare(ctx, framePatience), "it to answer")
	defer cancel()
	if err := child.Run(asking, documentScript, &child.about); err != nil {
		if fault.Timeout.Is(err) {
			r.stalled = append(r.stalled, frame)
		}
		child.about.URL = address
		return nil, child.excuse(ctx, err)
	}
	flaw := flawOf(delivery)
	if strings.HasPrefix(child.about.URL, "chrome-error:") {
		r.miss(address, cmp.Or(flaw, "it did not load"))
		return nil, nil
	}
	if delivery.PDF != nil {
		child.about.URL, child.about.File = address, true
	}
	if !r.wants(h, child.about.URL) {
		return nil, nil
	}
	if child.delivered = flaw == "" && delivery.URL != ""; flaw != "" {
		r.miss(address, flaw)
	}
	return child, nil
}

func flawOf(d engine.Delivery) string {
	switch {
	case d.Unkept != nil:
		return d.Unkept.Error()
	case d.PDF != nil, d.Abandoned:
		return ""
	case d.Failure != "":
		return "it did not load whole (" + d.Failure + ")"
	case d.Status >= http.StatusBadRequest:
		return fmt.Sprintf("its site answered %d", d.Status)
	case d.Pending:
		return "it was still loading"
	}
	return ""
}

// excuse turns a failure within a frame into a missing part, unless it is one for the whole page.
func (v *view) excuse(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || fault.TooLarge.Is(err) {
		return err
	}
	if gone := v.reader.page.Run(ctx, `() => {}`, nil); gone != nil {
		return gone
	}
	v.reader.miss(v.about.URL, err.Error())
	return nil
}
