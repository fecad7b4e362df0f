// Package render is the body of the render command: it turns flags into a request, and saves the answer.
package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

// routes gives the route for each format.
var routes = map[string]string{
	"html": "content", "text": "content", "markdown": "content",
	"png": "screenshot", "jpeg": "screenshot", "webp": "screenshot", "pdf": "pdf", "json": "scrape",
}

var formatAliases = map[string]string{"htm": "html", "txt": "text", "md": "markdown", "jpg": "jpeg"}

// A Request is the command's flags, whose help says what each means.
type Request struct {
	Page, Output, Format                  string
	Article, FullPage                     bool
	Selector                              []string
	Device, Viewport, WaitFor, Body, Root string
}

// Prepare checks the request and reads its files, before a node is needed. send has a node render the page, and saves that.
func (r Request) Prepare() (send func(context.Context, *operator.Client, url.Values) error, err error) {
	format, err := r.format()
	if err != nil {
		return nil, err
	}
	body, err := r.body(format)
	if err != nil {
		return nil, err
	}
	files, err := r.addPage(body)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, client *operator.Client, query url.Values) error {
		response, err := post(ctx, client, "/"+routes[format], query, body, files)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		defer response.Body.Close()
		warnOfGaps(response.Header)
		if format != "markdown" || files == nil {
			return r.save(response.Body)
		}
		markdown, err := readAnswer(response.Body)
		if err != nil {
			return err
		}
		return r.save(strings.NewReader(localLinks.Replace(string(markdown))))
	}, nil
}

func (r Request) toStdout() bool { return r.Output == "" || r.Output == "-" }

func (r Request) format() (string, error) {
	format := strings.ToLower(strings.TrimSpace(cmp.Or(r.Format, strings.TrimPrefix(filepath.Ext(r.Output), "."), "html")))
	format = cmp.Or(formatAliases[format], format)
	switch route := routes[format]; {
	case route == "":
		return "", fmt.Errorf("there is no format %q; set --format to html, text, markdown, png, jpeg, webp, pdf or json", format)
	case (route == "screenshot" || route == "pdf") && r.toStdout() && term.IsTerminal(int(os.Stdout.Fd())):
		return "", fmt.Errorf("a terminal cannot show %s; add -o FILE", format)
	case r.Article && route != "content":
		return "", errors.New("--article is for html, text and markdown")
	case r.FullPage && route != "screenshot" && route != "pdf":
		return "", errors.New("--full-page is for images and pdf")
	case route != "scrape" && len(r.Selector) > 1, len(r.Selector) > 0 && (route == "content" || route == "pdf"):
		return "", errors.New("--selector is for json, or once for an image")
	case route == "scrape" && len(r.Selector) == 0 && r.Body == "":
		return "", errors.New("json needs elements to look for; add --selector")
	}
	return format, nil
}

// fields is a JSON object whose shape is the server's to check.
type fields map[string]any

func (f fields) encode() []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // which would make markup several times as long
	_ = encoder.Encode(f)        // all of it came from JSON or from flags
	return encoded.Bytes()
}

// body lays the flags over the fields of --body.
func (r Request) body(format string) (fields, error) {
	body := fields{}
	if r.Body != "" {
		text, err := readText(r.Body)
		if err != nil {
			return nil, fmt.Errorf("--body: %w", err)
		}
		if err := json.Unmarshal([]byte(text), &body); err != nil || body == nil {
			return nil, fmt.Errorf("--body: %s must hold a JSON object: %w", r.Body, cmp.Or(err, errors.New("it holds null")))
		}
	}
	set := func(when bool, name string, value any) {
		if when {
			body[name] = value
		}
	}
	setOption := func(when bool, name string, value any) {
		options, ok := body["options"].(map[string]any)
		if !ok {
			options = map[string]any{}
		}
		if when {
			options[name], body["options"] = value, options
		}
	}
	if r.Viewport != "" {
		across, down, _ := strings.Cut(strings.ToLower(strings.TrimSpace(r.Viewport)), "x")
		width, badWidth := strconv.Atoi(across)
		height, badHeight := strconv.Atoi(down)
		if badWidth != nil || badHeight != nil {
			return nil, fmt.Errorf("--viewport is %q; write it like 1280x720", r.Viewport)
		}
		body["viewport"] = fields{"width": width, "height": height}
	}
	var elements []fields
	route := routes[format]
	for _, selector := range r.Selector {
		elements = append(elements, fields{"selector": selector})
		set(route == "screenshot", "selector", selector)
		set(route == "scrape", "elements", elements)
	}
	set(route == "content", "format", format)
	set(r.Article, "article", true)
	set(r.Device != "", "device", r.Device)
	set(r.WaitFor != "", "waitForSelector", fields{"selector": r.WaitFor})
	setOption(route == "screenshot", "type", format)
	setOption(r.FullPage, "fullPage", true)
	return body, nil
}

// addPage puts the page in body. For one that has a folder it returns the files that go with it.
func (r Request) addPage(body fields) (*folder, error) {
	delete(body, "url")
	delete(body, "html")
	page, local := r.source()
	if !local {
		if r.Root != "" {
			return nil, errors.New("--root is for a local file")
		}
		body["url"] = page
		return nil, nil
	}
	markup, err := readText(page)
	if err != nil {
		return nil, err
	}
	body["html"] = markup
	options, _ := body["options"].(map[string]any)
	header, _ := options["headerTemplate"].(string)
	footer, _ := options["footerTemplate"].(string)
	return gather(page, r.Root, len(body.encode()), markup, header, footer)
}

// source returns the page's URL, or else its file's name.
func (r Request) source() (page string, local bool) {
	page = strings.TrimSpace(r.Page)
	if u, err := url.Parse(page); err == nil && u.Scheme == "file" {
		page = u.Path
	} else if strings.Contains(page, "://") || strings.HasPrefix(page, "data:") {
		return page, false
	}
	host, _, _ := strings.Cut(page, "/")
	name := (&url.URL{Host: host}).Hostname()
	// A file that is missing must not be taken for a site's name.
	isPath := page == "-" || strings.Trim(host, ".") == "" || strings.HasSuffix(host, ".html") || strings.HasSuffix(host, ".htm")
	switch _, missing := os.Stat(page); {
	case isPath || missing == nil:
		return page, true
	case name == "localhost" || net.ParseIP(name) != nil:
		return "http://" + page, false
	default:
		return "https://" + page, false
	}
}

// save leaves the output file as it was unless the whole answer arrives.
func (r Request) save(answer io.Reader) error {
	if r.toStdout() {
		_, err := io.Copy(os.Stdout, answer)
		return err
	}
	whole, err := readAnswer(answer)
	if err != nil {
		return err
	}
	return os.WriteFile(r.Output, whole, 0o666)
}

func readAnswer(answer io.Reader) ([]byte, error) {
	whole, err := io.ReadAll(answer)
	if err != nil {
		return nil, fmt.Errorf("the answer was cut short (%w); the node's log has the cause", err)
	}
	return whole, nil
}
