package devtools

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// takeWishes adds the stand-in's wishes to its request, and has the handshake's answer say which have no effect.
func (d *Door) takeWishes(w http.ResponseWriter, r *http.Request, request *session.Request) error {
	for _, escaped := range r.Header.Values(socket.WishHeader) {
		wish, err := url.QueryUnescape(escaped)
		if err != nil {
			return fault.BadOption.Errorf("the header %s is malformed; escape it as a value in a query", socket.WishHeader)
		}
		request.Wishes = append(request.Wishes, wish)
	}
	if len(request.Wishes) == 0 {
		return nil
	}
	if terms, err := d.Sessions.TermsFor(*request); err == nil { // a refusal is left to Open, which records it
		w.Header().Set(socket.IgnoredHeader, cmp.Or(terms.Ignored, socket.NoneIgnored))
	}
	return nil
}
