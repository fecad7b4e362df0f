package reader

import (
	"strings"

	"github.com/chromedp/cdproto/cdp"
)

// secret reports whether a field's value is a password, even one that the page is showing.
func (n *node) secret() bool {
	purpose, _ := n.attribute("autocomplete")
	return n.is("type", "password") || strings.Contains(purpose, "-password") || n.boxed && n.style.security != "none"
}

// secrets has the fields with a secret value that are in each node.
type secrets map[cdp.BackendNodeID][]*meaning

func (s secrets) gather(n *node, meanings map[cdp.BackendNodeID]*meaning) (within []*meaning) {
	if m := meanings[n.id]; m != nil && n.secret() && squeeze(m.Value.String()) != "" {
		within = append(within, m)
	}
	for _, child := range n.children {
		within = append(within, s.gather(child, meanings)...)
	}
	if within != nil {
		s[n.id] = within
	}
	return within
}

// name returns m's without the secrets in it: Chrome makes a name from the values of the fields in a label or a cell.
func (s secrets) name(m *meaning) string {
	var sources []cdp.BackendNodeID
	if m.namedByContent() {
		sources = append(sources, m.Node)
	}
	for _, p := range m.Properties {
		for _, related := range p.Value.Related {
			if p.Name == "labelledby" {
				sources = append(sources, related.Node)
			}
		}
	}
	name := squeeze(m.Name.String())
	for _, source := range sources {
		for _, field := range s[source] {
			if field != m || source == m.Node {
				name = strings.ReplaceAll(name, squeeze(field.Value.String()), "•••")
			}
		}
	}
	return name
}
