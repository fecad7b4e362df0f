package cdp

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/internal/tap"
)

// This tells a session's tap of what the multiplexer hears anyway. It sends Chrome nothing.

// maxNotedReply is the largest reply that is looked into for a failure.
const maxNotedReply = 64 << 10

// noted is what a session's tap has been told of a target.
type noted struct {
	number int // of a page
	url    string
	// goal is where the page has been sent. Chrome may give that as its URL before it is there.
	goal string
}

// offerTap must run before the session's tap is used.
func (s *Session) offerTap() {
	if s.config.Tap != nil {
		s.config.Tap.Flush, s.config.Tap.Recall = func() { s.locked(s.abandonErrands) }, s.recall
	}
}

// note tells the tap of an event about t, which may be nil.
func (s *Session) note(t *target, note tap.Note) {
	if s == nil || s.config.Tap == nil || s.disposing {
		return
	}
	note.At, note.Page = time.Now(), s.pageNumber(t)
	s.config.Tap.Note(note)
}

// pageNumber returns that of a page or of its tab, and 0 for any other target. Pages are numbered as they first come up.
func (s *Session) pageNumber(t *target) int {
	if t != nil && t.page != nil {
		t = t.page
	}
	if t == nil || t.info.Type != typePage || t.backstage() {
		return 0
	}
	if t.noted.number == 0 {
		s.numbered++
		t.noted.number = s.numbered
	}
	return t.noted.number
}

// page returns the one through which a frame or a worker was attached, or else the attachment's own target.
func (ts *targetSession) page() *target {
	for above := ts; above != nil; above = above.parent {
		if above.target.info.Type == typePage {
			return above.target
		}
	}
	return ts.target
}

// noteClosing passes over a page of which nothing has been told.
func (t *target) noteClosing() {
	if t.noted.number != 0 {
		t.owner().note(t, tap.Note{Kind: tap.PageClosed})
	}
}

// noteDownload may be told of one download by several attachments in a row.
func (s *Session) noteDownload(begun downloadEvent) {
	if s != nil && s.notedDownload != begun.GUID {
		s.notedDownload = begun.GUID
		s.note(s.mux.targets[begun.FrameID], tap.Note{Kind: tap.Download, URL: begun.URL, Text: begun.SuggestedFilename})
	}
}

// chromesWords are the errors with which we answer as Chrome would. Any other of ours is a refusal.
var chromesWords = []error{errNoSession, errNoChildSession, errNoTarget, errNoWindow, errInvalidURL}

// noteRefusal is for an error with which the policy answers a command.
func (c *command) noteRefusal(err error) {
	c.refused = !slices.ContainsFunc(chromesWords, func(words error) bool { return errors.Is(err, words) })
}

// noteReply tells of a command that failed, unless an onlooker sent it.
func (c *command) noteReply(message []byte) {
	s := c.conn.session
	if c.errand != nil && (c.from.detached || c.conn.err != nil) {
		c.abandonErrand()
		return
	}
	sent := c.errand != nil
	goal := c.endErrand()
	if s.config.Tap == nil || c.conn.watching || c.conn.err != nil || len(message) > maxNotedReply {
		return
	}
	var sign string
	switch c.method {
	case methodNavigate:
		sign = `"errorText":`
	case "Runtime.evaluate", "Runtime.callFunctionOn":
		sign = `"exceptionDetails":`
	}
	_, body, _ := bytes.Cut(message, []byte(","))
	if !bytes.HasPrefix(body, []byte(`"error":`)) && (sign == "" || !bytes.Contains(body, []byte(sign))) {
		if sent {
			c.from.target.noteNavigation()
		}
		return
	}
	var answer struct {
		Error  *protocolError `json:"error"`
		Result struct {
			ErrorText  string `json:"errorText"`
			IsDownload bool   `json:"isDownload"`
			Thrown     *struct {
				Exception struct {
					Class string `json:"className"`
				} `json:"exception"`
			} `json:"exceptionDetails"`
		} `json:"result"`
	}
	_ = json.Unmarshal(message, &answer, tolerant) // what it could not read is not noted
	note := tap.Note{Kind: tap.CommandFailed, Method: c.method, URL: goal}
	switch result := answer.Result; {
	case answer.Error != nil:
		if note.Text = answer.Error.Message; c.refused {
			note.Kind = tap.CommandRefused
		}
	case result.ErrorText != "" && !result.IsDownload:
		note.Text = result.ErrorText
	case result.Thrown != nil: // its message is the script's own text
		if note.Text = "the script threw"; result.Thrown.Exception.Class != "" {
			note.Text += " " + result.Thrown.Exception.Class
		}
	default:
		return
	}
	s.note(c.from.page(), note)
}
