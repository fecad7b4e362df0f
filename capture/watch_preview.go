package capture

import (
	"context"
	"errors"
	"net/http"

	"github.com/browserpool/browserpool/capture/internal/render"
	"github.com/browserpool/browserpool/capture/internal/watches"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

type watchPreview struct {
	URL    string       `json:"url"`
	Status int          `json:"status,omitzero" doc:"The site's HTTP status."`
	Error  *proxy.Error `json:"error,omitempty" doc:"Why a run would fail."`
	Text   string       `json:"text" doc:"What a run would compare."`
	watches.Notes
	Picture *render.Picture `json:"picture,omitempty" doc:"Absent if there was no page to draw."`
}

// previewWatch answers 200 once it has had a page, since a failure is then what it has to show.
func (j *Jobs) previewWatch(w http.ResponseWriter, r *http.Request, tenant string) error {
	d, err := readDefinition(w, r)
	if err != nil {
		return err
	}
	egress := j.service.egress(r, tenant)
	if d, err = j.watches.Draft(tenant, egress, d); err != nil {
		return err
	}
	options, err := j.options(tenant, watchQuery(d), egress)
	if err != nil {
		return err
	}
	preview, admitted := watchPreview{URL: d.URLs[0]}, false
	preview.Status, err = j.visitWatched(r.Context(), options, d, preview.URL,
		func(ctx context.Context, tab *render.Tab, look watches.Look, _ render.Request) (err error) {
			if preview.Text, preview.Notes, err = d.Read(look); err == nil {
				preview.Picture, _ = tab.Picture(ctx, true) // the text is worth having without it
			}
			return err
		},
		func(ctx context.Context, tab *render.Tab) {
			admitted, preview.Text, preview.Picture = true, "", tab.Wreck(ctx, true)
		})
	if failure, known := errors.AsType[*fault.Error](err); known && admitted {
		preview.Error, err = failure, nil
	}
	return reply(w, http.StatusOK, preview, err)
}
