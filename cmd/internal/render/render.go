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
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/cmd/internal/userfile"
)

// routes gives the route for each format.
var routes = map[string]string{
	"html": "content", "text": "content", "markdown": "content",
	"png": "screenshot", "jpeg": "screenshot", "webp": "screenshot", "pdf": "pdf", "json": "scrape",
}

var formatAliases = map[string]string{"htm": "html", "txt": "text", "md": "markdown", "jpg": "jpeg"}

// A Request is the command's flags, whose help says what each means.
type Request struct {
	Page, Output, Format            string
	Article, FullPage               bool
	Selector                        []string
	Device, Viewport, WaitFor, Body string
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
	return func(ctx context.Context, client *operator.Client, query url.Values) error {
		response, err := client.Do(ctx, http.MethodPost, "/"+routes[format]+"?"+query.Encode(), "application/json", bytes.NewReader(body))
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		defer response.Body.Close()
		if status, _ := strconv.Atoi(response.Header.Get("X-Response-Code")); status >= http.StatusBadRequest {
			fmt.Fprintln(os.Stderr, "the site answered", status, response.Header.Get("X-Response-Status"))
		}
		return r.save(response.Body)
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

// body lays the flags over the fields of --body.
func (r Request) body(format string) ([]byte, error) {
	body := fields{}
	if r.Body != "" {
		text, err := userfile.Text(r.Body, math.MaxInt64)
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
			options = fields{}
		}
		if when {
			options[name], body["options"] = value, options
		}
	}
	field, page, err := r.source()
	if err != nil {
		return nil, err
	}
	delete(body, "url")
	delete(body, "html")
	body[field] = page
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
	return json.Marshal(body)
}

// source returns the request's field for the page, and its value.
func (r Request) source() (field, value string, err error) {
	page := strings.TrimSpace(r.Page)
	if u, err := url.Parse(page); err == nil && u.Scheme == "file" {
		page = u.Path
	} else if strings.Contains(page, "://") || strings.HasPrefix(page, "data:") {
		return "url", page, nil
	}
	host, _, _ := strings.Cut(page, "/")
	name := (&url.URL{Host: host}).Hostname()
	// A file that is missing must not be taken for a site's name.
	isPath := page == "-" || strings.Trim(host, ".") == "" || strings.HasSuffix(host, ".html") || strings.HasSuffix(host, ".htm")
	switch _, missing := os.Stat(page); {
	case isPath || missing == nil:
		value, err = userfile.Text(page, math.MaxInt64)
		return "html", value, err
	case name == "localhost" || net.ParseIP(name) != nil:
		return "url", "http://" + page, nil
	default:
		return "url", "https://" + page, nil
	}
}

// save leaves the output file as it was unless the whole answer arrives.
func (r Request) save(answer io.Reader) error {
	if r.toStdout() {
		_, err := io.Copy(os.Stdout, answer)
		return err
	}
	whole, err := io.ReadAll(answer)
	if err != nil {
		return fmt.Errorf("the answer was cut short (%w); the node's log has the cause", err)
	}
	return os.WriteFile(r.Output, whole, 0o666)
}
