package standin

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestLaunchersTakeTheStandInForChrome(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--token=secret-token")
	cmd := harness.Script("launch.mjs", standIn(t), site.URL)
	cmd.Env = append(os.Environ(), "BROWSERPOOL_URL="+node.URL("strictFlags=true"))
	script := harness.Start(t, cmd)
	script.ExpectLine(harness.SiteTitle + " 1")
	script.ExpectLine(harness.SiteTitle)
	script.Finish()
}

func TestStandInSaysWhyItCannotStartAndKeepsSecrets(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token=secret-token")
	for _, test := range []struct{ name, address, argument, want string }{
		{"no address", "", "about:blank", "set BROWSERPOOL_URL"},
		{"no scheme", node.Addr + "?token=secret-token", "about:blank", "set BROWSERPOOL_URL"},
		{"a refusal", node.URL("colour=red"), "--proxy-server=u:secret@proxy.test", `unknown option "colour"`},
		{"a refused page", node.URL(), "file://" + t.TempDir(), "BROWSERPOOL_FILE_FOLDERS"},
		{"a proxy with no port", node.URL(), "--proxy-server=u:secret@localhost", "needs a port"},
		{"a proxy here", node.URL(), "--proxy-server=u:secret@localhost:1", "--allow-client-localhost"},
		{"a strict launch", node.URL("strictFlags=true"), "--api-key=secret", "no effect: --api-key (a flag gets a dedicated Chrome if"},
	} {
		t.Run(test.name, func(t *testing.T) {
			read, write, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer read.Close()
			defer write.Close()
			cmd := exec.Command(standIn(t), "--remote-debugging-pipe", test.argument)
			cmd.Env, cmd.ExtraFiles = []string{"BROWSERPOOL_URL=" + test.address}, []*os.File{read, write}
			standIn := harness.Start(t, cmd)
			if code, said := standIn.Wait(), standIn.Stderr(); code != 1 || !strings.Contains(said, test.want) || strings.Contains(said, "secret") {
				t.Errorf("exit code %d and %q, want 1 and %q with no secret", code, said, test.want)
			}
		})
	}
}

func TestStandInLeavesTheQueueWithItsLauncher(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--max-sessions=1")
	harness.Connect(t, node.URL())
	commands, launcher, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer commands.Close()
	unread, replies, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer replies.Close()
	cmd := exec.Command(standIn(t), "--remote-debugging-pipe")
	cmd.Env, cmd.ExtraFiles = []string{"BROWSERPOOL_URL=" + node.URL()}, []*os.File{commands, replies}
	standIn := harness.Start(t, cmd)
	if _, err := launcher.WriteString(`{"id":1,"method":"Browser.getVersion"}` + "\x00"); err != nil {
		t.Fatal(err)
	}
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	launcher.Close()
	if code := standIn.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
}
