// Package collect asks a node about jobs and watches, follows them, and saves what they made.
package collect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// Ask sends body as JSON unless it is nil, and decodes the answer into each of answers.
func (n Node) Ask(method, route string, body any, answers ...any) error {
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

// Route joins a path's segments, each escaped.
func Route(segments ...string) string {
	var route strings.Builder
	for _, segment := range segments {
		route.WriteString("/" + url.PathEscape(segment))
	}
	return route.String()
}

// List returns the newest of the things that a route lists under a name, up to limit.
func List[T any](n Node, route, name string, limit int) (items []T, raw []json.RawMessage, err error) {
	raw = []json.RawMessage{}
	for after := ""; len(raw) < limit; {
		var lists map[string]json.RawMessage
		var stretch struct{ Next string }
		var more []T
		var moreRaw []json.RawMessage
		if err := n.Ask(http.MethodGet, fmt.Sprintf("%s?limit=%d&after=%s", route, min(limit-len(raw), 1000), url.QueryEscape(after)), nil, &lists, &stretch); err != nil {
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

// Follow waits for the job or run at a route to end. For several pages it shows a bar, or a line now and then if stderr is no terminal.
func (n Node) Follow(route string) error {
	var bar *progressbar.ProgressBar
	var answered, printed time.Time
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		var work struct {
			EndedAt  time.Time
			Progress Progress
		}
		if err := n.Ask(http.MethodGet, route, nil, &work); err != nil {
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

// Copy writes what a route serves to w.
func (n Node) Copy(w io.Writer, route string) error {
	response, err := n.Do(context.Background(), http.MethodGet, route, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(w, response.Body)
	return err
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// Save writes one of several pages to a file in dir, named for its place and its address, and prints the path.
func (n Node) Save(dir, route string, index, total int, address string) error {
	response, err := n.Do(context.Background(), http.MethodGet, route, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, address, _ = strings.Cut(address, "//")
	_, offered, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition")) // without it, the file has no extension
	name := strings.Trim(fmt.Sprintf("%0*d-%.*s", len(fmt.Sprint(total)), index+1, maxNameRunes, notInName.ReplaceAllString(address, "-")), "-.")
	path := filepath.Join(dir, name+filepath.Ext(offered["filename"]))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, response.Body)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}
