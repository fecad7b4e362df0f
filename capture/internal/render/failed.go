package render

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/fault"
)

// The values of a request's failedResources, besides the default.
const (
	ListFailed   = "list"
	FailIfFailed = "fail"
)

// docs/render.md states these.
const (
	maxListed      = 20
	maxListedRunes = 300
	maxNamed       = 3
)

// A FailedResource is something that a page asked for and did not get.
type FailedResource struct {
	URL    string `json:"url" doc:"Without any login, and cut to 300 characters."`
	Kind   string `json:"kind" doc:"Such as image, font, stylesheet, script, fetch or document."`
	Reason string `json:"reason" doc:"For people: a status, a network error, or what blocked it."`
}

// String leaves out the query, which may hold a secret.
func (f FailedResource) String() string {
	address, _, _ := strings.Cut(f.URL, "?")
	return fmt.Sprintf("%s %s (%s)", f.Kind, address, f.Reason)
}

// Failed tells of a page's failed resources.
type Failed struct {
	Count int
	List  []FailedResource // the first of them; nil unless the request asked
}

// String names the first few.
func (f Failed) String() string {
	var names []string
	for _, resource := range f.List[:min(len(f.List), maxNamed)] {
		names = append(names, resource.String())
	}
	if more := f.Count - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%d of the page's resources did not load: %s", f.Count, strings.Join(names, "; "))
}

// proxyFailures are what Chrome makes of a site that the forward proxy could not reach.
var proxyFailures = []string{"net::ERR_TUNNEL_CONNECTION_FAILED", "net::ERR_EMPTY_RESPONSE", statusReason(http.StatusBadGateway)}

var login = regexp.MustCompile(`^([^/]*//)[^/?#]*@`)

// failed returns what the page lacks as it stands, or fails if its request would rather have that.
func (t *Tab) failed(ctx context.Context) (Failed, error) {
	broken, err := t.inspect(ctx)
	if err != nil {
		return Failed{}, err
	}
	for _, part := range t.missing {
		broken = append(broken, FailedResource{part.URL, "document", part.Reason})
	}
	failures := t.resources.failures(broken)
	failed := Failed{Count: len(failures)}
	mode := t.load.FailedResources
	if mode != ListFailed && mode != FailIfFailed {
		return failed, nil
	}
	failed.List = []FailedResource{}
	for _, f := range failures[:min(len(failures), maxListed)] {
		cause, refused, err := t.ConnectionFailure(ctx, f.via)
		if err != nil {
			return failed, err
		}
		// The proxy knows of the host's latest connection, which may have been for another URL.
		if refused {
			f.Reason = cause
		} else if cause != "" && slices.Contains(proxyFailures, f.Reason) {
			f.Reason += ": " + cause
		}
		f.URL = fmt.Sprintf("%.*s", maxListedRunes, login.ReplaceAllString(f.URL, "$1"))
		f.Reason = fmt.Sprintf("%.*s", maxListedRunes, f.Reason)
		failed.List = append(failed.List, f.FailedResource)
	}
	if mode == FailIfFailed && failed.Count > 0 {
		return failed, fault.ResourceFailed.Errorf(`%v; mend them, name them in rejectRequestPattern, or set failedResources to "list"`, failed)
	}
	return failed, nil
}
