package liveview

import "github.com/chromedp/cdproto/target"

// An update goes to the viewer. One of its members is set.
type update struct {
	Pages  *pageList `json:"pages,omitempty"`
	Frame  *frame    `json:"frame,omitempty"`
	Dialog *dialog   `json:"dialog,omitempty"`
	Picker *picker   `json:"picker,omitempty"`
	Ended  *ended    `json:"ended,omitempty"`
}

// size counts the text whose length a page decides.
func (u update) size() (bytes int) {
	switch {
	case u.Frame != nil:
		bytes = len(u.Frame.JPEG)
	case u.Dialog != nil:
		bytes = len(u.Dialog.Message) + len(u.Dialog.Default)
	case u.Picker != nil:
		bytes = u.Picker.bytes
	case u.Pages != nil:
		for _, p := range u.Pages.Open {
			bytes += len(p.Title) + len(p.URL)
		}
	}
	return bytes
}

// A pageList is sent at every poll, so that the viewer can tell a still page from a stalled connection.
type pageList struct {
	Open      []page    `json:"open"`
	Current   target.ID `json:"current"`
	Trouble   string    `json:"trouble,omitempty"` // of the current page: "crashed" or "hung"
	Taken     int64     `json:"taken"`             // the number of the last input that has been dealt with
	Refused   int64     `json:"refused"`           // how many keys, clicks and answers went nowhere
	OlderHost bool      `json:"olderHost,omitempty"`
}

// page is the part of a Target.TargetInfo that a viewer sees.
type page struct {
	ID     target.ID `json:"targetId"`
	Title  string    `json:"title"`
	URL    string    `json:"url"`
	Opener target.ID `json:"openerId,omitempty"`
	Asks   bool      `json:"asks,omitempty"` // it has a dialog open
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
	ID      int64     `json:"id"`
	Page    target.ID `json:"page"`
	Type    string    `json:"type"`
	Message string    `json:"message"`
	Default string    `json:"defaultPrompt"`
}

// A picker stands in for the list of a select, or for the window in which a date, time or colour is picked.
type picker struct {
	ID      int64     `json:"id"`
	Page    target.ID `json:"page"`
	Open    bool      `json:"open"` // Chrome's own is
	Type    string    `json:"type"`
	Label   string    `json:"label"`
	Options []option  `json:"options,omitempty"`
	LeftOut int       `json:"leftOut,omitempty"`
	Value   string    `json:"value,omitempty"`
	Min     string    `json:"min,omitempty"`
	Max     string    `json:"max,omitempty"`
	Step    string    `json:"step,omitempty"`

	bytes int
}

type option struct {
	Label    string `json:"label"`
	Group    string `json:"group,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	Selected bool   `json:"selected,omitempty"`
}

type ended struct {
	Reason string `json:"reason"`
	Detail string `json:"detail"`
}

// A request comes from the viewer. Its input has the members of CDP's commands.
type request struct {
	Select  target.ID `json:"select"`
	Control *bool     `json:"control"`

	// Page is the one that the rest is meant for. A script of the last release, which another node may have served, names none.
	Page   target.ID `json:"page"`
	Number int64     `json:"number"`
	Touch  bool      `json:"touch"`
	Reload bool      `json:"reload"`
	Pick   *pick     `json:"pick"`
	Mouse  *mouse    `json:"mouse"`
	Key    *key      `json:"key"`
	Insert *insert   `json:"insert"`
	Answer *answer   `json:"answer"`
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

type pick struct {
	ID      int64  `json:"id"`
	Options []int  `json:"options"`
	Value   string `json:"value"`
}

type answer struct {
	ID     int64  `json:"id,omitempty"`
	Accept bool   `json:"accept"`
	Text   string `json:"promptText"`
}
