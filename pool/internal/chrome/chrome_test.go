package chrome

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// eachChrome runs a test on the preferred Chrome and, on Linux, on full Chromium too.
func eachChrome(t *testing.T, test func(t *testing.T, path string)) {
	names := []string{""}
	if runtime.GOOS == "linux" {
		names = []string{"chromium-headless-shell", "chromium"}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			path, err := Find(name)
			must(t, err)
			test(t, path)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path, dataDir string) *Launcher {
	t.Helper()
	l, err := Open(Config{Path: path, DataDir: dataDir}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func launch(t *testing.T, l *Launcher) *Process {
	t.Helper()
	p, err := l.Launch(nil)
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func call(t *testing.T, p *Process, method, params string) string {
	t.Helper()
	must(t, p.FromChrome.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err := fmt.Fprintf(p.ToChrome, `{"id":1,"method":%q,"params":%s}`+"\x00", method, params)
	must(t, err)
	reply, err := bufio.NewReader(p.FromChrome).ReadString(0)
	if err != nil {
		p.Kill()
		t.Fatalf("%s: %v; %v", method, err, p.Wait())
	}
	if !strings.Contains(reply, `"result"`) {
		t.Fatalf("%s: %s", method, reply)
	}
	return reply
}

// running lists the live processes in a group or with files under dir.
func running(t *testing.T, dir string, group int) []processEntry {
	t.Helper()
	table, err := listProcesses()
	must(t, err)
	return slices.DeleteFunc(table, func(e processEntry) bool {
		return e.zombie || e.group != group && !strings.Contains(e.commandLine, dir)
	})
}

func script(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chrome")
	must(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func assertGone(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); !os.IsNotExist(err) {
			t.Errorf("%s is still there (%v)", path, err)
		}
	}
}

func TestChromeStartsWithNoPageAndAStoppedOneLeavesNothing(t *testing.T) {
	eachChrome(t, func(t *testing.T, path string) {
		deep := filepath.Join(t.TempDir(), strings.Repeat("long name ", 12))
		must(t, os.Mkdir(deep, 0o700))
		t.Setenv("TMPDIR", deep)
		p := launch(t, open(t, path, deep))
		if targets := call(t, p, "Target.getTargets", "{}"); strings.Contains(targets, `"page"`) {
			t.Errorf("Chrome started with a page: %s", targets)
		}
		call(t, p, "Target.createTarget", `{"url":"about:blank"}`)
		temp, err := os.Readlink(filepath.Join(p.dir, tempLink))
		must(t, err)
		if tree := running(t, p.dir, p.PID()); len(tree) < 2 {
			t.Fatalf("found only %v of Chrome's tree", tree)
		}

		must(t, syscall.Kill(-p.PID(), syscall.SIGSTOP))
		must(t, p.Close())
		if left := running(t, p.dir, p.PID()); len(left) > 0 {
			t.Errorf("left running: %v", left)
		}
		assertGone(t, p.dir, temp)
	})
}

func TestProtocolComesFromAChromeThatIsThenGone(t *testing.T) {
	eachChrome(t, func(t *testing.T, path string) {
		l := open(t, path, t.TempDir())
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		text, err := l.Protocol(ctx)
		must(t, err)
		var protocol struct{ Domains []struct{ Domain string } }
		must(t, json.Unmarshal(text, &protocol))
		if !slices.Contains(protocol.Domains, struct{ Domain string }{"Page"}) {
			t.Errorf("no Page among %v", protocol.Domains)
		}
		if left := running(t, l.Dir(), -1); len(left) > 0 {
			t.Errorf("left running: %v", left)
		}
	})
}

// A doomedNode is another process, which has launched a Chrome and waits to be killed.
type doomedNode struct {
	cmd       *exec.Cmd
	PID       int
	Dir, Temp string
}

func TestMain(m *testing.M) {
	path := os.Getenv("DOOMED_NODE_CHROME")
	if path == "" {
		os.Exit(m.Run())
	}
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	l, err := Open(Config{Path: path, DataDir: os.Getenv("DOOMED_NODE_DATA")}, slog.Default())
	check(err)
	p, err := l.Launch(nil)
	check(err)
	_, err = p.ToChrome.WriteString(`{"id":1,"method":"Browser.getVersion"}` + "\x00")
	check(err)
	_, err = bufio.NewReader(p.FromChrome).ReadString(0)
	check(err)
	temp, err := os.Readlink(filepath.Join(p.dir, tempLink))
	check(err)
	check(json.NewEncoder(os.Stdout).Encode(doomedNode{PID: p.PID(), Dir: l.Dir(), Temp: temp}))
	_, _ = os.Stdin.Read(make([]byte, 1))
	check(p.Close())
	check(l.Close())
}

func startDoomedNode(t *testing.T, path, dataDir string) *doomedNode {
	t.Helper()
	node := &doomedNode{cmd: exec.Command(os.Args[0])}
	node.cmd.Env = append(os.Environ(), "DOOMED_NODE_CHROME="+path, "DOOMED_NODE_DATA="+dataDir)
	node.cmd.Stderr = os.Stderr
	_, err := node.cmd.StdinPipe()
	must(t, err)
	out, err := node.cmd.StdoutPipe()
	must(t, err)
	must(t, node.cmd.Start())
	t.Cleanup(node.kill)
	must(t, json.NewDecoder(out).Decode(node))
	return node
}

func (n *doomedNode) kill() {
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
}

func TestSweepRemovesADeadNodeAndSparesALiveOne(t *testing.T) {
	path, err := Find("")
	must(t, err)
	dataDir := t.TempDir()
	live := launch(t, open(t, path, dataDir))
	profile := filepath.Join(dataDir, "profiles")
	must(t, os.Mkdir(profile, 0o700))

	// This browser answers once and then ignores its pipe, behind a wrapper that
	// takes the parent-death signal for it.
	wedged := script(t, "#!/bin/sh\n(printf 'ok\\0' >&4; sleep 120; :) &\nwait\n")
	dead := startDoomedNode(t, wedged, dataDir)
	open(t, path, dataDir)
	if _, err := os.Stat(dead.Temp); err != nil {
		t.Fatalf("swept a node that was alive: %v", err)
	}
	dead.kill()
	if len(running(t, dead.Dir, dead.PID)) == 0 {
		t.Fatal("the dead node left nothing to sweep")
	}

	open(t, path, dataDir)
	if left := running(t, dead.Dir, dead.PID); len(left) > 0 {
		t.Errorf("left running: %v", left)
	}
	assertGone(t, dead.Dir, dead.Temp)
	call(t, live, "Browser.getVersion", "{}")
	for _, kept := range []string{live.dir, profile} {
		if _, err := os.Stat(kept); err != nil {
			t.Error(err)
		}
	}
}

func TestLastWordsQuoteNothingOnceThereHaveBeenPages(t *testing.T) {
	p := launch(t, open(t, script(t, `#!/bin/sh
echo '[0101/1.2:INFO:CONSOLE:1] "secret", source: https://example.com/?secret' >&2
echo '[1:1:0101/1.2:FATAL:printing/units.cc:12] Check failed: secret' >&2
exit 5
`), t.TempDir()))
	p.ExpectPages()
	if got, want := p.Wait().Error(), "the browser exited (exit status 5), after a failed check at printing/units.cc:12"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExitIsExplainedByChromesLastWords(t *testing.T) {
	for _, c := range []struct{ name, body, want, unwanted string }{
		{"a missing library", `echo "[1:1:ERROR:dbus/bus.cc:1] no bus" >&2; echo "libnss3.so: not found" >&2; exit 127`, "(exit status 127), saying: libnss3.so: not found", "bus"},
		{"no sandbox", `echo "[1:1:FATAL:zygote.cc:1] No usable sandbox!" >&2; seq 100 >&2; exit 1`, "or pass --no-sandbox", "100"},
		{"a flood", `seq 100000 >&2; exit 2`, "99999 | 100000", "99990"},
		{"a child that lingers", `sleep 120 & kill -9 $$`, "(signal: killed)", "saying"},
		{"our settings", `echo "token=$BROWSERPOOL_TOKEN." >&2`, "token=.", "secret"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("BROWSERPOOL_TOKEN", "secret")
			p := launch(t, open(t, script(t, "#!/bin/sh\n"+c.body+"\n"), t.TempDir()))
			if got := p.Wait().Error(); !strings.Contains(got, c.want) || strings.Contains(got, c.unwanted) {
				t.Errorf("got %q, want %q and no %q", got, c.want, c.unwanted)
			}
			if left := running(t, p.dir, p.PID()); len(left) > 0 {
				t.Errorf("left running: %v", left)
			}
		})
	}
}

func TestLaunchThatCannotStartLeavesNothing(t *testing.T) {
	l := open(t, filepath.Join(t.TempDir(), "missing"), t.TempDir())
	if _, err := l.Launch(nil); err == nil {
		t.Fatal("launched a file that doesn't exist")
	}
	if entries, _ := os.ReadDir(l.Dir()); len(entries) != 1 || entries[0].Name() != lockName {
		t.Errorf("left %v", entries)
	}
}

func TestFindPrefersTheShellAndNamesTheCure(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for _, name := range []string{"chromium", "chromium-headless-shell"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o700))
	}
	if got, err := Find(""); got != filepath.Join(dir, "chromium-headless-shell") {
		t.Errorf("found %q, %v", got, err)
	}
	for _, name := range []string{"nothing", dir, filepath.Join(dir, "nothing")} {
		if _, err := Find(name); err == nil || !strings.Contains(err.Error(), "--chrome") {
			t.Errorf("Find(%q): %v", name, err)
		}
	}
}

func TestOnlyAScriptThatMerelyForwardsIsSeenThrough(t *testing.T) {
	if got := unwrap(script(t, "#!/bin/sh -e\n\n# Run it.\n/opt/chrome/chrome \"$@\"\n")); got != "/opt/chrome/chrome" {
		t.Errorf("unwrapped to %s", got)
	}
	for _, body := range []string{"export A=b\n/opt/chrome \"$@\"\n", "/opt/chrome --flag \"$@\"\n", "/opt/chrome \"$@\"\nrm x\n", "/$HOME/chrome \"$@\"\n"} {
		if path := script(t, "#!/bin/sh\n"+body); unwrap(path) != path {
			t.Errorf("saw through %q", body)
		}
	}
}

func TestFeatureListsAreMerged(t *testing.T) {
	line := commandLine([]string{"--disable-features=A,B", "--enable-features=BackForwardCache:size/1, B", "--lang=de", "--disable-features=C"})
	lists := map[string][]string{}
	for _, arg := range line {
		if name, value, _ := strings.Cut(arg, "="); name == "--enable-features" || name == "--disable-features" {
			if lists[name] != nil {
				t.Errorf("%s is repeated", name)
			}
			lists[name] = strings.Split(value, ",")
		}
	}
	if got := lists["--enable-features"]; !slices.Equal(got, []string{"BackForwardCache:size/1", "B"}) {
		t.Errorf("enabled %v", got)
	}
	for feature, want := range map[string]bool{"A": true, "C": true, "AutofillServerCommunication": true, "B": false, "BackForwardCache": false} {
		if slices.Contains(lists["--disable-features"], feature) != want {
			t.Errorf("%s disabled: want %v", feature, want)
		}
	}
	if !slices.Contains(line, "--lang=de") {
		t.Errorf("lost a flag: %v", line)
	}
}

func TestFlagsThatWouldBreakThePoolAreRefused(t *testing.T) {
	for _, arg := range []string{"", "--", "lang=de", "about:blank", "--lang de", "--remote-debugging-port=1", "--user-data-dir=/x"} {
		if CheckArgs([]string{arg}) == nil {
			t.Errorf("accepted %q", arg)
		}
	}
	must(t, CheckArgs([]string{"--user-agent=Two Words", "--disable-gpu"}))
}
