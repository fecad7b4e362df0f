package guards

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// domain is one entry of Chrome's /json/protocol.
type domain struct {
	Domain   string
	Types    []schema
	Commands []command
}

type command struct {
	Name       string   `json:"name"`
	Parameters []schema `json:"parameters"`
	domain     string
}

func (c command) method() string { return c.domain + "." + c.Name }

// schema describes a type, a parameter or a property.
type schema struct {
	ID         string   `json:"id,omitempty"`
	Name       string   `json:"name,omitempty"`
	Type       string   `json:"type,omitempty"`
	Ref        string   `json:"$ref,omitempty"`
	Optional   bool     `json:"optional,omitempty"`
	Enum       []string `json:"enum,omitempty"`
	Items      *schema  `json:"items,omitempty"`
	Properties []schema `json:"properties,omitempty"`
}

func typesOf(domains []domain) map[string]schema {
	types := map[string]schema{}
	for _, d := range domains {
		for _, definition := range d.Types {
			types[d.Domain+"."+definition.ID] = definition
		}
	}
	return types
}

// resolve follows a reference made in a domain, and returns the type with its own domain.
func resolve(types map[string]schema, domain, ref string) (string, schema) {
	if other, local, ok := strings.Cut(ref, "."); ok {
		domain, ref = other, local
	}
	return domain, types[domain+"."+ref]
}

// readProtocol asks a Chrome of its own, since a node's Chrome has no debugging port.
func readProtocol(t *testing.T, chrome string) []domain {
	t.Helper()
	cmd := exec.Command(chrome, "--headless", "--no-sandbox", "--remote-debugging-port=0", "--user-data-dir="+t.TempDir(),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "about:blank")
	bare := harness.Start(t, cmd)
	var address []string
	harness.Eventually(t, func() error {
		if address = regexp.MustCompile(`ws://(127[^/]+)/\S+\n`).FindStringSubmatch(bare.Stderr()); address == nil {
			return errors.New("the browser has printed no address")
		}
		return nil
	})
	defer func() {
		_ = harness.Connect(t, strings.TrimSpace(address[0])).Call("", "Browser.close", nil, nil) // It may exit before it replies.
		bare.Wait()
	}()
	host := address[1]
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host+"/json/protocol", nil)
	if err != nil {
		t.Fatal(err)
	}
	var protocol struct{ Domains []domain }
	if err := json.Unmarshal([]byte(harness.Do(t, request).Body), &protocol); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(protocol.Domains, func(d domain) bool { return d.Domain == "Target" && len(d.Commands) > 0 }) {
		t.Fatal("the protocol lists no Target commands")
	}
	for _, d := range protocol.Domains {
		for i := range d.Commands {
			d.Commands[i].domain = d.Domain
		}
	}
	return protocol.Domains
}

// policy is shared mode's verdict by command or domain.
type policy map[string]string

// readPolicy reads the manual's table, which package cdp tests against the code.
func readPolicy(t *testing.T) policy {
	t.Helper()
	manual, err := os.ReadFile(harness.Path("docs/protocol.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(manual), "## The policy")
	p := policy{}
	for line := range strings.Lines(table) {
		if cells := strings.Split(line, "|"); strings.HasPrefix(line, "| `") {
			for name := range strings.SplitSeq(cells[1], ",") {
				p[strings.Trim(name, " `")] = strings.TrimSpace(cells[2])
			}
		}
	}
	return p
}

// verdict is "" for a command that the table doesn't decide.
func (p policy) verdict(domain, command string) string {
	if verdict, ok := p[domain+"."+command]; ok || decidedByCommand(domain) {
		return verdict
	}
	return p[domain]
}

func decidedByCommand(domain string) bool {
	return domain == "Target" || domain == "Browser" || domain == "Storage"
}

func checkPolicyIsComplete(t *testing.T, domains []domain) {
	p := readPolicy(t)
	for _, d := range domains {
		if !decidedByCommand(d.Domain) {
			if p[d.Domain] == "" {
				t.Errorf("the policy doesn't decide the domain %s", d.Domain)
			}
			continue
		}
		for _, command := range d.Commands {
			if p.verdict(d.Domain, command.Name) == "" {
				t.Errorf("the policy doesn't decide %s.%s", d.Domain, command.Name)
			}
		}
	}
}

// checkRefusals looks for the proxy's own words, so that an error of Chrome's doesn't count.
func checkRefusals(t *testing.T, domains []domain, c *client) {
	p := readPolicy(t)
	for _, d := range domains {
		for _, command := range d.Commands {
			method, verdict := d.Domain+"."+command.Name, p.verdict(d.Domain, command.Name)
			for _, kind := range kinds {
				switch {
				case verdict == "refused":
					expectError(t, method+" on "+kind, c.Call(c.sessions[kind], method, nil, nil), "is refused")
				case verdict == "passed, except to the browser" && isBrowser(kind):
					words := "wasn't found"
					if slices.Contains([]string{"Fetch", "Security", "Storage"}, d.Domain) {
						words = "whole shared browser"
					}
					expectError(t, method+" on "+kind, c.Call(c.sessions[kind], method, nil, nil), words)
				}
			}
		}
	}
}
