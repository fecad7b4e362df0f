package capture

import (
	"encoding/json"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/render"
)

// unquoted returns a render's fields as they are stored: with no quoted numbers or booleans, which a node of an
// earlier release would refuse when it took the work up.
func (f fields) unquoted(format string) fields {
	var request any = render.Content{}
	switch format {
	case formatScript:
		return f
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
