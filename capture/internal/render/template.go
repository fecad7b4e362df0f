package render

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"net/url"

	"github.com/chromedp/cdproto/network"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/webfile"
)

// Chrome 156 draws a header or footer at once, in a page that can load nothing. A link there fails the printing.
// An img may be a data URL; a font or a background must also be in the renderer's cache already.

// docs/render.md states these. They are for each template.
const (
	maxInlinedFiles = 100
	maxInlinedBytes = 8 << 20
	// noImage stands for a file that did not load.
	noImage = "data:,"
)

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

// checkTemplates refuses what no inlining makes print, and reports whether they have anything that it does.
func (o *PDFOptions) checkTemplates() (refers bool, err error) {
	for _, t := range o.templates() {
		webfile.HTML(*t.markup, new(url.URL), func(r webfile.Reference) string {
			if r.Kind == webfile.Image || r.Kind == webfile.Font || r.Kind == webfile.Stylesheet {
				refers = true
			} else if err == nil {
				err = fault.BadRequest.Errorf("field %q: Chrome loads no file for <%s> in a header or footer; take it out, or show the file with <img>", t.field, cmp.Or(r.Element, "script"))
			}
			return ""
		})
	}
	return refers, err
}

// inlineTemplates puts what the templates refer to into them. What does not load is left out, as a failed resource.
func (o *PDFOptions) inlineTemplates(ctx context.Context, tab *Tab) error {
	base := webfile.Resolve(new(url.URL), tab.Response().URL)
	for _, t := range o.templates() {
		in := &inliner{ctx: ctx, tab: tab, field: t.field, files: map[string]*fetched{}, open: map[string]bool{}}
		*t.markup = webfile.HTML(*t.markup, base, in.visit)
		if in.err == nil && len(in.fonts)+len(in.images) > 0 {
			in.err = tab.Run(ctx, cacheScript, nil, in.fonts, in.images)
		}
		if in.err != nil {
			return in.err
		}
	}
	return nil
}

// An inliner lasts for one template.
type inliner struct {
	ctx   context.Context
	tab   *Tab
	field string

	files         map[string]*fetched // by URL; nil if it did not load
	open          map[string]bool     // the sheets that are being read, which may import each other
	bytes         int
	fonts, images []string // data URLs
	err           error
}

func (in *inliner) visit(r webfile.Reference) string {
	address := r.Text
	if r.URL.Scheme != "data" || r.Kind == webfile.Stylesheet {
		file := in.load(r)
		switch {
		case r.Kind == webfile.Stylesheet && (file == nil || in.open[file.URL]):
			return ""
		case r.Kind == webfile.Stylesheet:
			in.open[file.URL] = true
			defer delete(in.open, file.URL)
			return webfile.CSS(webfile.Text(file.Data), webfile.Resolve(r.URL, file.URL), in.visit)
		case file == nil:
			return noImage
		}
		address = "data:" + file.Type + ";base64," + base64.StdEncoding.EncodeToString(file.Data)
	}
	if r.Kind == webfile.Font {
		in.fonts = append(in.fonts, address)
	} else {
		in.images = append(in.images, address)
	}
	return address
}

// load returns nil for a file that is to be done without.
func (in *inliner) load(r webfile.Reference) *fetched {
	if in.err != nil || in.tab.load.rejects(network.ResourceType(r.Kind)) {
		return nil
	}
	r.URL.User = nil // which fetch refuses; Chrome remembers the page's own login
	address := r.URL.String()
	if engine.Origin(address).Host == "" && r.URL.Scheme != "data" {
		in.tab.resources.fail(FailedResource{r.Text, string(r.Kind), "not an absolute web address; make it one, or send the file with the page"})
		return nil
	}
	file, known := in.files[address]
	if !known {
		if file, in.err = in.tab.fetch(in.ctx, address, maxInlinedBytes-in.bytes); in.err != nil {
			return nil
		}
		if file.Failure != "" {
			in.tab.resources.fail(FailedResource{address, string(r.Kind), file.Failure})
			file = nil
		}
		in.files[address] = file
	}
	if file != nil {
		in.bytes += file.Size
	}
	if in.bytes > maxInlinedBytes || len(in.files) > maxInlinedFiles {
		in.err = fault.TooLarge.Errorf("field %q refers to over %d files or %d MiB; give it a style sheet of its own, and smaller images", in.field, maxInlinedFiles, maxInlinedBytes>>20)
		return nil
	}
	return file
}
