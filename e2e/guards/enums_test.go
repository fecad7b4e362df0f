package guards

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var update = flag.Bool("update", false, "rewrite cdp/protocol.json from the installed Chrome")

// A refusal lists the values that the node allows, so this compares them all with the installed Chrome's.
func TestEveryEnumIsCheckedAsChromeDescribesIt(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		domains, p := readProtocol(t, chrome), readPolicy(t)
		types := typesOf(domains)
		if *update {
			writeDescription(t, chrome, domains)
			return
		}
		c := newClient(t, startShared(t, chrome).URL(), startSite(t), "alpha")
		// A node takes a moment to learn the protocol of a Chrome other than the one that it was built for.
		harness.Eventually(t, func() error {
			checked := 0
			for _, d := range domains {
				for _, command := range d.Commands {
					if p.verdict(d.Domain, command.Name) == "refused" {
						continue
					}
					for _, s := range strangers(types, d.Domain, schema{Properties: command.Parameters}, nil) {
						if command.method() == "Page.setDownloadBehavior" {
							s.enum = slices.Insert(slices.Clone(s.enum), 2, "allowAndName") // as Browser's has
						}
						want := fmt.Sprintf("%s must be one of %s, not", s.path[1:], strings.Join(s.enum, ", "))
						if err := c.Call(c.page.SessionID, command.method(), s.value.(params), nil); err == nil || !strings.Contains(err.Error(), want) {
							return fmt.Errorf("%s %v: got %s, want %q; run go generate ./cdp", command.method(), s.value, fmt.Sprint(err), want)
						}
						checked++
					}
				}
			}
			if checked < 100 {
				t.Errorf("the protocol has only %d enums", checked)
			}
			return nil
		})

		// Stock clients rely on Chrome's own answers to these.
		c.Must(c.page.SessionID, "Network.setCookie", params{"name": "a", "value": "b", "url": c.site, "sameSite": "no_restriction", "priority": "medium"}, nil)
		c.Must(c.page.SessionID, "Page.setDownloadBehavior", params{"behavior": "allowAndName", "downloadPath": "saved"}, nil)
		expectError(t, "a new permission", c.Call("", "Browser.grantPermissions", params{"permissions": []string{"novel"}}, nil), "Unknown permission type")
	})
}

// A stranger is a value that has, at path, a string outside an enum.
type stranger struct {
	value any
	path  string
	enum  []string
}

// strangers returns one for each enum in a schema. A type that contains itself is entered twice.
func strangers(types map[string]schema, domain string, s schema, entered []string) (all []stranger) {
	switch {
	case s.Ref != "":
		domain, s = resolve(types, domain, s.Ref)
		if slices.Contains([]string{"CookieSameSite", "CookiePriority", "PermissionType"}, s.ID) || strings.Count(strings.Join(entered, ""), "<"+s.ID+">") > 1 {
			return nil
		}
		return strangers(types, domain, s, append(slices.Clip(entered), "<"+s.ID+">"))
	case s.Enum != nil:
		return []stranger{{value: "flat", enum: s.Enum}}
	case s.Items != nil:
		for _, item := range strangers(types, domain, *s.Items, entered) {
			all = append(all, stranger{[]any{item.value}, item.path, item.enum})
		}
	}
	for _, property := range s.Properties {
		for _, member := range strangers(types, domain, property, entered) {
			all = append(all, stranger{params{property.Name: member.value}, "." + property.Name + member.path, member.enum})
		}
	}
	return all
}

// writeDescription keeps the parameters that may lead to an enum or a number, and the types that they need, one to a line.
func writeDescription(t *testing.T, chrome string, domains []domain) {
	types, needed, p := typesOf(domains), map[string]schema{}, readPolicy(t)
	var trim func(domain string, s schema) (schema, bool)
	trim = func(domain string, s schema) (schema, bool) {
		s.Optional = false
		switch {
		case s.Ref != "":
			domain, definition := resolve(types, domain, s.Ref)
			name := domain + "." + definition.ID
			if _, met := needed[name]; met {
				return s, true
			}
			needed[name] = definition
			definition, keep := trim(domain, definition)
			if needed[name] = definition; !keep {
				delete(needed, name)
			}
			return s, keep
		case s.Items != nil:
			items, keep := trim(domain, *s.Items)
			s.Items = &items
			return s, keep
		}
		all := s.Properties
		s.Properties = nil
		for _, property := range all {
			if property, keep := trim(domain, property); keep {
				s.Properties = append(s.Properties, property)
			}
		}
		return s, s.Enum != nil || s.Type == "integer" || s.Type == "number" || s.Properties != nil
	}
	line := func(value any) string {
		encoded, _ := json.Marshal(value) // Plain values always encode.
		return "\n" + string(encoded)
	}
	commandLines, typeLines := map[string][]string{}, map[string][]string{}
	for _, d := range domains {
		for _, c := range d.Commands {
			if p.verdict(d.Domain, c.Name) == "refused" {
				continue
			}
			if s, keep := trim(d.Domain, schema{Properties: c.Parameters}); keep {
				commandLines[d.Domain] = append(commandLines[d.Domain], line(command{Name: c.Name, Parameters: s.Properties}))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		domain, _, _ := strings.Cut(name, ".")
		typeLines[domain] = append(typeLines[domain], line(needed[name]))
	}
	var entries []string
	for _, d := range domains {
		if types, commands := typeLines[d.Domain], commandLines[d.Domain]; types != nil || commands != nil {
			entries = append(entries, fmt.Sprintf("\n{\"domain\":%q,\"types\":[%s\n],\"commands\":[%s\n]}", d.Domain, strings.Join(types, ","), strings.Join(commands, ",")))
		}
	}
	var version struct{ Product string }
	harness.Connect(t, startShared(t, chrome).URL()).Must("", "Browser.getVersion", nil, &version)
	major := strings.FieldsFunc(version.Product, func(r rune) bool { return r == '/' || r == '.' })[1]
	text := fmt.Sprintf("{\"chrome\":%q,\"domains\":[%s\n]}\n", major, strings.Join(entries, ","))
	if err := os.WriteFile(harness.Path("cdp/protocol.json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
