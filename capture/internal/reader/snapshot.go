package reader

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// maxNodes bounds what is read of one document. Chrome's account of each takes about a kilobyte, in one message.
	maxNodes = 100_000
	// outlinePatience is how long a frame that has answered has for its tree.
	outlinePatience = 20 * time.Second

	pdfAdvice = "it is a PDF; read it with get_text"
)

// A survey is the taking of one snapshot.
type survey struct {
	*Reader
	documents map[cdp.FrameID]*node // of the targets that have been asked
}

// Snapshot returns the accessibility tree of a page, or of the first match at a place unless that is nil. It changes nothing in the page.
// diverted says that the tab was sent to a PDF, and has kept the page that it had.
func Snapshot(ctx context.Context, page *engine.Page, at *Place, diverted bool) (Outline, error) {
	s := &survey{New(page, AllFrames), map[cdp.FrameID]*node{}}
	if at == nil && (diverted || isPDF(page.Main().Delivery(), "")) {
		s.miss("", pdfAdvice)
		return outline(s.notes("the page")), nil
	}
	in := document{tab: page.Main().ID()}
	if at != nil {
		if s.Enter(at); at.in != nil {
			in = *at.in
		}
	}
	items, err := s.read(ctx, s.top, &in, at)
	if s.missing = nil; at == nil {
		s.Doubt()
	} else if len(items) == 0 {
		items = []*item{note("the element is hidden or empty")}
	}
	return outline(append(s.notes("the page"), items...)), err
}

func isPDF(d engine.Delivery, shownAs string) bool {
	return d.PDF != nil || d.Unkept != nil || strings.Contains(shownAs, "pdf")
}

// notes takes what has been found missing since the last call.
func (s *survey) notes(of string) (notes []*item) {
	for _, part := range s.missing {
		notes = append(notes, note(of+" is not all here: "+part.Reason))
	}
	s.missing = nil
	return notes
}

// read returns the items of one frame's document, with those of the frames in it.
func (s *survey) read(ctx context.Context, v *view, in *document, at *Place) (_ []*item, err error) {
	if in.mark, err = markOf(ctx, v.Frame); err != nil {
		return nil, err
	}
	o, root, err := s.outliner(ctx, v, in, at)
	if err != nil {
		return nil, err
	}
	items := tidy(o.visit(root, surroundings{drawn: true}))
	for _, holder := range o.holders {
		if err := s.fill(ctx, v, holder); err != nil {
			return nil, err
		}
	}
	// Otherwise another document's nodes would be known by this one's mark.
	mark, err := markOf(ctx, v.Frame)
	if err == nil && mark != in.mark {
		err = engine.ErrNavigated
	}
	return items, err
}

// outliner fetches what Chrome knows of a frame, and finds the node to begin at.
func (s *survey) outliner(ctx context.Context, v *view, in *document, at *Place) (o *outliner, root *node, err error) {
	var wanted cdp.BackendNodeID
	if at != nil {
		if wanted, err = at.match(ctx); err != nil {
			return nil, nil, err
		}
	}
	if s.documents[v.ID()] == nil {
		found, err := documentsOf(ctx, v.Frame)
		if err != nil {
			return nil, nil, err
		}
		maps.Copy(s.documents, found)
	}
	whole := s.documents[v.ID()]
	if whole == nil {
		return nil, nil, engine.ErrNavigated
	}
	if root = whole; at != nil {
		if root = whole.find(func(n *node) bool { return n.id == wanted }); root == nil || at.Hidden {
			root = new(node) // it is not drawn
		}
	}
	var within *node
	switch {
	case root.count() > maxNodes:
		return nil, nil, fault.TooLarge.Errorf("a snapshot reads up to %d nodes of a document; give a selector for a part of it", maxNodes)
	case root.id != 0 && whole.count() > maxNodes:
		within = root
	}
	o = &outliner{in: in, secrets: secrets{}}
	if root.id != 0 {
		o.meanings, err = meaningsOf(ctx, v.Frame, within)
	}
	if err == nil && within == nil {
		err = markCatchers(ctx, v.Frame, whole)
	}
	restoreNumbers(whole, o.meanings)
	if o.secrets.gather(whole, o.meanings); at == nil {
		root = o.foremost(root)
	}
	return o, root, err
}

func (p *Place) match(ctx context.Context) (cdp.BackendNodeID, error) {
	element, err := p.Object(ctx, matchScript, p.Selector)
	if err != nil {
		return 0, err
	}
	if element == "" {
		return 0, fault.NoElement.Errorf("no element matches %.200q; check the selector, or use wait_for_element first", p.Selector)
	}
	described, err := cdpclient.Call(ctx, p, dom.DescribeNode, dom.DescribeNodeParams{ObjectID: element})
	if err != nil {
		return 0, err
	}
	return described.Node.BackendNodeID, nil
}

// fill gives an item that holds a frame the frame's items, or a note on why it has not got them.
func (s *survey) fill(ctx context.Context, v *view, it *item) error {
	var h *holder
	element, err := v.Node(ctx, it.node)
	if err == nil {
		err = v.Run(ctx, frameScript, &h, element)
	}
	var child *view
	switch {
	case err != nil:
		err = v.excuse(ctx, err)
	case h == nil:
		it.omitted = true
	case h.Asleep:
		s.miss(h.URL, "it loads only when it is in view; hover over it")
	default:
		child, err = v.child(ctx, *h)
	}
	if child != nil && isPDF(child.Delivery(), child.about.Type) {
		s.miss(h.URL, pdfAdvice)
		child = nil
	}
	if it.children = s.notes("this frame"); child == nil {
		return err
	}
	reading, cancel := engine.Within(ctx, spare(ctx, outlinePatience), "it to answer")
	defer cancel()
	items, err := s.read(reading, child, &document{tab: it.in.tab, parent: it.in, holder: it.node}, nil)
	switch {
	case err == nil:
		it.children = append(it.children, items...)
	case fault.TooLarge.Is(err):
		s.miss(h.URL, err.Error())
		err = nil
	default:
		err = child.excuse(ctx, err)
	}
	it.children = append(it.children, s.notes("this frame")...)
	return err
}
