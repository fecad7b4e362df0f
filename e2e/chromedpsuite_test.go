//go:build chromedpsuite

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// launchTests are chromedp's tests of launching a process, which a running Chrome cannot pass.
// e2e/README.md lists them.
var launchTests = []string{
	"TestCombinedOutput",
	"TestExecAllocatorPipeStartFailure",
	"TestExecAllocatorPipeStartFailure/pipe_not_open",
	"TestGracefulBrowserShutdown",
}

// TestChromedpSuite runs the tests of the chromedp module twice. It takes minutes: make test-chromedp.
func TestChromedpSuite(t *testing.T) {
	suite := buildChromedpSuite(t)
	var bare, proxied suiteResults
	t.Run("run", func(t *testing.T) {
		t.Run("bare", func(t *testing.T) {
			t.Parallel()
			bare = suite.run(t, harness.BareChrome(t, harness.HeadlessShell(t)))
		})
		t.Run("proxied", func(t *testing.T) {
			t.Parallel()
			node := harness.StartNode(t, "--allow-host-files", "--max-sessions=50", "--max-pages=500")
			proxied = suite.run(t, harness.Build(t, "cmd/browserpool-chrome"), "BROWSERPOOL_URL="+node.URL(recording))
		})
	})
	if t.Failed() {
		return
	}

	passedBare, passedBoth := 0, 0
	for name, verdict := range bare.verdicts {
		if verdict != "PASS" {
			t.Logf("on a bare Chrome: %s %s", verdict, name)
			continue
		}
		passedBare++
		switch passed, excused := proxied.verdicts[name] == "PASS", slices.Contains(launchTests, name); {
		case passed && excused:
			t.Errorf("%s passes through the proxy; take it off the list of exceptions", name)
		case passed:
			passedBoth++
		case !excused:
			t.Errorf("%s passes only on a bare Chrome", name)
		}
	}
	t.Logf("of %d tests, %d pass on a bare Chrome, and %d of those through the proxy", len(bare.verdicts), passedBare, passedBoth)
	if passedBare < len(bare.verdicts)*9/10 {
		t.Errorf("too few pass on a bare Chrome for a comparison:\n%s", bare.output)
	}
	if t.Failed() {
		t.Logf("through the proxy:\n%s", proxied.output)
	}
}

// chromedpSuite is the compiled tests, and the folder that they came from.
type chromedpSuite struct{ binary, source string }

type suiteResults struct {
	verdicts map[string]string // PASS, FAIL or SKIP, for each test, subtest and example
	output   string            // without the lines about progress and passes
}

var (
	verdictLine = regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL|SKIP): (\S+)`)
	routineLine = regexp.MustCompile(`(?m)^\s*(=== (RUN|PAUSE|CONT)|--- PASS).*\n`)
	lastLine    = regexp.MustCompile(`(?m)^(PASS|FAIL)\n\z`)
)

func buildChromedpSuite(t *testing.T) chromedpSuite {
	const module = "github.com/chromedp/chromedp"
	binary := filepath.Join(t.TempDir(), "chromedp.test")
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-o", binary, module).CombinedOutput(); err != nil {
		t.Fatalf("compile chromedp's tests: %v\n%s", err, output)
	}
	source, err := exec.Command("go", "list", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		t.Fatalf("find chromedp's source: %v", err)
	}
	return chromedpSuite{binary, strings.TrimSpace(string(source))}
}

func (s chromedpSuite) run(t *testing.T, chrome string, env ...string) suiteResults {
	// ExampleFullScreenshot visits a public site, and ends the whole run if it can't.
	cmd := exec.Command(s.binary, "-test.v", "-test.timeout=15m", "-test.parallel=4", "-test.skip=^ExampleFullScreenshot$")
	// The tests read and write in their own folder, and the module cache is read-only.
	cmd.Dir = t.TempDir()
	if err := os.CopyFS(cmd.Dir, os.DirFS(s.source)); err != nil {
		t.Fatal(err)
	}
	// Examples ignore CHROMEDP_TEST_RUNNER, and take the first Chrome on PATH.
	path := t.TempDir()
	if err := os.Symlink(chrome, filepath.Join(path, "headless_shell")); err != nil {
		t.Fatal(err)
	}
	cmd.Env = slices.Concat(os.Environ(), env, []string{"CHROMEDP_TEST_RUNNER=" + chrome, "PATH=" + path + ":" + os.Getenv("PATH")})
	output, err := cmd.CombinedOutput()
	results := suiteResults{verdicts: map[string]string{}, output: routineLine.ReplaceAllString(string(output), "")}
	if !lastLine.Match(output) {
		t.Fatalf("the suite did not run to its end: %v\n%s", err, results.output)
	}
	for _, match := range verdictLine.FindAllStringSubmatch(string(output), -1) {
		results.verdicts[match[2]] = match[1]
	}
	return results
}
