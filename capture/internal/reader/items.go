package reader

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/chromedp/cdproto/cdp"
)

// An item is one line of a snapshot, with those under it.
type item struct {
	role, name string
	states     []string // our own words, never the page's
	value, url string
	in         *document // nil if it gets no ref
	node       cdp.BackendNodeID
	children   []*item

	usable  bool // it takes the mouse or the keyboard
	label   bool
	omitted bool
}

const roleText = "text"

func note(text string) *item { return &item{role: "note", name: text} }

// loose is a piece of text that runs on with its neighbours.
func loose(text string) []*item { return []*item{{role: roleText, name: text}} }

// lineBreak ends such a run.
var lineBreak = new(item)

// apart keeps tidied items from running on with each other or with their neighbours.
func apart(items []*item) []*item {
	spaced := []*item{lineBreak}
	for _, it := range items {
		spaced = append(spaced, it, lineBreak)
	}
	return spaced
}

func (it *item) isLoose() bool { return it.role == roleText && it.in == nil }

func (it *item) holdsUsable() bool {
	return it.usable || slices.ContainsFunc(it.children, (*item).holdsUsable)
}

var (
	// plainRoles say nothing that is worth a line. Nor do Chrome's own, which begin with a capital, but for those in renamedRoles.
	plainRoles   = strings.Fields("generic none presentation paragraph rowgroup strong emphasis code mark subscript superscript time sectionheader sectionfooter caption")
	renamedRoles = map[string]string{
		"image": "img", "DisclosureTriangle": "button", "DisclosureTriangleGrouped": "button", "Canvas": "canvas", "Video": "video", "Audio": "audio",
		"Date": "textbox", "DateTime": "textbox", "InputTime": "textbox", "ColorWell": "textbox",
	}
	// containerRoles take their names from all that is in them.
	containerRoles = strings.Fields("row cell gridcell columnheader rowheader treeitem")
	controlRoles   = strings.Fields("button link checkbox radio switch tab option menuitem menuitemcheckbox menuitemradio")
	fieldRoles     = strings.Fields("textbox searchbox combobox listbox checkbox radio switch slider spinbutton")
	holderTags     = strings.Fields("iframe frame object embed")
	iconTags       = strings.Fields("i span svg img")
	// shownTypes are those of inputs whose role does not say how to fill them.
	shownTypes = strings.Fields("password file date datetime-local month week time color")
	flagStates = strings.Fields("checked pressed selected expanded disabled readonly required invalid multiselectable modal focused")
)

// An outliner turns the nodes of one document into items.
//
// It goes by the nodes and asks the accessibility tree only for their meanings, since that leaves out things that can be clicked.
type outliner struct {
	in       *document
	meanings map[cdp.BackendNodeID]*meaning
	secrets  secrets
	holders  []*item // of frames, which are left empty
}

// surroundings is what a node's ancestors say of it.
type surroundings struct {
	drawn    bool // its parent is
	cursor   string
	control  bool // it is within a button or the like
	editable bool
	menu     bool // it is within a select
}

// foremost returns the modal dialog that makes the rest of a document inert, or else the document.
func (o *outliner) foremost(root *node) *node {
	return cmp.Or(root.find(func(n *node) bool {
		m := o.meanings[n.id]
		return n.tag == "dialog" && n.style.overlay == "auto" && m != nil && m.property("modal") == "true"
	}), root)
}

func (o *outliner) visit(n *node, around surroundings) []*item {
	switch {
	case n.tag == "#text", n.tag == "::before", n.tag == "::after":
		return textOf(n, around)
	case n.tag == "br" && n.boxed:
		return loose(" ")
	case strings.HasPrefix(n.tag, "::"), n.has("inert"):
		return nil
	case n.is("aria-hidden", "true") && o.meanings[n.id] == nil:
		if slices.Contains(iconTags, n.tag) && invites(n, around) {
			return []*item{{role: "generic", states: []string{"clickable"}, usable: true, in: o.in, node: n.id}}
		}
		return nil
	}
	m := cmp.Or(o.meanings[n.id], new(meaning))
	it := o.describe(n, m, around)
	if it.role == "iframe" {
		o.holders = append(o.holders, it)
		return []*item{it}
	}
	inside := surroundings{
		drawn: n.drawn(), cursor: cmp.Or(n.style.cursor, around.cursor), control: around.control || slices.Contains(controlRoles, it.role),
		editable: m.property("editable") != "" || around.editable && !n.is("contenteditable", "false"), menu: around.menu || n.tag == "select",
	}
	var children []*item
	for _, child := range contentOf(n) {
		children = append(children, o.visit(child, inside)...)
	}
	if n.style.contentVisibility == "auto" && len(n.children) > 0 && n.find(func(d *node) bool { return d != n && d.boxed }) == nil {
		it.role, children = cmp.Or(it.role, "generic"), []*item{note("this is drawn only when it is in view; hover over it")}
	}
	if n.catches && n.drawn() && !n.empty && !it.usable && len(tidy(children)) == 0 {
		it.role, it.usable, it.states = cmp.Or(it.role, "generic"), true, append(it.states, "droppable")
	}
	switch {
	case it.role != "":
		return it.adopt(tidy(children), m, n.tag == "label")
	case (n.tag == "sup" || n.tag == "sub") && len(children) > 0 && strings.IndexFunc(children[0].name, unicode.IsLetter) != 0:
		return slices.Concat(loose(" "), children, loose(" ")) // 19 and 99 are not 1999
	case !n.boxed || n.style.display == "inline":
		return children
	}
	// A block of nothing but text can be pointed at, as the place for a drop often must.
	if children = tidy(children); len(children) == 1 && children[0].isLoose() && !around.control && n.tag != "label" {
		children[0].in, children[0].node = o.in, n.id
	}
	return apart(children)
}

func textOf(n *node, around surroundings) []*item {
	switch {
	case n.tag == "#text" && (around.drawn || n.boxed) && strings.TrimSpace(n.text) == "": // at the end of a line it has no box
		return loose(" ")
	case !n.drawn() || n.style.security != "none":
		return nil
	}
	return loose(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Co, r) { // an icon font's
			return -1
		}
		return r
	}, n.text))
}

// contentOf returns the children that show, in the order that they do.
func contentOf(n *node) []*node {
	switch {
	case n.tag == "input", n.tag == "textarea", n.style.contentVisibility == "hidden":
		return nil
	case n.tag == "details" && !n.has("open"):
		if summary := n.find(func(d *node) bool { return d.tag == "summary" }); summary != nil {
			return []*node{summary}
		}
		return nil
	}
	if i := slices.IndexFunc(n.children, func(child *node) bool { return child.tag == "::after" }); i >= 0 {
		return slices.Concat(n.children[:i], n.children[i+1:], n.children[i:i+1])
	}
	return n.children
}

// invites reports whether an element asks for the mouse, by a handler or by its cursor.
func invites(n *node, around surroundings) bool {
	cursor := n.style.cursor
	pointed := cursor != around.cursor && (cursor == "pointer" || cursor == "grab" || cursor == "move" || strings.HasSuffix(cursor, "-resize"))
	return n.drawn() && !n.empty && n.tag != "html" && n.tag != "body" && !around.editable && (pointed && !around.control || n.listens)
}

// describe returns an item with no role for a node that only wraps others.
func (o *outliner) describe(n *node, m *meaning, around surroundings) *item {
	it := &item{role: m.Role.String(), name: o.secrets.name(m), value: m.Value.String(), in: o.in, node: n.id}
	if it.role = cmp.Or(renamedRoles[it.role], it.role); it.role != strings.ToLower(it.role) || slices.Contains(plainRoles, it.role) {
		it.role = ""
	}
	isControl := slices.Contains(controlRoles, it.role) || slices.Contains(fieldRoles, it.role)
	tabIndex, _ := n.attribute("tabindex")
	it.usable = isControl || m.property("focusable") == "true" && tabIndex != "" && tabIndex[0] != '-'
	kind, _ := n.attribute("type")
	switch {
	case slices.Contains(holderTags, n.tag) && n.drawn() && it.role != "img" && !slices.ContainsFunc(n.children, (*node).drawn): // an object may show its fallback
		return &item{role: "iframe", name: it.name, usable: true, in: o.in, node: n.id}
	case n.tag == "input" && kind == "file" && it.role == "" && around.drawn: // pages hide these behind buttons of their own
		it.role, it.usable, it.states = "button", true, []string{"hidden"}
	case it.role == "" && m.property("editable") != "" && !around.editable && n.tag != "#document":
		it.role, it.usable = "textbox", true
	case n.is("draggable", "true") && n.drawn():
		it.role, it.usable, it.states = cmp.Or(it.role, "generic"), true, []string{"draggable"}
	case !isControl && !around.menu && invites(n, around) && m.property("disabled") != "true":
		it.role, it.usable, it.states = cmp.Or(it.role, "generic"), true, []string{"clickable"}
	case it.role == "" && (it.usable || it.name != "" && m.Role.String() == "generic"):
		it.role = "generic"
	}
	if around.menu { // its select takes the action
		it.in = nil
	}
	if n.tag == "input" && slices.Contains(shownTypes, kind) {
		it.states = append(it.states, "type="+kind)
	}
	if n.secret() {
		if it.value != "" {
			it.states = append(it.states, "filled")
		}
		it.value = ""
	}
	if it.role == "link" {
		it.url = m.property("url")
	}
	it.states = append(it.states, statesOf(it.role, m)...)
	return it
}

func statesOf(role string, m *meaning) (states []string) {
	if role == "heading" && m.property("level") != "" {
		states = append(states, "level="+m.property("level"))
	}
	for _, name := range flagStates {
		switch value := m.property(name); {
		case value == "mixed", value == "false" && name == "expanded":
			states = append(states, name+"="+value)
		case value != "" && value != "false":
			states = append(states, name)
		}
	}
	return states
}

// adopt gives an item its children, without saying anything twice, and returns what stands for it.
func (it *item) adopt(children []*item, m *meaning, isLabel bool) []*item {
	onlyText := len(children) == 1 && children[0].role == roleText
	switch {
	case isLabel && it.role == "generic" && slices.ContainsFunc(children, (*item).holdsUsable):
		return apart(children)
	case m.property("editable") != "" && it.value != "":
		children = slices.DeleteFunc(children, func(child *item) bool { return !child.holdsUsable() })
	case onlyText && (it.name == "" || unspaced(it.name) == unspaced(children[0].name)):
		it.name, children = children[0].name, nil
	case m.namedByContent() && slices.Contains(containerRoles, it.role) && len(children) > 0:
		it.name = ""
	case m.namedByContent():
		children = slices.DeleteFunc(children, func(child *item) bool { return !child.holdsUsable() })
	}
	if it.children = children; it.name == "" && len(children) == 0 && !it.usable && (it.role == "img" || it.role == "listitem") {
		return nil
	}
	it.label = isLabel
	return []*item{it}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func unspaced(text string) string { return strings.Join(strings.Fields(text), "") }

// tidy joins runs of text, and drops a label that only repeats the name of the field beside it.
func tidy(items []*item) (tidied []*item) {
	var run strings.Builder
	for _, it := range append(items, lineBreak) {
		if it.isLoose() {
			run.WriteString(it.name)
			continue
		}
		if text := squeeze(run.String()); text != "" {
			tidied = append(tidied, loose(text)...)
		}
		if run.Reset(); it != lineBreak {
			tidied = append(tidied, it)
		}
	}
	names := func(i int, text string) bool {
		return i >= 0 && i < len(tidied) && slices.Contains(fieldRoles, tidied[i].role) && squeeze(tidied[i].name) == text
	}
	var kept []*item
	for i, it := range tidied {
		if !it.isLoose() && !it.label || !names(i-1, it.name) && !names(i+1, it.name) {
			kept = append(kept, it)
		}
	}
	return kept
}
