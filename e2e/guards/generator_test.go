package guards

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// A step is one command of a sweep. Its params hold "$name" for each id, which is known only once there is a client.
type step struct{ method, params string }

// idNames are the parameters for which a client has a live value. Each has a stale one too.
var idNames = []string{
	"targetId", "frameId", "sessionId", "browserContextId", "windowId", "objectId", "nodeId", "entryId", "requestId", "authenticatorId", "handle",
}

var (
	oddIntegers = []any{0, 0, -1, -1, math.MinInt32, math.MaxInt32, math.MaxInt32, 16_384, 65_536, 1_000_000, 10_000_000, 1_000_000_000}
	oddNumbers  = slices.Concat(oddIntegers, []any{1e-9, 1e-9, 1e-300, -1e-9, 0.001, 0.5, 1e15, 1e19, 1e39, 1e300, -1e300})
	oddStrings  = []any{"", "", "-1", "\x00", "a\r\nb", "é\u2028😀", "*", strings.Repeat("A", 1<<16)}
)

// generator makes parameters from the protocol's types. Its only addresses are the test's own site.
type generator struct {
	random *rand.Rand
	types  map[string]schema
	site   string

	// The chances, for the command at hand, that a value is odd and that an optional one is given.
	// Chrome stops at the first value that it knows to be bad, so most commands have few odd ones.
	odd, given float64
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func (g *generator) step(c command) step {
	g.odd, g.given = pick(g.random, 0, 0.1, 0.2, 0.2, 0.5, 1), pick(g.random, 0, 0.3, 0.3, 1)
	encoded, _ := json.Marshal(g.object(c.domain, c.Parameters, 0)) // Plain values always encode.
	return step{c.method(), string(encoded)}
}

func (g *generator) object(domain string, members []schema, depth int) params {
	object := params{}
	for _, member := range members {
		chance := 1 - g.odd/20
		if member.Optional && member.Name != "flatten" {
			chance = g.given
		}
		if g.random.Float64() < chance && (depth < 3 || !member.Optional) {
			object[member.Name] = g.value(domain, member.Name, member, depth+1)
		}
	}
	return object
}

func (g *generator) value(domain, name string, s schema, depth int) any {
	odd := g.random.Float64() < g.odd
	if slices.Contains(idNames, name) && s.Type != "integer" || name == "entryId" {
		if !odd {
			return "$" + name
		} else if g.random.IntN(2) == 0 {
			return "$stale-" + name
		}
	}
	if s.Ref != "" {
		domain, s = resolve(g.types, domain, s.Ref)
	}
	switch s.Type {
	case "object":
		if len(s.Properties) == 0 { // such as headers
			return params{g.text("", odd).(string): g.text("", odd)}
		}
		return g.object(domain, s.Properties, depth)
	case "array":
		items := []any{}
		for n := pick(g.random, 1, 1, 1, 2, 3); len(items) < n && depth < 5 && (!odd || n > 1); {
			items = append(items, g.value(domain, name, *s.Items, depth+1))
		}
		return items
	case "boolean":
		return name == "flatten" || g.random.IntN(3) > 0
	case "integer", "number":
		return g.number(name, s.Type, odd)
	}
	if len(s.Enum) == 0 {
		return g.text(name, odd)
	}
	if value := pick(g.random, s.Enum...); !odd || g.random.IntN(2) == 0 {
		return value
	}
	return pick(g.random, "flat", "", strings.ToUpper(s.Enum[0]))
}

func (g *generator) number(name, kind string, odd bool) any {
	switch lower := strings.ToLower(name); {
	case odd && kind == "integer":
		return pick(g.random, oddIntegers...)
	case odd:
		return pick(g.random, oddNumbers...)
	case strings.HasPrefix(name, "paper"):
		return pick(g.random, 3, 10)
	case strings.HasSuffix(lower, "width"), strings.HasSuffix(lower, "height"), name == "responseCode", name == "speed":
		return pick(g.random, 200, 302, 600)
	}
	return pick(g.random, 1, 1, 1, 0, 2, 20)
}

func (g *generator) text(name string, odd bool) any {
	lower := strings.ToLower(name)
	isAddress := strings.Contains(lower, "url") || strings.Contains(lower, "origin") || strings.Contains(lower, "proxy") || name == "storageKey"
	switch {
	case isAddress && odd:
		return pick(g.random, "", "data:,", "about:blank", "-1", otherSite(g.site)+"/guards/page")
	case isAddress:
		return g.site + "/"
	case odd:
		return pick(g.random, oddStrings...)
	}
	return pick(g.random, "AAAA", "AAAA", "1")
}
