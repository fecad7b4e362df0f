package reader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/domdebugger"
	"github.com/chromedp/cdproto/domsnapshot"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
)

// A node is one of a document as it is drawn: shadow trees, closed ones too, are in their hosts' places.
type node struct {
	id         cdp.BackendNodeID
	tag        string   // in lower case, or #text, ::before and the like
	text       string   // for an input, its value
	attributes []string // names and values in turn
	listens    bool     // for the mouse's buttons
	catches    bool     // it listens for a drop
	boxed      bool     // it is laid out; only then has it a style
	empty      bool     // its box has no area
	style      style
	children   []*node
}

type style struct{ display, visibility, cursor, security, contentVisibility, overlay string }

var styleNames = []string{"display", "visibility", "cursor", "-webkit-text-security", "content-visibility", "overlay"}

// attribute returns a value in lower case.
func (n *node) attribute(name string) (value string, has bool) {
	return strings.ToLower(n.written(name)), n.has(name)
}

func (n *node) written(name string) string {
	for pair := range slices.Chunk(n.attributes, 2) {
		if pair[0] == name {
			return pair[1]
		}
	}
	return ""
}

func (n *node) has(name string) bool {
	for pair := range slices.Chunk(n.attributes, 2) {
		if pair[0] == name {
			return true
		}
	}
	return false
}

func (n *node) is(name, value string) bool {
	got, _ := n.attribute(name)
	return got == value
}

func (n *node) drawn() bool { return n.boxed && n.style.visibility == "visible" }

func (n *node) count() int {
	total := 1
	for _, child := range n.children {
		total += child.count()
	}
	return total
}

// find returns the first of n and its descendants that passes a test, or nil.
func (n *node) find(test func(*node) bool) *node {
	if test(n) {
		return n
	}
	for _, child := range n.children {
		if found := child.find(test); found != nil {
			return found
		}
	}
	return nil
}

// captured is the part of a DOMSnapshot.captureSnapshot that is used. A text is an index into Strings, or -1.
type captured struct {
	Strings   []string `json:"strings"`
	Documents []struct {
		FrameID int `json:"frameId"`
		Nodes   struct {
			Parent     []int               `json:"parentIndex"`
			Name       []int               `json:"nodeName"`
			Value      []int               `json:"nodeValue"`
			ID         []cdp.BackendNodeID `json:"backendNodeId"`
			Attributes [][]int             `json:"attributes"`
			Clickable  struct {
				Index []int `json:"index"`
			} `json:"isClickable"`
			Input struct {
				Index []int `json:"index"`
				Value []int `json:"value"`
			} `json:"inputValue"`
		} `json:"nodes"`
		Layout struct {
			Node   []int        `json:"nodeIndex"`
			Styles [][]int      `json:"styles"`
			Bounds [][4]float64 `json:"bounds"`
			Text   []int        `json:"text"`
		} `json:"layout"`
	} `json:"documents"`
}

func (c *captured) text(i int) string {
	if i < 0 {
		return ""
	}
	return c.Strings[i]
}

// documentsOf returns the documents of all the frames that run with one.
func documentsOf(ctx context.Context, frame engine.Frame) (map[cdp.FrameID]*node, error) {
	var c captured
	if err := frame.Call(ctx, domsnapshot.CommandCaptureSnapshot, domsnapshot.CaptureSnapshotParams{ComputedStyles: styleNames}, &c); err != nil {
		return nil, err
	}
	roots := map[cdp.FrameID]*node{}
	for _, d := range c.Documents {
		nodes := make([]node, len(d.Nodes.ID))
		for i := range nodes {
			n := &nodes[i]
			n.id, n.tag, n.text = d.Nodes.ID[i], strings.ToLower(c.text(d.Nodes.Name[i])), c.text(d.Nodes.Value[i])
			for _, part := range d.Nodes.Attributes[i] {
				n.attributes = append(n.attributes, c.text(part))
			}
			if parent := d.Nodes.Parent[i]; parent >= 0 {
				nodes[parent].children = append(nodes[parent].children, n)
			} else {
				roots[cdp.FrameID(c.text(d.FrameID))] = n
			}
		}
		for _, i := range d.Nodes.Clickable.Index {
			nodes[i].listens = true
		}
		for j, i := range d.Nodes.Input.Index {
			nodes[i].text = c.text(d.Nodes.Input.Value[j])
		}
		for box, i := range d.Layout.Node {
			n, s := &nodes[i], d.Layout.Styles[box]
			if strings.HasPrefix(n.tag, "::") { // it has a box for each piece of its content
				n.text += c.text(d.Layout.Text[box])
			}
			if !n.boxed && len(s) == len(styleNames) {
				n.boxed, n.empty = true, d.Layout.Bounds[box][2]*d.Layout.Bounds[box][3] == 0
				n.style = style{c.text(s[0]), c.text(s[1]), c.text(s[2]), c.text(s[3]), c.text(s[4]), c.text(s[5])}
			}
		}
	}
	return roots, nil
}

// markCatchers finds the nodes that listen for a drop, in a document that has something to drag.
func markCatchers(ctx context.Context, frame engine.Frame, root *node) error {
	if root.find(func(n *node) bool { return n.is("draggable", "true") }) == nil {
		return nil
	}
	// In the page's own world: Chrome describes each listener in the world of this object.
	document, err := cdpclient.Call(ctx, frame, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: root.id})
	if err != nil {
		return err
	}
	var found struct {
		Listeners []struct {
			Type string            `json:"type"`
			Node cdp.BackendNodeID `json:"backendNodeId"`
		} `json:"listeners"`
	}
	err = frame.Call(ctx, domdebugger.CommandGetEventListeners, domdebugger.GetEventListenersParams{ObjectID: document.Object.ObjectID, Depth: new(int64(-1)), Pierce: new(true)}, &found)
	catchers := map[cdp.BackendNodeID]bool{}
	for _, listener := range found.Listeners {
		if listener.Type == "drop" || listener.Type == "dragover" {
			catchers[listener.Node] = true
		}
	}
	root.find(func(n *node) bool {
		n.catches = catchers[n.id]
		return false
	})
	return err
}

// A meaning is what Chrome's accessibility tree says of a node.
type meaning struct {
	Node    cdp.BackendNodeID `json:"backendDOMNodeId"`
	Ignored bool              `json:"ignored"`
	Role    axValue           `json:"role"`
	Value   axValue           `json:"value"`
	Name    struct {
		axValue
		Sources []struct {
			Type  string   `json:"type"`
			Value *axValue `json:"value"`
		} `json:"sources"`
	} `json:"name"`
	Properties []struct {
		Name  string  `json:"name"`
		Value axValue `json:"value"`
	} `json:"properties"`
}

type axValue struct {
	Value   any `json:"value"` // a text, a number or a boolean
	Related []struct {
		Node cdp.BackendNodeID `json:"backendDOMNodeId"`
	} `json:"relatedNodes"`
}

func (v axValue) String() string {
	switch value := v.Value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 32)
	default:
		return fmt.Sprint(value)
	}
}

func (m *meaning) property(name string) string {
	for _, p := range m.Properties {
		if p.Name == name {
			return p.Value.String()
		}
	}
	return ""
}

// restoreNumbers gives those within n as the page has them, since Chrome's tree keeps only seven digits.
func restoreNumbers(n *node, meanings map[cdp.BackendNodeID]*meaning) {
	if m := meanings[n.id]; m != nil {
		if _, isNumber := m.Value.Value.(float64); isNumber {
			m.Value.Value = cmp.Or(n.written("aria-valuetext"), n.text, n.written("aria-valuenow"), m.Value.String())
		}
	}
	for _, child := range n.children {
		restoreNumbers(child, meanings)
	}
}

// namedByContent reports whether the name only repeats what is inside.
func (m *meaning) namedByContent() bool {
	for _, source := range m.Name.Sources {
		if source.Value != nil && source.Value.String() != "" {
			return source.Type == "contents"
		}
	}
	return false
}

// meaningsOf returns those of a frame's nodes that have one: all, or only those within a node.
func meaningsOf(ctx context.Context, frame engine.Frame, within *node) (map[cdp.BackendNodeID]*meaning, error) {
	var tree struct {
		Nodes []*meaning `json:"nodes"`
	}
	var err error
	if within == nil {
		err = frame.Call(ctx, accessibility.CommandGetFullAXTree, accessibility.GetFullAXTreeParams{FrameID: frame.ID()}, &tree)
	} else {
		err = frame.Call(ctx, accessibility.CommandQueryAXTree, accessibility.QueryAXTreeParams{BackendNodeID: within.id}, &tree)
	}
	meanings := map[cdp.BackendNodeID]*meaning{}
	for _, m := range tree.Nodes {
		if !m.Ignored && meanings[m.Node] == nil {
			meanings[m.Node] = m
		}
	}
	return meanings, err
}
