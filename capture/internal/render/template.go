package render

import (
	"context"
	_ "embed"
	"encoding/base64"
	"net/url"
	"slices"

	"github.com/chromedp/cdproto/network"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/webfile"
)

// Chrome 156 draws a header or footer at once, in a page that can load nothing. A link there fails the printing.
// An img may be a data URL; a font or a background must also be in the renderer's cache already.

const noImage = "data:,"

//go:embed scripts/cache.mjs
var cacheScript string

// A template is a header or a footer.
type template struct {
	field  string
	markup *string
}

// templates returns those that are printed.
func (o *PDFOptions) templates() []template {
	if !o.DisplayHeaderFooter {
		return nil
	}
	return []template{{"options.headerTemplate", &o.HeaderTemplate}, {"options.footerTemplate", &o.FooterTemplate}}
}

// fetches reports whether the templates have anything to fetch.
func (o *PDFOptions) fetches() (fetches bool) {
	for _, t := range o.templates() {
		webfile.HTML(*t.markup, new(url.URL), func(r webfile.Reference) string {
			fetches = fetches || printable(r) && !embedded(r)
			return ""
		})
	}
	return fetches
}

// idle reports whether a reference would load nothing that shows, even in an ordinary page that ran no scripts.
func idle(r webfile.Reference) bool {
	return r.Element == webfile.Preload || r.Kind == webfile.Script && r.Element == ""
}

func printable(r webfile.Reference) bool {
	return !idle(r) && (r.Kind == webfile.Image || r.Kind == webfile.Font || r.Kind == webfile.Stylesheet)
}

func embedded(r webfile.Reference) bool {
	return r.URL.Scheme == "data" && r.Kind != webfile.Stylesheet
}

// optional reports whether a reference is from a CSS rule, which may apply to nothing.
func optional(r webfile.Reference) bool { return r.Element == "" && r.Kind != webfile.Stylesheet }

// absent returns what stands for a file that is done without.
func absent(r webfile.Reference) string {
	if r.Kind == webfile.Font {
		return ""
	}
	return noImage
}

// An inliner puts what the templates refer to into them.
type inliner struct {
	tab       *Tab
	templates []template
	base      *url.URL
	fetcher   *fetcher
}

// inlineTemplates leaves out what the templates need and cannot have, as a failed resource.
func (o *PDFOptions) inlineTemplates(ctx context.Context, tab *Tab) error {
	in := &inliner{tab, o.templates(), webfile.Resolve(new(url.URL), tab.Response().URL), newFetcher(ctx, tab)}
	defer in.fetcher.close()
	for _, t := range in.templates {
		webfile.HTML(*t.markup, in.base, func(r webfile.Reference) string {
			if in.wants(r) && !optional(r) {
				in.fetcher.start(t.field, r)
			}
			return ""
		})
	}
	if err := in.rehearse(ctx); err != nil {
		return err
	}
	var fonts, images, imageNames []string
	markups, err := in.rewrite(func(_ string, r webfile.Reference) string {
		address, name := r.Text, r.Text
		if !embedded(r) {
			file := in.take(r)
			if file == nil {
				return absent(r)
			}
			address, name = "data:"+file.Type+";base64,"+base64.StdEncoding.EncodeToString(file.Data), addressOf(r)
		}
		if r.Kind == webfile.Font {
			fonts = append(fonts, address)
		} else {
			images, imageNames = append(images, address), append(imageNames, name)
		}
		return address
	})
	for i, markup := range markups {
		*in.templates[i].markup = markup
	}
	if err != nil || len(fonts)+len(images) == 0 {
		return err
	}
	var garbled []bool
	err = tab.RunUnbound(ctx, cacheScript, &garbled, fonts, images)
	for i, name := range imageNames[:min(len(imageNames), len(garbled))] {
		if garbled[i] && name != noImage {
			tab.resources.fail(FailedResource{name, string(webfile.Image), "not an image"})
		}
	}
	return err
}

func (in *inliner) wants(r webfile.Reference) bool {
	return printable(r) && !embedded(r) && !in.tab.load.rejects(network.ResourceType(r.Kind))
}

// take waits for a file. It returns nil for one that nothing has asked for, or that has failed.
func (in *inliner) take(r webfile.Reference) *fetched {
	file := in.fetcher.await(r)
	if file != nil && file.Failure != "" {
		in.tab.resources.fail(FailedResource{addressOf(r), string(r.Kind), file.Failure})
		return nil
	}
	return file
}

// rewrite returns the templates with their style sheets in them, and with what place returns for each image and font.
func (in *inliner) rewrite(place func(field string, r webfile.Reference) string) (markups []string, err error) {
	for _, t := range in.templates {
		var open []string // the sheets that are being read, which may import each other
		var visit webfile.Visitor
		room := maxInlinedBytes // a file takes it each time that it is named
		visit = func(r webfile.Reference) string {
			switch {
			case room < 0, idle(r):
				return ""
			case !printable(r):
				if !in.tab.load.rejects(network.ResourceType(r.Kind)) {
					in.tab.resources.fail(FailedResource{addressOf(r), string(r.Kind), "Chrome loads no file for <" + r.Element + "> in a header or footer"})
				}
				return ""
			case r.Kind != webfile.Stylesheet:
				address := place(t.field, r)
				if !embedded(r) && len(address) > len(noImage) {
					room -= base64.StdEncoding.DecodedLen(len(address))
				}
				return address
			case !in.wants(r):
				return ""
			}
			in.fetcher.start(t.field, r)
			file := in.take(r)
			if file == nil || slices.Contains(open, file.URL) {
				return ""
			}
			room -= len(file.Data)
			open = append(open, file.URL)
			defer func() { open = open[:len(open)-1] }()
			return webfile.CSS(webfile.Text(file.Data), webfile.Resolve(r.URL, file.URL), visit)
		}
		if markups = append(markups, webfile.HTML(*t.markup, in.base, visit)); room < 0 {
			return nil, errTemplateTooLarge(t.field)
		}
	}
	return markups, in.fetcher.failure()
}

func errTemplateTooLarge(field string) error {
	return fault.TooLarge.Errorf("field %q needs over %d files or %d MiB; give it a style sheet of its own, and smaller images", field, maxInlinedFiles, maxInlinedBytes>>20)
}
