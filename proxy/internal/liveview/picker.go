package liveview

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

//go:embed picker.js
var pickerSource string

const (
	// objectGroup also names the isolated world in which our scripts run, so that a page's can neither see nor alter them.
	objectGroup = "browserpool.picker"
	// maxFocusDepth is how many frames and shadow roots may be round a field.
	maxFocusDepth = 64
	// activeElement leaves out the elements that most often have the focus, to save asking about them.
	activeElement = `function () { const e = this.activeElement; return e?.matches("textarea, button, a, input:is(:not([type]), [type=text], [type=password])") ? null : e }`
)

var errNotTaken = errors.New("the field or its options have changed")

// An object is a value in a page or frame.
type object struct {
	on cdpclient.Session
	id string // empty for null
}

// offered is the picker that the viewer was last shown.
type offered struct {
	id     int64
	tab    *tab
	object object
}

type argument struct {
	Value any `json:"value"`
}

type callParams struct {
	Object    string     `json:"objectId"`
	Function  string     `json:"functionDeclaration"`
	Arguments []argument `json:"arguments,omitempty"`
	ByValue   bool       `json:"returnByValue"`
	Gesture   bool       `json:"userGesture"`
}

type inGroup struct {
	Expression string `json:"expression,omitempty"`
	Node       int64  `json:"backendNodeId,omitempty"`
	World      int64  `json:"contextId,omitempty"`          // for an expression
	NodeWorld  int64  `json:"executionContextId,omitempty"` // for a node
	Group      string `json:"objectGroup"`                  // which the results of calls on an object inherit
}

type remoteObject struct {
	ID    string          `json:"objectId"`
	Value json.RawMessage `json:"value"`
}

// fetch sends a command whose result is an object. What a script throws counts as null.
func fetch(ctx context.Context, on cdpclient.Session, method string, params any) (object, json.RawMessage, error) {
	var reply struct {
		Result remoteObject `json:"result"`
		Object remoteObject `json:"object"`
		Thrown *struct{}    `json:"exceptionDetails"`
	}
	if err := on.Call(ctx, method, params, &reply); err != nil || reply.Thrown != nil {
		return object{}, nil, err
	}
	return object{on, reply.Result.ID + reply.Object.ID}, reply.Result.Value, nil
}

func (o object) call(ctx context.Context, params callParams) (object, json.RawMessage, error) {
	params.Object = o.id
	return fetch(ctx, o.on, "Runtime.callFunctionOn", params)
}

// offerPicker shows the viewer the choices of the field that an input has just opened, if it has.
func (h *hand) offerPicker(ctx context.Context, in input) error {
	h.forgetObjects()
	field, err := h.focusedField(ctx, in.on, in.tab.id)
	if err != nil || field.id == "" {
		return err
	}
	clicked := in.Mouse != nil && in.Mouse.Modifiers == 0
	standIn, _, err := field.call(ctx, callParams{Function: pickerSource, Arguments: []argument{{in.Touch}, {clicked}}})
	if err != nil || standIn.id == "" {
		return err
	}
	_, value, err := standIn.call(ctx, callParams{Function: "function () { return this.shown }", ByValue: true})
	if err != nil {
		return err
	}
	shown := new(picker)
	if err := json.Unmarshal(value, shown); err != nil {
		return err
	}
	if shown.Open { // Chrome's own window takes this key, and would take the next ones too
		if err := in.on.Call(ctx, methodKey, key{Type: "rawKeyDown", Key: "Escape", Code: "Escape", KeyCode: 27}, nil); err != nil {
			return err
		}
	}
	h.offered = offered{h.offered.id + 1, in.tab, standIn}
	shown.ID, shown.Page, shown.bytes = h.offered.id, in.tab.id, len(value)
	h.view.replace(h.view.pickers, update{Picker: shown})
	return nil
}

func (h *hand) pick(ctx context.Context, in input) error {
	o := h.offered
	if o.id != in.Pick.ID || o.tab != in.tab || o.object.id == "" {
		return errNotTaken
	}
	_, taken, err := o.object.call(ctx, callParams{Function: "function (pick) { return this.take(pick) }", Arguments: []argument{{in.Pick}}, ByValue: true, Gesture: true})
	if err == nil && string(taken) != "true" {
		return errNotTaken
	}
	return err
}

func (h *hand) forgetObjects() {
	for _, on := range h.holding {
		_ = on.Send(h.life, "Runtime.releaseObjectGroup", inGroup{Group: objectGroup}, nil) // fails only once life has ended
	}
	h.holding, h.offered.object = nil, object{}
}

// focusedField follows the focus through frames and shadow roots, closed ones too, to a select or an input.
func (h *hand) focusedField(ctx context.Context, page cdpclient.Session, frame target.ID) (object, error) {
	root, world, err := h.document(ctx, page, frame)
	for range maxFocusDepth {
		if err != nil || root.id == "" {
			break
		}
		var focused object
		if focused, _, err = root.call(ctx, callParams{Function: activeElement}); err != nil || focused.id == "" {
			break
		}
		var described struct {
			Node domNode `json:"node"`
		}
		params := struct {
			Object string `json:"objectId"`
			Depth  int    `json:"depth"`
		}{Object: focused.id}
		if err = root.on.Call(ctx, "DOM.describeNode", params, &described); err != nil {
			break
		}
		switch n := described.Node; {
		case n.Name == "select", n.Name == "input":
			return focused, nil
		case n.Document != nil:
			root, world, err = h.document(ctx, root.on, n.Frame)
		case len(n.Shadows) > 0 && n.Shadows[0].Shadow != "user-agent":
			root, _, err = fetch(ctx, root.on, "DOM.resolveNode", inGroup{Node: n.Shadows[0].ID, NodeWorld: world, Group: objectGroup})
		case n.Frame != "" && n.Name != "html":
			root, world, err = h.otherSitesDocument(ctx, n.Frame)
		default:
			return object{}, nil
		}
	}
	return object{}, err
}

// domNode is the part of a DOM.Node that leads further in.
type domNode struct {
	ID       int64     `json:"backendNodeId"`
	Name     string    `json:"localName"`
	Frame    target.ID `json:"frameId"`
	Document *domNode  `json:"contentDocument"`
	Shadows  []domNode `json:"shadowRoots"`
	Shadow   string    `json:"shadowRootType"`
}

// otherSitesDocument keeps its attachment, as a Watcher does a page's.
func (h *hand) otherSitesDocument(ctx context.Context, frame target.ID) (root object, world int64, err error) {
	if id, attached := h.frames[frame]; attached {
		if root, world, err = h.document(ctx, h.client.On(id), frame); err == nil || ctx.Err() != nil {
			return root, world, err
		}
	}
	var attached target.AttachToTargetResult
	if err := h.client.On("").Call(ctx, target.CommandAttachToTarget, target.AttachToTargetParams{TargetID: frame, Flatten: new(true)}, &attached); err != nil {
		return object{}, 0, err
	}
	h.frames[frame] = attached.SessionID
	return h.document(ctx, h.client.On(attached.SessionID), frame)
}

// document returns a frame's, in our world. Chrome makes that once for each document.
func (h *hand) document(ctx context.Context, on cdpclient.Session, frame target.ID) (root object, world int64, err error) {
	params := struct {
		Frame target.ID `json:"frameId"`
		Name  string    `json:"worldName"`
	}{frame, objectGroup}
	var made struct {
		World int64 `json:"executionContextId"`
	}
	if err := on.Call(ctx, "Page.createIsolatedWorld", params, &made); err != nil {
		return object{}, 0, err
	}
	h.holding = append(h.holding, on)
	root, _, err = fetch(ctx, on, "Runtime.evaluate", inGroup{Expression: "document", World: made.World, Group: objectGroup})
	return root, made.World, err
}
