// Package querystring reads a URL's query as clients write it. Only & parts its parameters, as in a browser. A semicolon,
// which nearly every user agent has and few clients escape, is part of a value; net/url would drop that parameter.
package querystring

import (
	"net/url"
	"strings"

	"github.com/browserpool/browserpool/internal/fault"
)

// ErrMalformed refuses a query without quoting it, since it may hold an access token.
var ErrMalformed = fault.BadOption.Errorf("the query string is malformed; join options with & and percent-encode their values")

// Standard returns the same query in the form that net/url reads.
func Standard(raw string) string { return strings.ReplaceAll(raw, ";", "%3B") }

// Parse is [url.ParseQuery]. With [ErrMalformed] it returns the parameters that it could read.
func Parse(raw string) (url.Values, error) {
	query, err := url.ParseQuery(Standard(raw))
	if err != nil {
		return query, ErrMalformed
	}
	return query, nil
}
