package cdp

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// builtInDescription is one Chrome's /json/protocol, less all that leads to no enum and no number.
//
//go:generate go test ../e2e/guards -run EveryEnum/full -update
//go:embed protocol.json
var builtInDescription []byte

var builtIn = sync.OnceValue(func() *protocol {
	p, err := readProtocol(builtInDescription)
	if err != nil {
		panic("cdp: protocol.json: " + err.Error())
	}
	return p
})

// protocol is what a Chrome's description says of the values that its commands take.
// Chrome checks their types, but leaves enums and ranges to each command, and some die of a surprise.
type protocol struct {
	major  string            // of the built-in one: the version of Chrome that it came from
	shapes map[string]*shape // by method; none for a command with nothing to check
}

// shape is what must hold of a value, or of each item if it is an array.
type shape struct {
	enum    []string
	bounds  *bounds
	members map[string]*shape
}

// lenientTypes are enums for which Chrome's own answer to a stranger is harmless, and relied on. It ignores
// the first two, which come as they are from exported cookies. Playwright tries other names after its error for the third.
var lenientTypes = []string{"Network.CookieSameSite", "Network.CookiePriority", "Browser.PermissionType"}

// NeedsDescription reports whether this Chrome is of another version than the one whose
// protocol is built in, so that its Mux should be given the right one with Describe.
func (v Version) NeedsDescription() bool {
	_, number, _ := strings.Cut(v.Product, "/")
	major, _, dotted := strings.Cut(number, ".")
	return dotted && major != builtIn().major
}

// Describe has commands checked against this Chrome's own /json/protocol from now on.
func (m *Mux) Describe(description []byte) error {
	p, err := readProtocol(description)
	if err != nil {
		return fmt.Errorf("read Chrome's protocol description: %w", err)
	}
	m.locked(func() { m.root.target.protocol = p })
	return nil
}

// schema describes a type, a parameter or a property.
type schema struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	Ref        string   `json:"$ref"`
	Enum       []string `json:"enum"`
	Items      *schema  `json:"items"`
	Properties []schema `json:"properties"`
	Parameters []schema `json:"parameters"`
}

func readProtocol(description []byte) (*protocol, error) {
	var described struct {
		Major   string `json:"chrome"`
		Domains []struct {
			Name     string   `json:"domain"`
			Types    []schema `json:"types"`
			Commands []schema `json:"commands"`
		} `json:"domains"`
	}
	if err := json.Unmarshal(description, &described, tolerant); err != nil {
		return nil, err
	}
	p := &protocol{major: described.Major, shapes: map[string]*shape{}}
	maker := shapeMaker{types: map[string]schema{}, open: map[string]*shape{}}
	for _, d := range described.Domains {
		for _, t := range d.Types {
			maker.types[d.Name+"."+t.ID] = t
		}
	}
	for _, d := range described.Domains {
		maker.bounded = slices.Contains(boundedDomains, d.Name)
		for _, command := range d.Commands {
			if s := maker.make(d.Name, "", schema{Properties: command.Parameters}, new(shape)); s != nil {
				p.shapes[d.Name+"."+command.Name] = s
			}
		}
	}
	if len(p.shapes) == 0 {
		return nil, errors.New("it describes no command")
	}
	// Chrome hands the one to the other, so it takes allowAndName, which its description leaves out.
	p.shapes["Page.setDownloadBehavior"] = p.shapes["Browser.setDownloadBehavior"]
	return p, nil
}

type shapeMaker struct {
	types   map[string]schema
	open    map[string]*shape // the types being made, which may contain themselves
	bounded bool
}

// make fills in the shape of the value called name and returns it, or nil if there is nothing to check.
func (maker shapeMaker) make(domain, name string, of schema, s *shape) *shape {
	switch {
	case of.Items != nil:
		return maker.make(domain, name, *of.Items, s)
	case of.Ref != "":
		ref := of.Ref
		if other, _, foreign := strings.Cut(ref, "."); foreign {
			domain = other
		} else {
			ref = domain + "." + ref
		}
		if outer := maker.open[ref]; outer != nil || slices.Contains(lenientTypes, ref) {
			return outer
		}
		maker.open[ref] = s
		defer delete(maker.open, ref)
		return maker.make(domain, name, maker.types[ref], s)
	case maker.bounded && (of.Type == "integer" || of.Type == "number"):
		s.bounds = boundsOf(name)
	}
	s.enum, s.members = of.Enum, map[string]*shape{}
	for _, property := range of.Properties {
		if member := maker.make(domain, property.Name, property, new(shape)); member != nil {
			s.members[property.Name] = member
		}
	}
	if s.enum == nil && s.bounds == nil && len(s.members) == 0 {
		return nil
	}
	return s
}

// checkValues refuses a command with a value outside its enum or its bounds.
func checkValues(cmd *command) error {
	p := cmd.conn.mux.root.target.protocol
	if p == nil {
		p = builtIn()
	}
	s := p.shapes[cmd.method]
	if s == nil {
		return nil
	}
	if s.mayApply(cmd.params) {
		if bad := s.checkText(cmd.params); bad != nil {
			return bad.refusal()
		}
	}
	for name, value := range cmd.members {
		if member := s.members[name]; member != nil {
			if bad := member.checkText(value); bad != nil {
				return bad.in(name).refusal()
			}
		}
	}
	return nil
}

// mayApply spares a second parse to the likes of Runtime.evaluate, whose one enum is seldom given.
func (s *shape) mayApply(params []byte) bool {
	for name := range s.members {
		if bytes.Contains(params, []byte(name)) {
			return true
		}
	}
	return bytes.Contains(params, []byte(`\u00`)) // a name may be spelt with escapes
}

// misfit is a value that doesn't have its shape.
type misfit struct{ path, complaint string }

func (m *misfit) in(name string) *misfit {
	m.path = "." + name + m.path
	return m
}

func (m *misfit) refusal() error {
	return errorf(codeInvalidParams, "Invalid parameters: %s %s", strings.TrimPrefix(m.path, "."), m.complaint)
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func (s *shape) checkText(text []byte) *misfit {
	d := decoders.Get().(*jsontext.Decoder)
	d.Reset(bytes.NewBuffer(text), tolerant)
	bad := s.check(d)
	d.Reset(new(bytes.Buffer)) // lets go of the text
	decoders.Put(d)
	return bad
}

// check reads one value, which the request's parser has found to be valid JSON. One of the wrong type is left to Chrome.
func (s *shape) check(d *jsontext.Decoder) *misfit {
	token, _ := d.ReadToken()
	switch kind := token.Kind(); {
	case kind == '"' && s.enum != nil:
		if value := token.String(); !slices.Contains(s.enum, value) {
			return &misfit{complaint: fmt.Sprintf("must be one of %s, not %.100q", strings.Join(s.enum, ", "), value)}
		}
	case kind == '0' && s.bounds != nil:
		if value, _ := strconv.ParseFloat(token.String(), 64); !s.bounds.hold(value) {
			return &misfit{complaint: fmt.Sprintf("must be %v in a shared browser, not %g", s.bounds, value)}
		}
	case kind == '[':
		for hasMore(d) {
			if bad := s.check(d); bad != nil {
				return bad
			}
		}
	case kind == '{':
		for hasMore(d) {
			token, _ := d.ReadToken()
			name := token.String()
			if member := s.members[name]; member == nil {
				_ = d.SkipValue()
			} else if bad := member.check(d); bad != nil {
				return bad.in(name)
			}
		}
	}
	return nil
}

// hasMore reports whether the array or object goes on, and reads its end if not.
func hasMore(d *jsontext.Decoder) bool {
	if kind := d.PeekKind(); kind != ']' && kind != '}' && kind != 0 {
		return true
	}
	_, _ = d.ReadToken()
	return false
}
