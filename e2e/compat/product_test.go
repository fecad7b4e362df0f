package compat

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A product is one version of browserpool. Its names are those that its binary owns up to. Where that
// cannot list them, it is asked about each one that is listed already or is quoted anywhere in its source.
type product struct {
	checkout, binary string
	start            harness.Starter
}

func namesOf(t *testing.T, p product, listed names) names {
	found, source := names{}, p.source(t, "capture", "cdp", "cmd", "internal", "limiter", "pool", "proxy")
	p.addCommands(t, found, source)
	p.addSettings(t, found)
	p.addServed(t, found, listed, source)

	// No one run shows these: some metrics need certain settings, and the stand-in accepts any flag.
	for _, name := range matches(`"(browserpool_[a-z_]*[a-z])"`, source) {
		found.add("metric %s", name)
	}
	for _, name := range matches(`"(BROWSERPOOL_[A-Z_]+)[="]`, source) {
		found.add("variable %s", name)
	}
	standIn := read(t, filepath.Join(p.checkout, "cmd/browserpool-chrome/commandline.go")) + p.source(t, "internal/chromeflag")
	for _, name := range matches(`"([a-z-]+)"`, strings.Join(matches(`case (".*"):`, standIn), "")) {
		found.add("flag browserpool-chrome --%s", name)
	}
	return found
}

// source joins the Go files under folders, apart from tests.
func (p product) source(t *testing.T, folders ...string) string {
	var source strings.Builder
	for _, folder := range folders {
		err := filepath.WalkDir(filepath.Join(p.checkout, folder), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				source.WriteString(read(t, path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return source.String()
}

// matches returns each text that the pattern's first group matches, once.
func matches(pattern, text string) []string {
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	return slices.Sorted(maps.Keys(found))
}

// ask returns all that a command prints, whether or not it succeeds.
func (p product) ask(environment []string, args ...string) string {
	cmd := exec.Command(p.binary, args...)
	cmd.Env = append(os.Environ(), environment...)
	output, _ := cmd.CombinedOutput()
	return string(output)
}

func (p product) addCommands(t *testing.T, found names, source string) {
	aliases := matches(`aliases:"([a-z-]+)"`, source) // help leaves them out
	for _, entry := range matches(`(?m)^ +'(/.*)' ;;`, p.ask(nil, "completion", "bash")) {
		path, offers, _ := strings.Cut(entry, "'")
		words := strings.Split(path[1:], "/")
		command := "browserpool " + strings.Join(words, " ")
		found.add("command %s", command)
		help := p.ask(nil, append(words, "--help")...)
		for _, flag := range matches(`(--[\w-]+)`, offers) {
			found.add("flag %s %s", command, flag)
		}
		for _, pair := range matches(`(?m)^  (-\w, --[a-z-]+)`, help) {
			found.add("flag %s %s", command, pair)
		}
		for _, alias := range aliases {
			if p.ask(nil, append(words, "--"+alias+"=", "--help")...) == help {
				found.add("flag %s --%s", command, alias)
			}
		}
	}
}

func (p product) addSettings(t *testing.T, found names) {
	config := filepath.Join(t.TempDir(), "pool.yaml")
	withFile := func(text string) string {
		write(t, config, text)
		return p.ask(nil, "config", "--config="+config)
	}
	keys := matches(`(?m)^([a-z-]+) `, p.ask(nil, "config"))
	if answer := withFile(strings.Join(append(keys, "tenants"), ":\n") + ":\n"); !strings.HasPrefix(answer, "SETTING") {
		t.Errorf("the config file does not take every setting: %s", answer)
	}
	const stray = "BROWSERPOOL_STRAY"
	variables := []string{stray + "="}
	for _, key := range keys {
		variable := "BROWSERPOOL_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
		variables = append(variables, variable+"=")
		found.add("setting %s", key)
		found.add("variable %s", variable)
	}
	if unknown := matches(`warning: (\w+)`, p.ask(variables, "config")); !slices.Equal(unknown, []string{stray}) {
		t.Errorf("the variables that name no setting are %q, want only %s", unknown, stray)
	}
	_, known, _ := strings.Cut(withFile("tenants:\n- stray: 1\n"), "the keys here are ")
	for _, key := range matches(`([a-z-]+)`, known) {
		found.add("tenant-key %s", key)
	}
}
