package jobs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestTheCommandsDoWhatTheRoutesDo(t *testing.T) {
	t.Parallel()
	site, c, dir := startSite(t), start(t), t.TempDir()
	run := func(code int, args ...string) (stdout, stderr string) {
		t.Helper()
		p := harness.Start(t, exec.Command(harness.Binary(t), append(args, "--url="+c.node.Addr)...))
		if got := p.Wait(); got != code {
			t.Fatalf("%q exited with %d, want %d", args, got, code)
		}
		return strings.TrimSpace(p.Stdout()), p.Stderr()
	}
	prints := func(args ...string) string {
		t.Helper()
		stdout, _ := run(0, args...)
		return stdout
	}
	expectFile := func(path string, parts ...string) {
		t.Helper()
		content, _ := os.ReadFile(path)
		expectIn(t, string(content), parts...)
	}

	list := writeFile(t, "pages.csv", "\ufeffName;URL\r\nOne;"+site.page(1)+"\r\nGone;"+nowhere(t)+"\r\nTwo;"+site.page(2)+"\r\n")
	saved, complaints := run(1, "job", "submit", "--list", list, "-f", "text", "-o", dir)
	expectIn(t, complaints, "pages: 2 of 3, 1 failed")
	if files := strings.Fields(saved); len(files) != 2 || !strings.HasPrefix(filepath.Base(files[1]), "3-127.0.0.1-") || !strings.HasSuffix(files[1], "-page-2.txt") {
		t.Fatalf("it saved %q", files)
	} else {
		expectFile(files[1], "Page 2")
	}
	expectIn(t, prints("job", "fetch", "-o", "-", prints("job", "submit", "-f", "text", site.page(1), site.page(2))), "Page 1\nPage 2")
	job := prints("job", "submit", "--script", writeFile(t, "script.yaml", "steps:\n- action: eval\n  expression: 6 * 7000\n"))
	expectIn(t, prints("job", "fetch", job, "-o", "-"), "42000")
	expectIn(t, prints("job", "list"), job+"  done", "2 of 3, 1 failed")
	expectIn(t, prints("job", "show", job, "--json"), `"format": "script"`)
	prints("job", "cancel", job)
	prints("job", "delete", job)
	_, complaints = run(1, "job", "fetch", job)
	expectIn(t, complaints, "no job")

	_, complaints = run(1, "watch", "add", "--file", writeFile(t, "two.yaml", "- url: "+site.page(1)+"\n  paused: yes\n- url: "+site.page(2)+"\n  schedule: often\n"))
	if expectIn(t, complaints, "watch 2 of 2", "often"); prints("watch", "list", "--json") != "[]" {
		t.Error("a file with a mistake added a watch")
	}
	site.sell("<main>Price: 10</main>")
	watch := prints("watch", "add", "--file", writeFile(t, "one.yaml", "url: "+site.URL+"/shop\npaused: true\nname: 2027\n"), "--include=main", "-f", "html")
	expectIn(t, prints("watch", "run", watch), "baseline")
	site.sell("<main>Price: 12\x1b[2J</main>")
	expectIn(t, prints("watch", "run", watch), "changed", "-Price: 10\n+Price: 12\ufffd[2J")
	expectIn(t, prints("watch", "run", watch), "unchanged")
	expectIn(t, prints("watch", "diff", watch), "-Price: 10\n")
	expectIn(t, prints("watch", "history", watch), "unchanged", "baseline")
	expectFile(prints("watch", "fetch", watch, "-o", dir), "<main>Price: 12")
	shown := writeFile(t, "shown.json", prints("watch", "show", watch))
	expectIn(t, prints("watch", "edit", watch, "--file", shown, "--schedule=0 9 1 1 *", "--zone=Asia/Tokyo"), "0 9 1 1 *", "paused", "2027")
	prints("watch", "edit", watch, "--include=", "--name=")
	prints("watch", "resume", watch)
	if got := prints("watch", "show", watch); strings.Contains(got, `"include"`) || strings.Contains(got, `"name"`) || !strings.Contains(got, "-01-01T00:00:00Z") {
		t.Errorf("the watch is %s", got)
	}
	prints("watch", "pause", watch)
	prints("watch", "delete", watch)
	run(1, "watch", "show", watch)
}
