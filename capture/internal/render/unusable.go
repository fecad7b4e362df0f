package render

import (
	"context"
	_ "embed"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// A resource can arrive whole and be of no use. Chrome logs some of those; the rest show in the document or in their bodies.

// docs/render.md states these.
const (
	maxSuspects        = 100
	maxInspectedFrames = 100
	// framePatience is how long the frames within the page have to say what they lack.
	framePatience = 2 * time.Second
)

// Reasons.
const (
	notAFont = "not a font"
	aWebPage = "the answer is a web page"
)

//go:embed scripts/broken.mjs
var brokenScript string

// Chrome 156 tells of these in no other way than by the words of its log.
var (
	garbledFont = regexp.MustCompile(`^Failed to decode downloaded font: (\S+)`)
	wrongDigest = regexp.MustCompile(`^Failed to find a valid digest in the 'integrity' attribute for resource '(\S+)'`)
)

// unusable reports whether an entry of Chrome's log is about a resource that it has thrown away. The kind may be empty.
func unusable(entry *log.Entry) (FailedResource, bool) {
	if found := garbledFont.FindStringSubmatch(entry.Text); found != nil {
		return FailedResource{found[1], "font", notAFont}, true
	}
	if found := wrongDigest.FindStringSubmatch(entry.Text); found != nil {
		return FailedResource{found[1], "", "blocked: integrity"}, true
	}
	return FailedResource{entry.URL, "script", "not of a module's type"}, strings.HasPrefix(entry.Text, "Failed to load module script")
}

// A suspect is a resource that came with the type of something else. Chrome may have used it all the same.
type suspect struct {
	URL  string `json:"url"`
	Kind string `json:"kind"`

	request network.RequestID
	frame   cdp.FrameID
}

// mistyped takes a Content-Type header.
func mistyped(kind network.ResourceType, media string) bool {
	media = strings.ToLower(media)
	switch kind {
	case network.ResourceTypeImage:
		return textType.MatchString(media) && !strings.HasPrefix(media, "image/")
	case network.ResourceTypeStylesheet:
		return media != "" && !strings.HasPrefix(media, "text/css")
	default:
		return strings.HasPrefix(media, "text/html")
	}
}

var webPage = regexp.MustCompile(`(?is)^[\s\x{feff}]*(<!--.*?-->\s*)*<(!doctype|\?xml|[a-z])`)

// inspect returns what the page's documents lack, as broken.mjs does.
func (t *Tab) inspect(ctx context.Context) ([]FailedResource, error) {
	frames := t.Frames()
	frames = frames[:min(len(frames), 1+maxInspectedFrames)]
	found := make([][]FailedResource, len(frames))
	patient, cancel := context.WithTimeout(ctx, framePatience)
	defer cancel()
	var others sync.WaitGroup
	for i, frame := range frames[1:] {
		others.Go(func() {
			t.browser.Contain(func() { found[1+i], _ = t.inspectFrame(patient, frame) }) // it may be busy, or gone
		})
	}
	var err error
	found[0], err = t.inspectFrame(ctx, frames[0])
	others.Wait()
	if fault.PageError.Is(err) { // what was captured is still good if the page has moved on since
		err = nil
	}
	return slices.Concat(found...), err
}

func (t *Tab) inspectFrame(ctx context.Context, frame engine.Frame) ([]FailedResource, error) {
	var pages, broken []FailedResource
	var doubtful []suspect // whether these matter depends on the document
	for _, s := range t.resources.suspectsOf(frame.ID()) {
		got, err := cdpclient.Call(ctx, frame, network.GetResponseBody, network.GetResponseBodyParams{RequestID: s.request})
		switch {
		case s.Kind == "image":
			// Chrome drops the body of one that it can't decode.
			if err != nil || strings.HasPrefix(http.DetectContentType(got.Body), "text/") {
				doubtful = append(doubtful, s)
			}
		case webPage.Match(got.Body):
			pages = append(pages, FailedResource{s.URL, s.Kind, aWebPage})
		case s.Kind == "stylesheet":
			doubtful = append(doubtful, s)
		}
	}
	rejected := t.load.RejectTypes
	if !t.load.scripted() {
		rejected = append(slices.Clip(rejected), "script")
	}
	err := frame.Run(ctx, brokenScript, &broken, maxFollowed, maxKeyBytes, rejected, doubtful)
	return append(pages, broken...), err
}
