package render

import (
	"cmp"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"golang.org/x/text/unicode/norm"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/webfile"
)

const (
	indexPath = "/index.html"

	partBody = "body"
	partPage = "page"
)

// files are those of a form: a page, and what it refers to.
type files struct {
	page   string              // its path
	parts  map[string]api.Part // by path, which begins with a slash
	folded map[string]api.Part // by path in lower case, for pages that were written where case doesn't matter
}

// ParseForm is [Parse] for a form: the JSON is in one part, and the page and its files in the others.
func ParseForm(kind string, parts []api.Part) (Request, error) {
	body, given := []byte("{}"), false
	f := &files{parts: map[string]api.Part{}, folded: map[string]api.Part{}}
	for _, part := range parts {
		switch {
		case part.Name == partBody && given, part.Name == partPage && f.page != "":
			return nil, fault.BadRequest.Errorf("the form has two parts named %q; send one", part.Name)
		case part.Name == partBody:
			body, given = []byte(webfile.Text(part.Data)), true
		default:
			if err := f.add(part); err != nil {
				return nil, err
			}
		}
	}
	request, err := decode(kind, body)
	if err != nil {
		return nil, err
	}
	if l := request.load(); len(f.parts) > 0 {
		if err := f.choosePage(l); err != nil {
			return nil, err
		}
		l.files = f
	}
	return request, request.Validate()
}

// cleanPath is a file's place under the root, above which nothing is: there ../logo.png is /logo.png, as it is to a browser.
func cleanPath(name string) string {
	return path.Clean("/" + norm.NFC.String(strings.ReplaceAll(name, `\`, "/")))
}

// add takes the part's name for its path if that looks like one, since curl sends only the last part of a file's.
func (f *files) add(part api.Part) error {
	name := part.Filename
	switch {
	case strings.ContainsAny(part.Name, `./\`):
		name = part.Name
	case part.Name == partPage:
		name = cmp.Or(name, indexPath)
	case name == "" && part.Name != "" && len(part.Data) == 0:
		return nil // a browser's file input that was left empty
	}
	at := cleanPath(name)
	if at == "/" {
		return fault.BadRequest.Errorf(`part %.100q of the form is no file; name a file's part by its path, and put the fields in one part of JSON named %q`, part.Name, partBody)
	}
	if _, taken := f.parts[at]; taken {
		return fault.BadRequest.Errorf(`two files of the form have the path %.200q; name each part by its file's path, as in -F img/logo.png=@img/logo.png`, at[1:])
	}
	if part.Name == partPage {
		f.page = at
	}
	f.parts[at], f.folded[strings.ToLower(at)] = part, part
	return nil
}

func (f *files) choosePage(l *Load) error {
	pages := slices.DeleteFunc(slices.Sorted(maps.Keys(f.parts)), func(at string) bool { return !isHTML(at) })
	switch {
	case l.address() != "":
		return fault.BadRequest.Errorf(`field "url" cannot go with files; leave it out, or answer a site's requests with requestInterceptors`)
	case l.HTML != "" && (f.page != "" || slices.Contains(pages, indexPath)):
		return fault.BadRequest.Errorf(`the form has a page both as a file and as the field "html"; leave one out`)
	case l.HTML != "":
		return f.add(api.Part{Name: partPage, Data: []byte(l.HTML)})
	case f.page != "":
	case slices.Contains(pages, indexPath):
		f.page = indexPath
	case len(pages) == 1:
		f.page = pages[0]
	default:
		return fault.BadRequest.Errorf(`the form has %d HTML files and no index.html; send the page in a part named %q`, len(pages), partPage)
	}
	if len(f.parts[f.page].Data) == 0 {
		return fault.BadRequest.Errorf("the form's page, %.200q, is empty; check the file", f.page[1:])
	}
	return nil
}

func isHTML(at string) bool {
	return slices.Contains([]string{".html", ".htm"}, strings.ToLower(path.Ext(at)))
}

func (f *files) address() string {
	return (&url.URL{Scheme: "http", Host: webfile.FormHost, Path: f.page}).String()
}

// has reports whether a URL is among those of the files, though there may be no such file. f may be nil.
func (f *files) has(address string) bool {
	return f != nil && engine.Origin(address).Host == webfile.FormHost
}

// answer serves a file's bytes as they came.
func (f *files) answer(address string, kind network.ResourceType) *fetch.FulfillRequestParams {
	at := cleanPath(webfile.Resolve(new(url.URL), address).Path)
	part, found := f.parts[at]
	if !found {
		part, found = f.folded[strings.ToLower(at)]
	}
	if !found {
		return fulfilment(http.StatusNotFound, map[string]string{"Content-Type": mediaText}, []byte("not among the request's files"))
	}
	media, _, _ := strings.Cut(cmp.Or(mime.TypeByExtension(path.Ext(at)), part.Type, http.DetectContentType(part.Data)), ";")
	// A browser's "save page" gives sheets and scripts names such as css2 and app.js.download.
	switch {
	case at == f.page, isHTML(at):
		_, name := webfile.Encoding(part.Data)
		media = "text/html; charset=" + name
	case kind == network.ResourceTypeStylesheet:
		media = "text/css"
	case kind == network.ResourceTypeScript && !strings.Contains(media, "json"):
		media = "text/javascript"
	}
	if textType.MatchString(media) && !strings.Contains(media, ";") && utf8.Valid(part.Data) {
		media += "; charset=utf-8"
	}
	return fulfilment(http.StatusOK, map[string]string{"Content-Type": media}, part.Data)
}
