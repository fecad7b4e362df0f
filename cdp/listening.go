package cdp

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/tap"
)

// listeningSteps are the part of a session's setup that its tap asks for.
func (c SessionConfig) listeningSteps() (steps []setupStep) {
	if c.Tap != nil {
		for _, command := range c.Tap.Setup {
			steps = append(steps, setupStep{command.Method, jsontext.Value(command.Params)})
		}
	}
	return steps
}

// overhear gives the tap an event of a target's keeper.
func (ts *targetSession) overhear(e envelope) {
	s := ts.target.owner()
	if s == nil || s.config.Tap == nil || s.config.Tap.Hear == nil || ts != ts.target.keeper {
		return
	}
	s.config.Tap.Hear(tap.Message{Page: s.pageNumber(ts.page()), Target: string(ts.target.info.TargetID), Method: string(e.method), JSON: bytes.Clone(e.message)})
}
