package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// tutorial is followed from top to bottom in one shell, against a node with the flags that it gives.
const tutorial = "docs/getting-started.md"

// shellPrelude makes a refusal fail curl. It checks the flags of "serve" in place of
// serving, since the manual's servers have fixed ports and name other machines.
const shellPrelude = `
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
browserpool() { if [ "$1" = serve ]; then "$BINARY" config "${@:2}"; else "$BINARY" "$@"; fi; }
await_waiter() { for _ in $(seq 200); do browserpool sessions | grep -q waiting && return; sleep 0.1; done; false; }
ended_job() {
	id=$(browserpool job list --json | grep -Eo '[0-9a-z]{24}' | head -1)
	browserpool job fetch "$id" -o fetched >&2
	echo "$id"
}
`

// unrunnable has a part of each shell snippet that is not run here, and why.
var unrunnable = map[string]string{
	"make ":              "it builds or tests this checkout",
	"docker ":            "it needs a Docker engine",
	"kubectl ":           "it needs a cluster",
	"systemctl ":         "it changes the machine",
	"npm test":           "e2e/standin runs such suites",
	"browserpool tunnel": "it takes a fixed port; e2e/standin runs it on another",
	"--tls-cert ":        "it reads the operator's files; e2e/https has its own",
	"profile login ":     "it waits for a person, whom e2e/profiles plays",
	"profile reserve ":   "it opens a window; e2e/profiles runs it with a headless Chrome",
	"end_handoff":        "it waits for a person, whom e2e/script plays",
}

// snippetOutput has a pattern, for each page with a snippet that runs, that its output must match.
var snippetOutput = map[string]string{
	"README.md":        `(?s)# Example Domain.*"success": ?true.*"queued".*capacity +20 +--capacity`,
	"docs/browsers.md": `upstream +http://chrome-1:9222 http://chrome-2:9222`,
	"docs/cache.md":    `"entries": ?0`,
	"docs/cookies.md":  `shop +2 `,
	"docs/egress.md":   `egress-deny +\*\.ads\.example`,
	"docs/fleet.md":    `(?s)capacity +20 .*capacity +0 `,
	"docs/handoff.md":  `(?s)"state": ?"open".*"note": ?"Please log in"`,
	"docs/jobs.md":     `(?s)"state": ?"queued".*"state": ?"done"`,
	"docs/parking.md":  `"parked": ?\[\]`,
	"docs/render.md":   `(?s)<h1>Example Domain.*# Example Domain.*"selector": ?"a".*Example Domain.*"selector": ?"a"`,
	"docs/scripts.md":  `(?s)"heading": ?\{[^}]*Example Domain`,
	"docs/sessions.md": `(?s)"success": ?true.*"text": ?"Example Domain.*"success": ?true`,
	"docs/storage.md":  `results-bucket +https://`,
	"docs/tls.md":      `(?s)domain +pool\.example\.com.*OK`,
	"docs/watches.md":  `(?s)"schedule": ?"daily".*mail-from +Watches`,

	"docs/encryption.md": `encryption-key +\(hidden\) +BROWSERPOOL_ENCRYPTION_KEY`,

	tutorial: `(?s)ok +chrome.*capacity +1 +--capacity.*\nAn example\n.*# Example Domain.*"text": ?"Example Domain.*` +
		`\ndemo [^\n]* kept .* waiting .*\nAn example\n`,
}

var (
	shellSnippet = regexp.MustCompile("(?s)```sh\n(.*?)```")
	savedFile    = regexp.MustCompile(` (?:-o|--output) (\S+)`)
	serveLine    = regexp.MustCompile(`(?m)^(#|export |.*browserpool serve).*`)
	foreignHost  = regexp.MustCompile(`://[^1]|[ /]example\.|localhost|:922\d\b`)
)

func TestManualsShellSnippetsRun(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(harness.Path("docs/*.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range append(pages, harness.Path("README.md")) {
		page, script := strings.TrimPrefix(path, harness.Path(".")+"/"), ""
		for _, match := range shellSnippet.FindAllStringSubmatch(manualFile(t, page), -1) {
			switch {
			case !canRun(match[1]):
			case page == tutorial:
				script += match[1]
			default:
				script += "(\n" + match[1] + ")\n"
			}
		}
		want := snippetOutput[page]
		if (script == "") != (want == "") {
			t.Errorf("%s: the snippets to run are %q, and the output to expect is %q", page, script, want)
		} else if script != "" {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				runSnippets(t, page, script, want)
			})
		}
	}
}

func canRun(snippet string) bool {
	for part := range unrunnable {
		if strings.Contains(snippet, part) {
			return false
		}
	}
	return true
}

func runSnippets(t *testing.T, page, script, want string) {
	site, dir := harness.StartSite(t), t.TempDir()
	site.HandleFunc("/site/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><title>An example</title><main><h1>Example Domain</h1><p><a href="/">More</a></main>`)
	})
	// Nothing is mailed until a watched page changes, so the site's port will do for the mail server.
	flags := []string{
		"--warm-pages=0", "--admin-listen=127.0.0.1:0",
		"--smtp=" + strings.Replace(site.URL, "http", "smtp", 1), "--mail-from=watch@example.com",
	}
	if page == tutorial {
		flags = strings.Fields(strings.TrimPrefix(serveLine.FindString(script), "browserpool serve"))
	}
	node := harness.StartNode(t, flags...)
	public := node.Addr
	admin := cmp.Or(strings.Trim(strings.TrimPrefix(node.WaitLog("listening").Text("admin"), "http://"), "/"), public)
	if strings.Contains(script, "/sessions/checkout/") {
		harness.Connect(t, node.URL("session=checkout"))
	}
	node.Addr = admin // where the harness reads /status
	for name, content := range map[string]string{
		"invoice.html": "<h1>Invoice</h1>",
		"print.css":    "h1 { color: navy }",
		"margins.json": `{"options": {"margin": {"top": "2cm"}}}`,
		"pages.csv":    "name,url\nfirst," + site.URL + "/site/\n",
		"cookies.txt":  "# Netscape HTTP Cookie File\nshop.example\tFALSE\t/\tFALSE\t0\tcart\tb\n",
		"state.json":   `{"cookies": [{"name": "user", "value": "a", "domain": "shop.example", "path": "/", "expires": -1}], "origins": []}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	example := site.URL + "/site"
	script = strings.NewReplacer(
		"localhost:9222", public, "127.0.0.1:9222", public, "pool.internal:9222", public, "127.0.0.1:9224", admin,
		"https://example.com", example, "https://example.org", example, " example.com", " "+example,
		"node e2e/", "node "+harness.Path("e2e")+"/", " &\n", " &\nawait_waiter\n",
		"6637aaa2b501evp24wutocde", "$(ended_job)", "wait=10m", "wait=1ms", "seconds=30", "seconds=1", "go tool pprof", "gzip --test --verbose <", // pprof takes long to compile
	).Replace(script)
	if host := foreignHost.FindString(serveLine.ReplaceAllString(script, "")); host != "" {
		t.Fatalf("this would call an address that is not the test's own, at %q:\n%s", host, script)
	}

	shell := exec.Command("bash", "-e", "-c", shellPrelude+script)
	shell.Dir = dir
	shell.Env = append(os.Environ(), "BINARY="+harness.Binary(t), "BROWSERPOOL_URL=http://"+public, "BROWSERPOOL_DATA_DIR="+t.TempDir())
	expectOutput(t, shell, 0, want)
	for _, match := range savedFile.FindAllStringSubmatch(script, -1) {
		saved, _ := filepath.Glob(filepath.Join(dir, match[1]) + strings.Repeat("/*", strings.Count(match[1], "/")))
		if len(saved) == 0 || slices.ContainsFunc(saved, isEmptyFile) {
			t.Errorf("nothing was saved in %s", match[1])
		}
	}
}

func isEmptyFile(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Size() == 0
}
