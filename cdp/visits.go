package cdp

import (
	"cmp"
	"slices"
	"strings"

	proto "github.com/chromedp/cdproto/target"
)

// maxVisits bounds the origins that are remembered for a session's pages, and again those for their frames.
const maxVisits = 256

// A Visit is an origin that a page or a frame has had, and so may have stored something under.
//
// Deprecated: only browserpool's own packages have a use for it.
type Visit struct {
	Origin string `json:"origin"`
	// Top is the origin of the page that the frame was in, if that is another. Chrome may keep what it stored there apart.
	Top string `json:"top,omitempty"`
}

// visits are those of a session's default context, the latest last.
type visits struct {
	pages, frames []Visit
	forgotten     int
}

// Whereabouts are where a session's default context is, and has been.
//
// Deprecated: only browserpool's own packages have a use for it.
type Whereabouts struct {
	// Tabs are in the order of their opening. Frames are those that are targets of their own.
	Tabs, Frames []proto.Info
	// Visits has the latest first. It lacks a frame in its page's process that has come and gone while no client had Page enabled.
	Visits []Visit
	// Forgotten counts the visits that had to make room for others, and Elsewhere the pages of other contexts.
	Forgotten, Elsewhere int
}

// Whereabouts does not wait for Chrome.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) Whereabouts() (w Whereabouts) {
	s.locked(func() {
		w.Visits, w.Forgotten = slices.Concat(s.visits.frames, s.visits.pages), s.visits.forgotten
		for _, t := range s.targets {
			switch isTab := t.info.Type == typePage && t.info.Subtype == ""; {
			case t.hiddenBy != nil:
			case t.context != s.main && isTab:
				w.Elsewhere++
			case isTab:
				w.Tabs = append(w.Tabs, t.info.Info)
			case t.context == s.main && t.info.Type == typeIframe:
				w.Frames = append(w.Frames, t.info.Info)
			}
		}
	})
	slices.Reverse(w.Visits)
	return w
}

// noteFrame takes an attachment's Page.frameNavigated, which is the only news of a frame in its page's process.
func (t *target) noteFrame(e envelope) {
	navigated, _ := eventParams[struct { // with no origin, it is no visit
		Frame struct {
			Parent string `json:"parentId"`
			Origin string `json:"securityOrigin"`
		} `json:"frame"`
	}](e)
	if frame := navigated.Frame; frame.Parent == "" {
		t.remember(Visit{Origin: OriginOf(frame.Origin)})
	} else {
		t.noteFrameAt(frame.Origin)
	}
}

// noteVisit takes the URL of a target.
func (t *target) noteVisit(url string) {
	switch t.info.Type {
	case typePage:
		t.remember(Visit{Origin: OriginOf(url)})
	case typeIframe:
		t.noteFrameAt(url)
	}
}

func (t *target) noteFrameAt(url string) {
	s, page := t.owner(), t
	for s != nil && page != nil && page.info.Type == typeIframe {
		page = s.mux.parentOf(page)
	}
	if page == nil {
		return
	}
	if v := (Visit{OriginOf(url), OriginOf(page.info.URL)}); v.Top != "" && v.Top != v.Origin {
		t.remember(v)
	}
}

func (m *Mux) parentOf(t *target) *target {
	return cmp.Or(m.targets[t.info.ParentID], m.targets[proto.ID(t.info.ParentFrameID)])
}

func (t *target) remember(v Visit) {
	s := t.owner()
	if s == nil || v.Origin == "" || t.context != s.main || t.unseen() {
		return
	}
	list := &s.visits.pages
	if v.Top != "" {
		list = &s.visits.frames
	}
	if *list = append(remove(*list, v), v); len(*list) > maxVisits {
		*list = slices.Delete(*list, 0, 1)
		s.visits.forgotten++
	}
}

// OriginOf returns that of an http or https URL as Chrome writes it, and "" for any other.
//
// Deprecated: only browserpool's own packages have a use for it.
func OriginOf(url string) string {
	scheme, rest, _ := strings.Cut(url[:min(len(url), 2048)], "://")
	host, _, _ := strings.Cut(rest, "/")
	if scheme != "http" && scheme != "https" || host == "" {
		return ""
	}
	return scheme + "://" + host[strings.LastIndexByte(host, '@')+1:]
}
