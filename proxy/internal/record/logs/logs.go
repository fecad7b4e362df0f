// Package logs keeps a session's console, page errors and requests.
package logs

import (
	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
)

// Logs are one session's.
type Logs struct{}

// Listen has t ask for what the logs need.
func Listen(t *tap.Tap) *Logs { return &Logs{} }

// Finish returns the files, and what they lack. It must be called once, when the session has ended or failed to start.
func (l *Logs) Finish() (files []archive.File, gaps []string) { return nil, nil }
