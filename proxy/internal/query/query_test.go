package query

import (
	"os"
	"strings"
	"testing"
)

func TestManualListsEveryOption(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range connectOptions {
		if !strings.Contains(string(manual), "| `"+name+"` |") {
			t.Errorf("docs/api.md has no row for %s", name)
		}
	}
}
