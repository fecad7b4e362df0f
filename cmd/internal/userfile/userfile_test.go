package userfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAListReadsTheSameHoweverItWasSaved(t *testing.T) {
	const a, b = "https://example.com/a?at=1,2#top", "https://example.org/café"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Name\tURL\r\nA\t" + a + "\r\nB\t" + b + "\r\n")
	for name, text := range map[string]string{
		"plain.txt":     a + "\n" + b,
		"windows.txt":   "\ufeff" + a + " \r\n\r\n\u00a0" + b + "\u200b\r\n",
		"old-mac.txt":   a + "\r" + b + "\r",
		"remarks.txt":   "Pages to check\n# shops\n" + a + "  # first\n" + b + "\n",
		"bullets.md":    "- <" + a + ">\n2. example.org/café\n",
		"array.json":    `["` + a + `", "` + b + `"]`,
		"column.csv":    "url\n\"" + a + "\"\n" + b + "\n",
		"unquoted.csv":  a + "\n" + b + "\n",
		"titled.csv":    "sep=;\nOur pages;;\n\nName; Page URL ;Note\nA;" + a + ";\n;;\nCaf\xe9;" + b + ";\"two\nlines\"\nTotal: 2;;\n",
		"two-kinds.csv": "Link,URL\nhttps://example.net/,\"" + a + "\"\nhttps://example.net/," + b + "\n",
		"headless.csv":  "1,\"" + a + "\",x\n2," + b + ",y\n",
		"unicode.txt":   wide,
	} {
		if got, err := URLs(write(t, name, text), "", func(string) {}); strings.Join(got, " ") != a+" "+b {
			t.Errorf("%s: %q (%v)", name, got, err)
		}
	}
	if got, err := URLs(write(t, "moved.csv", "Old,New\n"+b+",example.net\n"), "new", nil); strings.Join(got, " ") != "https://example.net" {
		t.Errorf("by its heading: %q (%v)", got, err)
	}
}

func TestAListThatCouldBeMisreadIsRefused(t *testing.T) {
	for text, words := range map[string]string{
		"https://example.com/\nnot one\n":                  "line 2",
		"htps://example.com/\nhttps://example.com/\n":      "line 1",
		"https://example.com/a https://example.com/b\n":    "more than an address",
		"Page,Link\nhttps://a.example,https://b.example\n": "--column",
		"name,url\nA,https://example.com/?at=1,2\n":        "more columns",
		"https://example.com/caf\xe9\n":                    "UTF-8",
		"PK\x03\x04\x00":                                   "CSV",
		"\n":                                               "no web address",
	} {
		if got, err := URLs(write(t, "list.txt", text), "", func(string) {}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: %q (%v), want a refusal with %q", text, got, err, words)
		}
	}
}

func TestADefinitionReadsTheSameHoweverItWasSaved(t *testing.T) {
	const want = `[{"history":5,"ignore":["#ad"],"name":"2027","paused":true,"startAt":"2027-01-31","urls":["https://example.com/"]}]`
	const fields = "name: 2027\nurls: [example.com/]\nignore:\n  - '#ad' # it rotates\npaused: yes\nhistory: 5\nstartAt: 2027-01-31\n"
	for _, text := range []string{
		fields,
		"\ufeff---\r\n" + strings.ReplaceAll(fields, "\n", "\r\n") + "---\r\n",
		"```yaml\n" + strings.NewReplacer(": 5", `: "5"`, "name: ", "name:\u00a0").Replace(fields) + "```\n",
		"watches:\n- " + strings.ReplaceAll(fields, "\n", "\n  "),
		strings.ReplaceAll(want, ",", ",\n\t"),
	} {
		found, err := readWatches(write(t, "watch", text))
		if got, _ := json.Marshal(found); string(got) != want {
			t.Errorf("%q: %s (%v)", text, got, err)
		}
	}
}

func TestWhatYAMLWouldMisreadIsRefused(t *testing.T) {
	for _, text := range []string{"ignore: #ad", "ignore:\n- #ad\n- nav", "include: main #price", "schedule: */5 * * * *"} {
		if got, err := readWatches(write(t, "watch", text)); err == nil || !strings.Contains(err.Error(), "quotes") {
			t.Errorf("%q: %s (%v)", text, got, err)
		}
	}
}

func TestJSONWithACommentIsRefusedAsJSON(t *testing.T) {
	const body = "{\n  \"name\": \"Kettle\",\n  \"url\": \"example.com\"\n}"
	if got, err := readWatches(write(t, "watch", "// mine\n"+body)); err == nil || !strings.Contains(err.Error(), "not valid JSON") {
		t.Errorf("%s (%v)", got, err)
	}
}
