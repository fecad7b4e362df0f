package capture

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/search"
	"github.com/browserpool/browserpool/internal/fault"
)

// maxSearchWords bounds the work on each text. A word may be a whole address.
const maxSearchWords = 32

// listParameters describes those of a route that lists things, newest first.
func listParameters(searched string, states []string, remark string) map[string]string {
	return map[string]string{
		"search": "Words that must each be in " + searched + ", in any case.",
		"state":  "One of " + strings.Join(states, ", ") + ". " + remark,
		"count":  "true adds counts of the whole list.",
		"limit":  "How many to list: 100 by default, 1000 at most.",
		"after":  "The value of next in the last answer, to go on from there.",
	}
}

// readFilter reads the parameters search and state.
func readFilter(r *http.Request, states []string) (search.Query, error) {
	given := r.URL.Query()
	text := given.Get("search")
	q := search.Query{Words: search.Split(text), State: given.Get("state")}
	switch {
	case len(given["search"]) > 1 || len(q.Words) > maxSearchWords || len(text) > maxStoredURL:
		return q, fault.BadOption.Errorf(`parameter "search" must be one text, of up to %d words and %d KiB`, maxSearchWords, maxStoredURL>>10)
	case len(given["state"]) > 1 || q.State != "" && !slices.Contains(states, q.State):
		return q, fault.BadOption.Errorf(`parameter "state" must be one of %s`, strings.Join(states, ", "))
	}
	return q, nil
}

// readListQuery reads what [listParameters] describes.
func readListQuery(r *http.Request, states []string) (q search.Query, err error) {
	if q, err = readFilter(r, states); err != nil {
		return q, err
	}
	if q.Count, err = strconv.ParseBool(cmp.Or(r.URL.Query().Get("count"), "false")); err != nil {
		return q, fault.BadOption.Errorf(`parameter "count" must be true or false`)
	}
	q.After = r.URL.Query().Get("after")
	q.Limit, err = number(r, "limit", defaultListed, 1, maxListed)
	return q, err
}
