package reader

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/accessibility"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// maxNamed bounds the elements that one accessible name finds.
const maxNamed = 1000

// A State is what to wait for of a selector.
type State string

// The states. Hidden includes one that is not attached.
const (
	Attached State = "attached"
	Visible  State = "visible"
	Hidden   State = "hidden"
)

// Is reports whether a selector is in a state, in the page's main frame.
func Is(ctx context.Context, page *engine.Page, selector string, state State) (is bool, err error) {
	place, err := (*Refs)(nil).Locate(ctx, page, selector)
	if err != nil {
		return false, err
	}
	return place.Is(ctx, state)
}

var (
	mayName     = regexp.MustCompile(`^aria[=/]|::-p-aria\(`)
	nameOrRole  = regexp.MustCompile(`\[\s*(name|role)\s*=\s*(?:"([^"]*)"|'([^']*)')\s*\]`)
	unnamedRole = []string{`"StaticText"`, `"InlineTextBox"`}
)

// learnNames asks Chrome for the elements that selectors name as a screen reader would, and leaves them where select.mjs looks.
func (v *view) learnNames(ctx context.Context, selectors ...string) error {
	if !slices.ContainsFunc(selectors, mayName.MatchString) {
		return nil
	}
	var queries []string
	if err := v.Run(ctx, namesScript, &queries, selectors); err != nil {
		return err
	}
	document, err := v.Object(ctx, `() => document`)
	if err != nil {
		return err
	}
	for _, query := range queries {
		params := accessibility.QueryAXTreeParams{ObjectID: document, AccessibleName: strings.TrimSpace(nameOrRole.ReplaceAllString(query, ""))}
		for _, given := range nameOrRole.FindAllStringSubmatch(query, -1) {
			if given[1] == "role" {
				params.Role = given[2] + given[3]
			} else {
				params.AccessibleName = given[2] + given[3]
			}
		}
		args, err := v.named(ctx, params)
		if err == nil {
			err = v.Run(ctx, `(query, ...nodes) => void (globalThis.named ??= new Map()).set(query, nodes.filter((node) => node instanceof Element))`, nil, append([]any{query}, args...)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *view) named(ctx context.Context, params accessibility.QueryAXTreeParams) (nodes []any, err error) {
	found, err := cdpclient.Call(ctx, v, accessibility.QueryAXTree, params)
	if err != nil {
		return nil, err
	}
	for _, node := range found.Nodes {
		if node.Ignored || node.BackendDOMNodeID == 0 || node.Role != nil && slices.Contains(unnamedRole, string(node.Role.Value)) {
			continue
		}
		if len(nodes) == maxNamed {
			return nil, fault.TooLarge.Errorf("over %d elements have that role or name; give both", maxNamed)
		}
		object, err := v.Node(ctx, node.BackendDOMNodeID)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, object)
	}
	return nodes, nil
}
