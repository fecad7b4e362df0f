package devtools

import (
	"context"
	"net/http"
	"slices"

	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Hold keeps a CDP client's handshake waiting, for as long as its library can bear. The caller must Close the client.
func (d *Door) Hold(w http.ResponseWriter, r *http.Request, request session.Request) *held.Client {
	options := d.holdingOf(request)
	if mayBeChromedp(r) { // which gives up on a handshake after 10 s
		options.AcceptAfter = d.earlyAccept
	}
	return held.Hold(d.Node, w, r, options)
}

// A Page is one that a session has open.
type Page struct{ ID, Title, URL string }

// Pages lists those of a running session on any node, the oldest first.
func (d *Door) Pages(ctx context.Context, key session.Key) (pages []Page, err error) {
	targets, err := d.targets.Ask(ctx, key, nil)
	for _, t := range slices.Backward(targets) {
		if t.Type == "page" {
			pages = append(pages, Page{t.ID, t.Title, t.URL})
		}
	}
	return pages, err
}
