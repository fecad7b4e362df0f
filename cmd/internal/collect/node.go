// Package collect is the body of the commands about jobs, watches and records: it asks a node, follows the work, and saves what that made.
package collect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/internal/whole"
)

const (
	callTimeout = time.Minute
	firstPoll   = 50 * time.Millisecond
	lastPoll    = time.Second
	// patience is how long a command that is following work waits for its node to come back.
	patience     = 2 * time.Minute
	maxNameRunes = 60
)

// Node is a running node.
type Node struct{ *operator.Client }

// ask sends body as JSON unless it is nil, and decodes the answer into each of answers.
func (n Node) ask(method, route string, body any, answers ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	response, err := n.Do(ctx, method, route, "application/json", bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	for i := 0; err == nil && i < len(answers); i++ {
		err = json.Unmarshal(data, answers[i])
	}
	if err != nil {
		return fmt.Errorf("read the node's answer: %w; check --url", err)
	}
	return nil
}

// routeOf joins a path's segments, each escaped.
func routeOf(segments ...string) string {
	var route strings.Builder
	for _, segment := range segments {
		route.WriteString("/" + url.PathEscape(segment))
	}
	return route.String()
}

// Filter narrows a list.
type Filter struct{ Search, State string }

// on adds the filter to a route. It leaves out what is empty, which a node of an earlier release would refuse.
func (f Filter) on(route string) string {
	query := url.Values{"search": {f.Search}, "state": {f.State}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(route+"?"+query.Encode(), "?")
}

// list returns the newest of the things that a route lists under a name, up to limit. The route may have a query.
func list[T any](n Node, route, name string, limit int) (items []T, raw []json.RawMessage, err error) {
	route, filter, _ := strings.Cut(route, "?")
	raw = []json.RawMessage{}
	for after := ""; len(raw) < limit; {
		var lists map[string]json.RawMessage
		var stretch struct{ Next string }
		var more []T
		var moreRaw []json.RawMessage
		if err := n.ask(http.MethodGet, fmt.Sprintf("%s?limit=%d&after=%s&%s", route, min(limit-len(raw), 1000), url.QueryEscape(after), filter), nil, &lists, &stretch); err != nil {
			return nil, nil, err
		}
		if err := errors.Join(json.Unmarshal(lists[name], &more), json.Unmarshal(lists[name], &moreRaw)); err != nil {
			return nil, nil, fmt.Errorf("read the node's answer: %w; check --url", err)
		}
		if items, raw, after = append(items, more...), append(raw, moreRaw...), stretch.Next; after == "" {
			break
		}
	}
	return items, raw, nil
}

func printList[T any](n Node, route, name string, limit int, asJSON bool, write func(io.Writer, ...T) error) error {
	items, raw, err := list[T](n, route, name, limit)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(raw)
	case len(items) == limit:
		defer fmt.Fprintln(os.Stderr, "there may be more; raise --limit")
	}
	return write(os.Stdout, items...)
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Each sends one request for each of a collection's ids, as [operator.Each] does.
func (n Node) Each(ids []string, method, collection, action, done string) error {
	return operator.Each(ids, done, func(id string) ([]byte, error) { return n.Call(method, routeOf(collection, id)+action) })
}

// follow waits for the job or run at a route to end. For several pages it shows a bar, or a line now and then if stderr is no terminal.
func (n Node) follow(route string) error {
	var bar *progressbar.ProgressBar
	var answered, printed time.Time
	for polls := 0; ; polls++ {
		pause := wait.Backoff(polls, firstPoll, lastPoll)
		var work struct {
			EndedAt  time.Time
			Progress Progress
		}
		if err := n.ask(http.MethodGet, route, nil, &work); err != nil {
			if time.Since(answered) > patience || errors.Unwrap(err) == nil { // a refusal wraps no cause
				return err
			}
			time.Sleep(pause)
			continue
		}
		answered = time.Now()
		switch p, ended := work.Progress, !work.EndedAt.IsZero(); {
		case p.Total == 1:
		case term.IsTerminal(int(os.Stderr.Fd())):
			if bar == nil {
				bar = progressbar.NewOptions(p.Total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(), progressbar.OptionSetRenderBlankState(true))
				defer fmt.Fprintln(os.Stderr)
			}
			if p.Failed > 0 {
				bar.Describe(fmt.Sprintf("%d failed", p.Failed))
			}
			_ = bar.Set(p.Done + p.Failed) // it fails only if the terminal has gone
		case ended || time.Since(printed) > 10*time.Second:
			printed = time.Now()
			fmt.Fprintln(os.Stderr, "pages:", p)
		}
		if !work.EndedAt.IsZero() {
			return nil
		}
		time.Sleep(pause)
	}
}

// copy writes what a route serves to w.
func (n Node) copy(w io.Writer, route string) error {
	response, err := n.Do(context.Background(), http.MethodGet, route, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(w, response.Body)
	return err
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// save writes one of several pages to a file in dir, named for its place and its address, and prints the path.
func (n Node) save(dir, route string, index, total int, address string) error {
	response, err := n.Do(context.Background(), http.MethodGet, route, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, address, _ = strings.Cut(address, "//")
	_, offered, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition")) // without it, the file has no extension
	name := strings.Trim(fmt.Sprintf("%0*d-%.*s", len(fmt.Sprint(total)), index+1, maxNameRunes, notInName.ReplaceAllString(address, "-")), "-.")
	return saveAs(filepath.Join(dir, name+filepath.Ext(offered["filename"])), response.Body)
}

// saveAs writes a file whole, and prints its path.
func saveAs(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	err := whole.File{Path: path, Staging: filepath.Base(path) + ".part", Perm: 0o666}.Write(content)
	if errors.As(err, new(whole.ContentError)) {
		return fmt.Errorf("save %s: %w", path, err)
	} else if err == nil {
		fmt.Println(path)
	}
	return err
}
