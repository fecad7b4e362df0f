package fault

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestManualHasEveryCodeAndEnding(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var manual string
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual += string(text)
	}
	named := map[string]bool{}
	for _, code := range Codes() {
		row := "| `" + code.Name + "` |"
		if code == BadScript { // which is told with a script's format
			row = "`" + code.Name + "`"
		}
		if named[code.Name] || !strings.Contains(manual, row) {
			t.Errorf("the code %s is in the table twice, or has no row in the manual", code.Name)
		}
		named[code.Name] = true
	}
	for _, ending := range Endings() {
		if !strings.Contains(manual, "| `"+ending.Reason+"` |") {
			t.Errorf("the manual has no row for the ending %s", ending.Reason)
		}
		if len(ending.Error()) > 123 {
			t.Errorf("%q does not fit a close frame", ending)
		}
	}
}

func TestOnlyWhatQuotesAPageKeepsAStrayCredential(t *testing.T) {
	const quoted = "2?token=secret"
	if refusal := BadOption.Errorf("%q", quoted); refusal.Message != `"2?token=..."` || QuotesPage(refusal) {
		t.Errorf("got %+v", refusal)
	}
	if refusal := NoElement.Errorf("%s", quoted); refusal.Message != quoted || !QuotesPage(refusal) {
		t.Errorf("got %+v", refusal)
	}
}
