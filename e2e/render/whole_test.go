package render

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"testing"

	"golang.org/x/image/font/gofont/gomono"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// What a render gives is the whole page, or it says what is missing. Each Chrome has one node for all of these.
func TestWholePage(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		f := fixture{T: t, node: harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0", "--capture-egress=127.0.0.1")}
		f.run("FullPageIsOneSheet", testFullPageIsOneSheet)
		f.run("PrintingLoadsWhatItNeeds", testPrintingLoadsWhatItNeeds)
		f.run("TemplatesPrintWhatTheyReferTo", testTemplatesPrintWhatTheyReferTo)
		f.run("FailedResources", testFailedResources)
		f.run("JobsAndMCPTellOfGaps", testJobsAndMCPTellOfGaps)
		f.run("Form", testForm)
		f.run("CommandBringsThePagesFiles", testCommandBringsThePagesFiles)
		f.run("InterceptorsTakeBase64", testInterceptorsTakeBase64)
		f.run("URLBeatsHTML", testURLBeatsHTML)
	})
}

// A PDF that uses font has fontName in it.
var font = string(gomono.TTF)

const fontName = "+GoMono"

// picture returns a PNG that its width tells from others.
func picture(width int) string {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, image.NewGray(image.Rect(0, 0, width, 7)))
	return encoded.String()
}

// pictured is in a PDF that shows that picture.
func pictured(width int) string { return fmt.Sprintf("/Width %d\n/Height 7\n", width) }

// file serves content of a type, and returns its URL.
func (f fixture) file(path, media, content string) string {
	f.site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", media)
		fmt.Fprint(w, content)
	})
	return f.site.URL + path
}
