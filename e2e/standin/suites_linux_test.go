package standin

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func expectPass(t *testing.T, runner *harness.Process, want string) {
	t.Helper()
	// A suite may take longer than one wait, as long as it keeps printing.
	for printed := ""; !runner.Exited(); printed = runner.Stdout() {
		harness.Eventually(t, func() error {
			if runner.Exited() || runner.Stdout() != printed {
				return nil
			}
			return fmt.Errorf("the runner has printed nothing since %q", printed[max(0, len(printed)-200):])
		})
	}
	if code := runner.Wait(); code != 0 || !strings.Contains(runner.Stdout(), want) {
		t.Errorf("exit code %d, want 0 and %q in the output", code, want)
	}
}

// The scripts are those of docs/ci.md. Each suite has its dev server on port 3000, and checks that it reaches its own.
func TestTwoTenantsSuitesPassAtOnceFromOtherMachines(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "--egress=public")
	playwright := f.startRunner(t, "token=web-secret&localhost=3000", "suites/playwright", `
		unset PLAYWRIGHT_BROWSERS_PATH; export XDG_CACHE_HOME=$TMPDIR/cache
		export GITHUB_ACTIONS=true GITHUB_RUN_ID=812 GITHUB_JOB=test BROWSERPOOL_RECORD_LIST=$TMPDIR/records.txt
		browserpool-chrome --link-playwright
		playwright test
		cat "$BROWSERPOOL_RECORD_LIST"`)
	f.awaitRunning(t, "web")
	puppeteer := f.startRunner(t, "token=api-secret&localhost=3000", "suites/puppeteer", `
		export PUPPETEER_EXECUTABLE_PATH=$(command -v browserpool-chrome)
		node --test --test-reporter=tap`)
	f.awaitRunning(t, "web", "api")
	expectPass(t, puppeteer, "# pass 10\n")
	expectPass(t, playwright, " 40 passed")
	if used := len(f.host.Logs("session started")); used != 4 {
		t.Errorf("the suites had %d sessions, want one for each of three workers and one for Puppeteer", used)
	}
	want := []string{"build:812 job:test worker:0", "build:812 job:test worker:1", "build:812 job:test worker:2"}
	if got := listedRecords(t, f.as("web"), playwright.Stdout()); !slices.Equal(got, want) {
		t.Errorf("the records that Playwright's run listed have the labels %q, want %q", got, want)
	}
}

func TestOtherMachines(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "--allow-host-files")

	// Karma also asks for debugging port 9222, which is taken here.
	t.Run("Karma", func(t *testing.T) {
		t.Parallel()
		karma := f.startRunner(t, "token=web-secret&localhost=9876&strictFlags=true", "suites/karma", `
			CHROME_BIN=$(command -v browserpool-chrome) karma start karma.conf.cjs`)
		expectPass(t, karma, "Executed 1 of 1 SUCCESS")
	})

	// The script's dev server takes the port that the site has on the farm's machine.
	t.Run("the tunnel", func(t *testing.T) {
		t.Parallel()
		site, err := url.Parse(harness.StartSite(t).URL)
		if err != nil {
			t.Fatal(err)
		}
		script := f.startRunner(t, "token=api-secret", "scripts", fmt.Sprintf(`
			mkfifo $TMPDIR/address
			%s tunnel > $TMPDIR/address &
			read address < $TMPDIR/address
			node tunnel.mjs $address %s
			kill $!
			wait $!`, harness.Binary(t), site))
		script.ExpectLine("with the option: Shop Shop Shop")
		script.ExpectLine("without it: " + harness.SiteTitle)
		script.ExpectLine("for another port: " + harness.SiteTitle)
		script.ExpectLine("Puppeteer's upload is whole: true")
		script.ExpectLine("a missing file: no such file or directory")
		script.ExpectLine("a file: URL: // Connects through")
		script.ExpectLine("Playwright's upload is whole: true")
		script.ExpectLine("Playwright's download is whole: true")
		onlyRecords := regexp.MustCompile(`^(browserpool: record http://\S+/records/\w+.*\n)+$`)
		if code := script.Wait(); code != 0 || !onlyRecords.MatchString(script.Stderr()) {
			t.Errorf("the exit code is %d; want 0, and no line on stderr but the addresses of records", code)
		}
	})
}
