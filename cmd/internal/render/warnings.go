package render

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

func warn(text string) { fmt.Fprintln(os.Stderr, operator.PlainLine(text)) }

// warnOfGaps tells what an answer's headers say is wrong with it.
func warnOfGaps(header http.Header) {
	if status, _ := strconv.Atoi(header.Get("X-Response-Code")); status >= http.StatusBadRequest {
		warn(fmt.Sprint("the site answered ", status, " ", header.Get("X-Response-Status")))
	}
	if header.Get("X-Render-Incomplete") != "" {
		warn("a wait failed, so the page may be incomplete")
	}
	count, _ := strconv.Atoi(header.Get("X-Failed-Resources"))
	if count == 0 {
		return
	}
	warn(fmt.Sprintf("%d of the page's resources did not load", count))
	var list []struct{ URL, Kind, Reason string }
	_ = json.Unmarshal([]byte(header.Get("X-Failed-Resources-List")), &list) // --body may have asked for none
	for _, resource := range list {
		address, _, _ := strings.Cut(resource.URL, "?") // a query may hold a secret
		warn(fmt.Sprintf("  %s %s: %s", resource.Kind, address, resource.Reason))
	}
}
