package capture

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/render"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/proxy"
)

const (
	// writeTimeout is how long a caller has to take each part of an answer.
	writeTimeout   = time.Minute
	maxHeaderBytes = 1000
	// maxListBytes keeps an answer's headers within the 4 KiB that nginx gives them by default.
	maxListBytes = 2400
)

const recordHeaderDoc = "The address of the session's record, also after a failure."

var resultHeaders = map[string]string{
	socket.RecordHeader:       recordHeaderDoc,
	"X-Response-Code":         "The site's status for the page, after any redirects.",
	"X-Response-Status":       "That status in words.",
	"X-Response-URL":          "The page's URL, after any redirects.",
	"X-Response-IP":           "The address that served it, unless that was through a proxy.",
	"X-Response-Port":         "That address's port.",
	"X-Render-Incomplete":     "true if a wait failed or the page was cut short, and bestAttempt went on.",
	"X-Failed-Resources":      "How many of the page's images, fonts, sheets, scripts, frames and calls for data did not load.",
	"X-Failed-Resources-List": "With failedResources set to list: the first of those, as a JSON array of objects with url, kind and reason.",
	"Server-Timing":           "Milliseconds to each of first-byte, dom-content-loaded, load, first-paint and first-contentful-paint that the page had reached.",
}

var formParts = map[string]string{
	"body":  "The fields, as JSON.",
	"page":  "The page's HTML. Without this part it is the file index.html, or else the only HTML file.",
	"files": "What the page refers to, each with its relative path as its filename. A part's name that has a dot or a slash is taken for the path instead.",
}

func (s *Service) addRenders() {
	for kind, route := range map[string]api.Route{
		"content": {
			Summary: "A page's HTML, text or Markdown, after its scripts have run",
			Body:    render.Content{}, ReplyTypes: []string{"text/html", "text/plain", "text/markdown"},
		},
		"screenshot": {
			Summary: "An image of a page, or of a part of it",
			Body:    render.Screenshot{}, ReplyTypes: []string{"image/png", "image/jpeg", "image/webp", "text/plain"},
		},
		"pdf":    {Summary: "A page as it would be printed", Body: render.PDF{}, ReplyTypes: []string{"application/pdf"}},
		"scrape": {Summary: "The elements that match selectors", Body: render.Scrape{}, Reply: render.Scraped{}},
	} {
		route.Pattern, route.Prefixes = "POST /"+kind, []string{"/chromium", "/chrome"}
		route.Options, route.Headers, route.Form = true, resultHeaders, formParts
		s.routes.Add(route, s.serveRender(kind))
	}
}

func (s *Service) serveRender(kind string) proxy.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		options, err := s.options(r, tenant)
		if err != nil {
			return err
		}
		request, err := readRender(w, r, kind)
		if err != nil {
			return err
		}
		begun, naming := false, s.engineThat(func(session *proxy.Session) { nameRecord(w, session.RecordURL()) })
		err = render.Run(r.Context(), naming, options, request, func(result *render.Result) io.Writer {
			begun = true
			describe(w.Header(), result)
			return promptWriter{w}
		})
		if err != nil && begun {
			if r.Context().Err() == nil {
				s.log.Warn("a render's answer was cut short", "route", r.Pattern, "tenant", tenant, "error", err)
			}
			panic(http.ErrAbortHandler) // or the caller would take the part for the whole
		}
		return err
	}
}

// engineThat returns an engine that calls opened with each session, at the end of its wait.
func (s *Service) engineThat(opened func(*proxy.Session)) *engine.Engine {
	telling := *s.engine
	telling.Open = func(ctx context.Context, options proxy.Options) (*proxy.Session, error) {
		session, err := s.engine.Open(ctx, options)
		if err == nil {
			opened(session)
		}
		return session, err
	}
	return &telling
}

func nameRecord(w http.ResponseWriter, address string) {
	if address != "" {
		w.Header().Set(socket.RecordHeader, address)
	}
}

func readRender(w http.ResponseWriter, r *http.Request, kind string) (render.Request, error) {
	if api.IsForm(r) {
		parts, err := api.ReadForm(w, r)
		if err != nil {
			return nil, err
		}
		return render.ParseForm(kind, parts)
	}
	body, err := api.ReadBody(w, r)
	if err != nil {
		return nil, err
	}
	return render.Parse(kind, body)
}

func describe(header http.Header, result *render.Result) {
	header.Set("Content-Type", result.ContentType)
	header.Set("Cache-Control", "no-store")
	// A browser that shows the answer must not run a stranger's page as one of ours.
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	if result.Length > 0 {
		header.Set("Content-Length", strconv.Itoa(result.Length))
	}
	if response := result.Response; response.Status != 0 {
		header.Set("X-Response-Code", strconv.Itoa(response.Status))
		header.Set("X-Response-Status", response.StatusText[:min(len(response.StatusText), maxHeaderBytes)])
		header.Set("X-Response-URL", response.URL[:min(len(response.URL), maxHeaderBytes)])
		if response.IP != "" {
			header.Set("X-Response-IP", response.IP)
			header.Set("X-Response-Port", strconv.Itoa(response.Port))
		}
	}
	describeGaps(header, gapsOf(result))
	var timings []string
	for _, timing := range result.Timings {
		timings = append(timings, fmt.Sprintf("%s;dur=%.1f", timing.Name, timing.After.Seconds()*1000))
	}
	if len(timings) > 0 {
		header.Set("Server-Timing", strings.Join(timings, ", "))
	}
}

func gapsOf(result *render.Result) jobs.Gaps {
	gaps := jobs.Gaps{Incomplete: result.Incomplete, FailedResources: &result.Failed.Count}
	if result.Failed.List != nil {
		gaps.FailedResourceList = make([]jobs.Resource, len(result.Failed.List))
	}
	for i, resource := range result.Failed.List {
		gaps.FailedResourceList[i] = jobs.Resource(resource)
	}
	return gaps
}

func describeGaps(header http.Header, gaps jobs.Gaps) {
	if gaps.Incomplete {
		header.Set("X-Render-Incomplete", "true")
	}
	if gaps.FailedResources != nil {
		header.Set("X-Failed-Resources", strconv.Itoa(*gaps.FailedResources))
	}
	for list := gaps.FailedResourceList; list != nil; list = list[:len(list)-1] {
		if text := asciiJSON(list); len(text) <= maxListBytes {
			header.Set("X-Failed-Resources-List", text)
			return
		}
	}
}

// asciiJSON is for a header, which clients read in different encodings.
func asciiJSON(list []jobs.Resource) string {
	encoded, _ := json.Marshal(list) // strings always encode
	var text strings.Builder
	for _, unit := range utf16.Encode(bytes.Runes(encoded)) {
		if unit < unicode.MaxASCII {
			text.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// A promptWriter sends each write at once, so that a caller doesn't wait for the session's disposal.
type promptWriter struct{ w http.ResponseWriter }

func (p promptWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(p.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	n, err := p.w.Write(data)
	if err != nil {
		return n, err
	}
	return n, control.Flush()
}
