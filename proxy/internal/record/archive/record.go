package archive

import (
	"time"

	"github.com/browserpool/browserpool/internal/tap"
)

// A State says how far a record's session got.
type State string

// The last two are of a waiter that never had a browser.
const (
	Running State = "running"
	Ended   State = "ended"
	Refused State = "refused"
	GaveUp  State = "gave_up"
)

// A Summary is the part of a record that a list shows.
type Summary struct {
	ID     string   `json:"id"`
	Name   string   `json:"name"`
	Tenant string   `json:"tenant"`
	Labels []string `json:"labels"`
	State  State    `json:"state"`
	// Ending is the reason of an ending, or the code of a refusal.
	Ending string `json:"ending,omitzero"`
	// Failed is set if it ended badly, a page crashed or its client said so.
	Failed bool `json:"failed"`
	// URL is that of the last navigation, even if it failed.
	URL string `json:"url,omitzero"`

	Node          string    `json:"node"`
	Client        string    `json:"client,omitzero"`
	ArrivedAt     time.Time `json:"arrivedAt"`
	StartedAt     time.Time `json:"startedAt,omitzero"`
	EndedAt       time.Time `json:"endedAt,omitzero"`
	WaitedSeconds float64   `json:"waitedSeconds"`
}

// A Record is what is kept of a session or a waiter. It holds nothing that has yet to be masked.
type Record struct {
	Summary
	// Message is the sentence that came with the ending or the refusal.
	Message string `json:"message,omitzero"`
	// EndedBy is "client", "browser", "node", or "tenant:" and the name of one that sent a DELETE.
	EndedBy string `json:"endedBy,omitzero"`

	Mode      string `json:"mode,omitzero"`
	Profile   string `json:"profile,omitzero"`
	Via       string `json:"via,omitzero"`
	Browser   string `json:"browser,omitzero"`
	UserAgent string `json:"userAgent,omitzero"` // the client library's
	// Recording is the record option that was in force.
	Recording string `json:"recording,omitzero"`

	// These two are nil unless they have been measured.
	PeakMemoryBytes *int64   `json:"peakMemoryBytes,omitzero"`
	CPUSeconds      *float64 `json:"cpuSeconds,omitzero"`

	Timeline []tap.Note `json:"timeline"`
	Files    []File     `json:"files"`
	// Gaps say, a sentence each, what was dropped or could not be had.
	Gaps []string `json:"gaps"`
}

// A File is one of a record's: console.json, network.har, or a video such as page-1.webm.
type File struct {
	Name  string `json:"name"`
	Type  string `json:"type"` // the media type
	Bytes int    `json:"bytes"`
	// Of a video: its page, and the moment of its first frame.
	Page      int       `json:"page,omitzero"`
	StartedAt time.Time `json:"startedAt,omitzero"`

	// Content is set only on the way to the archive.
	Content []byte `json:"-"`
}
