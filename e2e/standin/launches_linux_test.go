package standin

import (
	"strings"
	"testing"
)

// Each launch is strict, so its launcher's default flags must need nothing of the server.
func TestLaunchHasTheRunnersFilesProxiesAndPreferences(t *testing.T) {
	t.Parallel()
	f := startFarm(t)
	for name, test := range map[string]struct{ query, script, lines string }{
		"file URLs": {"&localhost=3000", "runner-files.mjs", `
			on the command line: Next
			Puppeteer: TOP/work/my%20site/index.html Café classic,3px,7,true frame
			text is left alone: 15
			a popup: Next
			../../named/dot.svg true
			../../outside/dot.svg false
			../link/dot.svg false
			..%2F..%2Foutside/dot.svg false
			../.hidden/dot.svg false
			a script's fetch: refused
			a JSON module: refused
			a preload: refused
			a text as a script: refused
			a track: refused
			a framed text is readable: false
			a link: Next
			and back: Café
			setContent: 7,15
			a web frame goes to: chrome-error://chromewebdata/
			a query and a fragment: ?a={b}#/c#d
			another page that knows the address: false
			missing: net::ERR_FILE_NOT_FOUND at TOP/work/absent.html
			outside: true
			intercepted: 200 classic
			Playwright: TOP/work/my%20site/index.html Café module,3px,7,true frame
			with the flag: notes
			setContent: 7,15
			a file that a tag names: 1,2`},
		"proxies": {"", "runner-proxy.mjs", `
			a list: one two
			a context beside it: socks
			a context's login: locked locked
			leave out the bypass list`},
		"Selenium": {"&localhost=3000", "runner-selenium.mjs", `
			de-DE,fr;q=0.9
			de-DE,fr
			the download is whole: true
			A file true
			by BiDi: A file true
			absent.html names the cause: true
			../outside.html names the cause: true`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := f.startRunner(t, "token=web-secret&strictFlags=true"+test.query, "scripts", "node "+test.script+" $(command -v browserpool-chrome)")
			for line := range strings.Lines(strings.TrimSpace(test.lines)) {
				script.ExpectLine(strings.TrimSpace(line))
			}
			script.Finish()
		})
	}
}
