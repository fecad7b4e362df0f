//go:build unix

package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/browserpool/browserpool/cmd/internal/settings"
)

func TestUsageErrorsQuoteNoSecret(t *testing.T) {
	const address = "ws://h/?token=hunter2"
	for line, want := range map[string]string{
		"bench a=" + address + " --json b=" + address: "no flag between them",
		address:                      "unknown command",
		"statsu":                     `did you mean "status"`,
		"serve --token a hunter2":    "unexpected argument",
		"serve --token:hunter2":      "--name=VALUE",
		"serve --tokn=hunter2":       "unknown flag --tokn",
		"bench --samples " + address: "a whole number",
		"bench --pause " + address:   "a duration",
		"status --json=" + address:   "true or false",
		"kill":                       "<name>",
	} {
		_, err := newParser(new(commands)).Parse(strings.Fields(line))
		if err == nil {
			t.Fatalf("%s was accepted", line)
		}
		if got := settings.Explain(err).Error(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestManualListsNoFlagThatIsGone(t *testing.T) {
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	flags := newParser(new(commands)).Model.Children[0].Flags
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)` \\|").FindAllStringSubmatch(string(manual), -1) {
		if !slices.ContainsFunc(flags, func(flag *kong.Flag) bool { return flag.Name == row[1] }) {
			t.Errorf("docs/settings.md has a row for --%s, which serve does not take", row[1])
		}
	}
}
