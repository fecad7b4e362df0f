package deploy

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// An ubuntu is a made-up machine whose snap is a script that starts the real headless shell.
type ubuntu struct {
	t    *testing.T
	root string
}

// snapLayouts each put the snap's Chromium on PATH as Ubuntu or its users do.
var snapLayouts = map[string]func(ubuntu) (path string){
	"the snap's command": func(u ubuntu) string { return u.link("snap/bin/chromium", "usr/bin/snap") },
	"a link to it": func(u ubuntu) string {
		u.link("snap/bin/chromium", "usr/bin/snap")
		return u.link("usr/bin/chromium", "snap/bin/chromium")
	},
	"the wrapper": ubuntu.wrapper,
	"a link to the wrapper": func(u ubuntu) string {
		u.wrapper()
		return u.link("usr/bin/chromium", "usr/bin/chromium-browser")
	},
}

func newUbuntu(t *testing.T) ubuntu {
	u := ubuntu{t, t.TempDir()}
	u.write("usr/bin/snap", "#!/bin/sh\nexec "+harness.HeadlessShell(t)+" \"$@\"\n")
	return u
}

func (u ubuntu) place(name string, create func(path string) error) string {
	path := filepath.Join(u.root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), create(path)); err != nil {
		u.t.Fatal(err)
	}
	return path
}

func (u ubuntu) write(name, text string) string {
	return u.place(name, func(path string) error { return os.WriteFile(path, []byte(text), 0o700) })
}

func (u ubuntu) link(name, target string) string {
	return u.place(name, func(path string) error { return os.Symlink(filepath.Join(u.root, target), path) })
}

func (u ubuntu) wrapper() string {
	return u.write("usr/bin/chromium-browser", "#!/bin/sh\nif ! [ -x /snap/bin/chromium ]; then\n\texit 1\nfi\nexec /snap/bin/chromium \"$@\"\n")
}

func (u ubuntu) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = []string{"HOME=" + u.root + "/home", "PATH=" + u.root + "/usr/bin:" + u.root + "/snap/bin:" + u.root + "/opt"}
	return command
}

func (u ubuntu) expect(command *exec.Cmd, wantCode int, want string) {
	u.t.Helper()
	process := harness.Start(u.t, command)
	if code := process.Wait(); code != wantCode || !strings.Contains(process.Stdout()+process.Stderr(), want) {
		u.t.Errorf("%v exited with %d, want %d and %q:\n%s%s", command.Args, code, wantCode, want, process.Stdout(), process.Stderr())
	}
}

// These tests run what they have just written, which Linux refuses if another test forks meanwhile. So they are not parallel.

func TestASnapIsTheLastResortAndIsRefusedWhereItCannotWork(t *testing.T) {
	for name, lay := range snapLayouts {
		t.Run(name, func(t *testing.T) {
			u := newUbuntu(t)
			snap := lay(u)
			serve := func(flags ...string) *exec.Cmd {
				return u.command(harness.Binary(t), append([]string{"serve", "--listen=127.0.0.1:0", "--warm-pages=0"}, flags...)...)
			}
			u.expect(serve(), 1, "is a snap, which cannot reach the data folder "+u.root+"/home/.local/state/browserpool; install Google Chrome")
			u.expect(serve("--data-dir="+u.root+"/var"), 1, "is a snap")
			listensWith := func(want, dataDir string, flags ...string) {
				node := harness.StartNodeBy(t, serve(flags...))
				node.DataDir = filepath.Join(u.root, "home", dataDir)
				if got := node.WaitLog("listening").Text("chrome"); got != want {
					t.Errorf("the node runs %s, want %s", got, want)
				}
			}
			if name == "the snap's command" {
				listensWith(snap, "browserpool", "--data-dir="+u.root+"/home/browserpool")
			}

			other := u.write("opt/chromium", "#!/bin/sh\n# Not /snap/bin/chromium.\nexec "+harness.HeadlessShell(t)+" \"$@\"\n")
			listensWith(other, ".local")
			u.expect(serve("--chrome="+snap), 1, snap+" is a snap")
		})
	}
}

func TestSetupDoesNotSettleForASnap(t *testing.T) {
	script, err := os.ReadFile("../../deploy/setup.sh")
	if err != nil {
		t.Fatal(err)
	}
	for name, lay := range snapLayouts {
		t.Run(name, func(t *testing.T) {
			u := newUbuntu(t)
			lay(u)
			for _, tool := range []string{"dirname", "env", "grep", "head", "mkdir", "readlink", "rm"} {
				path, _ := exec.LookPath(tool)
				u.place("opt/"+tool, func(link string) error { return os.Symlink(path, link) })
			}
			u.write("opt/id", "#!/bin/sh\necho 0\n")
			u.write("opt/curl", "#!/bin/sh\n: >\"$3\"\n")
			u.write("opt/apt-get", "#!/bin/sh\necho apt-get \"$@\"\n")
			setup := u.write("clone/deploy/setup.sh", strings.NewReplacer(
				"/etc/os-release", u.write("etc/os-release", "ID=ubuntu\nID_LIKE=debian\n"), "/Applications", u.root+"/Applications",
			).Replace(string(script)))

			u.write("opt/uname", "#!/bin/sh\necho x86_64\n")
			u.expect(u.command(setup, "run"), 0, "install --no-install-recommends "+u.root+"/clone/.tools/chrome.deb")
			u.write("opt/uname", "#!/bin/sh\necho aarch64\n")
			u.expect(u.command(setup, "run"), 1, "a Chromium that is not a snap")
			u.write("clone/.tools/bin/chromium", "#!/bin/sh\n# Not /snap/bin/chromium.\n")
			u.expect(u.command(setup, "run"), 0, "")
		})
	}
}
