package capture

import (
	"encoding/json"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/render"
)

// fitAnyNode leaves among a valid render's Fields only what a node of any release must heed, in a form that it takes.
func (r *jobRequest) fitAnyNode(hasURL bool) {
	if r.Fields = r.Fields.unquoted(r.Format); hasURL {
		delete(r.Fields, "html")
	}
	var mode string
	if json.Unmarshal(r.Fields["failedResources"], &mode) == nil && mode != render.FailIfFailed {
		r.FailedResources = mode
		delete(r.Fields, "failedResources")
	}
}

// unquoted returns a render's fields as they are stored: with no quoted numbers or booleans, which a node of an
// earlier release would refuse when it took the work up.
func (f fields) unquoted(format string) fields {
	var request any = render.Content{}
	switch format {
	case "", "screenshot": // a watch's default
		request = render.Screenshot{}
	case "pdf":
		request = render.PDF{}
	case "scrape":
		request = render.Scrape{}
	}
	var plain fields
	if f == nil || json.Unmarshal(api.Unquote(f.encode(), request), &plain) != nil {
		return f
	}
	return plain
}
