package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

// renderRoutes gives the route for each format.
var renderRoutes = map[string]string{
	"html": "content", "text": "content", "markdown": "content",
	"png": "screenshot", "jpeg": "screenshot", "webp": "screenshot", "pdf": "pdf", "json": "scrape",
}

var formatAliases = map[string]string{"htm": "html", "txt": "text", "md": "markdown", "jpg": "jpeg"}

type renderCommand struct {
	Page string `arg:"" name:"url" help:"The page: a URL, an HTML file, or - for HTML on standard input."`

	Output   string   `short:"o" placeholder:"FILE" help:"Where to write. Default: standard output."`
	Format   string   `short:"f" placeholder:"NAME" help:"html, text, markdown, png, jpeg, webp, pdf or json. Default: by the file's extension, or html."`
	Article  bool     `help:"Only the main article, as html, text or markdown."`
	FullPage bool     `help:"The whole page, in one image or on one sheet."`
	Selector []string `sep:"none" placeholder:"CSS" help:"The element for an image, or those for json. Repeatable."`
	Device   string   `placeholder:"NAME" help:"A phone or tablet, such as 'iPhone 15'."`
	Viewport string   `placeholder:"WxH" help:"Size of the window, such as 1280x720."`
	WaitFor  string   `placeholder:"CSS" help:"Wait for this element, not for the network to go quiet."`
	Body     string   `placeholder:"FILE" help:"JSON file with further fields of the request."`

	anyNodeFlags
}

func (c *renderCommand) Run() error {
	format, err := c.format()
	if err != nil {
		return err
	}
	body, err := c.request(format)
	if err != nil {
		return err
	}
	return c.withNode(func(ctx context.Context, client *operator.Client, query url.Values) error {
		response, err := client.Do(ctx, http.MethodPost, "/"+renderRoutes[format]+"?"+query.Encode(), "application/json", bytes.NewReader(body))
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		defer response.Body.Close()
		if status, _ := strconv.Atoi(response.Header.Get("X-Response-Code")); status >= http.StatusBadRequest {
			fmt.Fprintln(os.Stderr, "the site answered", status, response.Header.Get("X-Response-Status"))
		}
		return c.save(response.Body)
	})
}

func (c *renderCommand) toStdout() bool { return c.Output == "" || c.Output == "-" }

func (c *renderCommand) format() (string, error) {
	format := word(cmp.Or(c.Format, strings.TrimPrefix(filepath.Ext(c.Output), "."), "html"))
	format = cmp.Or(formatAliases[format], format)
	switch route := renderRoutes[format]; {
	case route == "":
		return "", fmt.Errorf("there is no format %q; set --format to html, text, markdown, png, jpeg, webp, pdf or json", format)
	case (route == "screenshot" || route == "pdf") && c.toStdout() && term.IsTerminal(int(os.Stdout.Fd())):
		return "", fmt.Errorf("a terminal cannot show %s; add -o FILE", format)
	case c.Article && route != "content":
		return "", errors.New("--article is for html, text and markdown")
	case c.FullPage && route != "screenshot" && route != "pdf":
		return "", errors.New("--full-page is for images and pdf")
	case route != "scrape" && len(c.Selector) > 1, len(c.Selector) > 0 && (route == "content" || route == "pdf"):
		return "", errors.New("--selector is for json, or once for an image")
	case route == "scrape" && len(c.Selector) == 0 && c.Body == "":
		return "", errors.New("json needs elements to look for; add --selector")
	}
	return format, nil
}

// fields is a JSON object whose shape is the server's to check.
type fields map[string]any

// request lays the flags over the fields of --body.
func (c *renderCommand) request(format string) ([]byte, error) {
	body := fields{}
	if c.Body != "" {
		text, err := readText(c.Body)
		if err != nil {
			return nil, fmt.Errorf("--body: %w", err)
		}
		if err := json.Unmarshal([]byte(text), &body); err != nil || body == nil {
			return nil, fmt.Errorf("--body: %s must hold a JSON object: %w", c.Body, cmp.Or(err, errors.New("it holds null")))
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
	field, page, err := c.source()
	if err != nil {
		return nil, err
	}
	delete(body, "url")
	delete(body, "html")
	body[field] = page
	if c.Viewport != "" {
		across, down, _ := strings.Cut(word(c.Viewport), "x")
		width, badWidth := strconv.Atoi(across)
		height, badHeight := strconv.Atoi(down)
		if badWidth != nil || badHeight != nil {
			return nil, fmt.Errorf("--viewport is %q; write it like 1280x720", c.Viewport)
		}
		body["viewport"] = fields{"width": width, "height": height}
	}
	var elements []fields
	route := renderRoutes[format]
	for _, selector := range c.Selector {
		elements = append(elements, fields{"selector": selector})
		set(route == "screenshot", "selector", selector)
		set(route == "scrape", "elements", elements)
	}
	set(route == "content", "format", format)
	set(c.Article, "article", true)
	set(c.Device != "", "device", c.Device)
	set(c.WaitFor != "", "waitForSelector", fields{"selector": c.WaitFor})
	setOption(route == "screenshot", "type", format)
	setOption(c.FullPage, "fullPage", true)
	return json.Marshal(body)
}

// source returns the request's field for the page, and its value.
func (c *renderCommand) source() (field, value string, err error) {
	page := strings.TrimSpace(c.Page)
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
		value, err = readText(page)
		return "html", value, err
	case name == "localhost" || net.ParseIP(name) != nil:
		return "url", "http://" + page, nil
	default:
		return "url", "https://" + page, nil
	}
}

// readText reads a file, or standard input for "-", without any byte order mark.
func readText(path string) (string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	return string(text), err
}

// save leaves the output file as it was unless the whole answer arrives.
func (c *renderCommand) save(answer io.Reader) error {
	if c.toStdout() {
		_, err := io.Copy(os.Stdout, answer)
		return err
	}
	whole, err := io.ReadAll(answer)
	if err != nil {
		return fmt.Errorf("the answer was cut short (%w); the node's log has the cause", err)
	}
	return os.WriteFile(c.Output, whole, 0o666)
}
