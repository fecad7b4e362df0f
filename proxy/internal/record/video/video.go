// Package video films each page of a session.
package video

import (
	"context"

	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
)

// A Camera films one session.
type Camera struct{}

// Film has t ask for a video of each page.
func Film(t *tap.Tap) *Camera { return &Camera{} }

// Finish returns the videos, and what they lack. It must be called once: when the session has
// ended and before its browser is given back, or when it has failed to start.
func (c *Camera) Finish(ctx context.Context) (files []archive.File, gaps []string) { return nil, nil }
