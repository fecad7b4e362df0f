package cdp

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table in docs/protocol.md")

func TestEachNameHasOneRow(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range policy {
		for name := range strings.FieldsSeq(r.names) {
			if seen[name] {
				t.Errorf("%s has two rows", name)
			}
			seen[name] = true
		}
	}
}

func TestUnlistedCommandsAreRefusedInASharedBrowser(t *testing.T) {
	for _, method := range []string{"Novel.enable", "Browser.novel", "Storage.novel", "Target.novel", "page.navigate", "Target.CreateTarget"} {
		if got := ruleFor(method, Shared).verdict; got != refused {
			t.Errorf("%s is %s", method, got)
		}
	}
}

func TestManualShowsThePolicy(t *testing.T) {
	const path, heading = "../docs/protocol.md", "| Commands, or the rest of a domain | Shared, or on a profile | Dedicated |\n|---|---|---|\n"
	describe := func(r rule) string {
		if r.verdict == passed && r.reach == notBrowser {
			return "passed, except to the browser"
		}
		return string(r.verdict)
	}
	var table strings.Builder
	for _, r := range policy {
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", strings.Join(strings.Fields(r.names), "`, `"), describe(r.shared), describe(r.dedicated))
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, shown, _ := strings.Cut(string(page), heading)
	if *update {
		if err := os.WriteFile(path, []byte(prose+heading+table.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if shown != table.String() {
		t.Error("docs/protocol.md is out of date; run: go test ./cdp -run ManualShowsThePolicy -update")
	}
}
