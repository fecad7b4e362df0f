package liveview

import "github.com/chromedp/cdproto/target"

// An update goes to the viewer. One of its members is set.
type update struct {
	Pages  *pageList `json:"pages,omitempty"`
	Frame  *frame    `json:"frame,omitempty"`
	Dialog *dialog   `json:"dialog,omitempty"`
	Ended  *ended    `json:"ended,omitempty"`
}

// size counts the text whose length a page decides.
func (u update) size() (bytes int) {
	switch {
	case u.Frame != nil:
		bytes = len(u.Frame.JPEG)
	case u.Dialog != nil:
		bytes = len(u.Dialog.Message) + len(u.Dialog.Default)
	case u.Pages != nil:
		for _, p := range u.Pages.Open {
			bytes += len(p.Title) + len(p.URL)
		}
	}
	return bytes
}

type pageList struct {
	Open    []page    `json:"open"`
	Current target.ID `json:"current"`
}

// page is the part of a Target.TargetInfo that a viewer sees.
type page struct {
	ID    target.ID `json:"targetId"`
	Title string    `json:"title"`
	URL   string    `json:"url"`
}

// A frame's width and height are those of the viewport, in the pixels that input is given in.
type frame struct {
	Page   target.ID `json:"page"`
	JPEG   string    `json:"jpeg"` // base64
	Width  float64   `json:"width"`
	Height float64   `json:"height"`
}

// A dialog is an alert, confirm or prompt. One with no type has closed.
type dialog struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"defaultPrompt"`
}

type ended struct {
	Reason string `json:"reason"`
	Detail string `json:"detail"`
}

// A request comes from the viewer. Its input has the members of CDP's commands.
type request struct {
	Select  target.ID `json:"select"`
	Control *bool     `json:"control"`
	Mouse   *mouse    `json:"mouse"`
	Key     *key      `json:"key"`
	Insert  *insert   `json:"insert"`
	Answer  *answer   `json:"answer"`
}

type mouse struct {
	Type       string  `json:"type"`
	X          float64 `json:"x"`
	Y          float64 `json:"y"`
	Button     string  `json:"button,omitempty"`
	Buttons    int     `json:"buttons"`
	ClickCount int     `json:"clickCount"`
	DeltaX     float64 `json:"deltaX"`
	DeltaY     float64 `json:"deltaY"`
	Modifiers  int     `json:"modifiers"`
}

type key struct {
	Type      string `json:"type"`
	Key       string `json:"key"`
	Code      string `json:"code"`
	Text      string `json:"text,omitempty"`
	KeyCode   int    `json:"windowsVirtualKeyCode"`
	Location  int    `json:"location"`
	Repeat    bool   `json:"autoRepeat"`
	Modifiers int    `json:"modifiers"`
}

type insert struct {
	Text string `json:"text"`
}

type answer struct {
	Accept bool   `json:"accept"`
	Text   string `json:"promptText"`
}
