package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// expectOutput runs a command, which must exit with code, match each pattern, and never print the tests' secret.
func expectOutput(t *testing.T, command *exec.Cmd, code int, patterns ...string) {
	t.Helper()
	process := harness.Start(t, command)
	got := process.Wait()
	output := process.Stdout() + process.Stderr()
	if got != code || strings.Contains(output, "hunter2") {
		t.Errorf("%s exited with %d, want %d and no secret", command, got, code)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s printed nothing like %q", command, pattern)
		}
	}
}

func cliCommand(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(harness.Binary(t), args...)
}

func TestCommandsOperateANode(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token=hunter2", "--capacity=2")
	at := func(args ...string) *exec.Cmd { return cliCommand(t, append(args, "--url="+node.URL())...) }
	harness.Connect(t, node.URL("session=job-7"))

	expectOutput(t, at("status"), 0, `Sessions +1 of 2`, `b1 +shared +serving`)
	expectOutput(t, at("sessions"), 0, `job-7 +default +running`)
	expectOutput(t, at("drain"), 0)
	expectOutput(t, at("status"), 0, `paused`)
	expectOutput(t, at("drain", "--undo"), 0)
	expectOutput(t, at("drain", "nobody"), 1)
	expectOutput(t, at("kill"), 2)
	expectOutput(t, cliCommand(t, "status", "--url="+node.Addr), 1, `BROWSERPOOL_TOKEN`)

	watch := harness.Start(t, at("status", "--watch", "--json"))
	active := func() int {
		var status struct{ Sessions struct{ Active int } }
		if err := json.Unmarshal([]byte(watch.ReadLine()), &status); err != nil {
			t.Fatal(err)
		}
		return status.Sessions.Active
	}
	if got := active(); got != 1 {
		t.Errorf("the watch shows %d sessions, want 1", got)
	}
	expectOutput(t, at("kill", "nobody", "job-7"), 1, `ended job-7`, `nobody`)
	for answers := 0; active() != 0; answers++ {
		if answers > int(harness.Patience.Seconds()) {
			t.Fatal("the watch still shows the session")
		}
	}
}

func TestConfigShowsSourcesAndHidesSecrets(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "pool.yaml")
	file := "token: hunter2\nredis: redis://:hunter2@127.0.0.1?master_name=m&password=hunter2\ntenants:\n- {name: ci, token: hunter2b, max-pages: 7}\n"
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	command := cliCommand(t, "config", "--config="+path, "--capacity=3")
	command.Env = append(os.Environ(), "BROWSERPOOL_MAX_QUEUE=9")
	expectOutput(t, command, 0, `capacity +3 +--capacity`, `max-queue +9 +BROWSERPOOL_MAX_QUEUE`, `lease +10s +default`,
		`redis +redis://\(hidden\)@127.0.0.1.*line 2`, `tenants.ci.max-pages +7 .*line 4`)
}

func TestDoctorPassesASoundMachineAndNamesEachCure(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	expectOutput(t, cliCommand(t, "doctor", "--data-dir="+dir, "--chrome="+harness.HeadlessShell(t), "--redis="+testenv.StartRedis(t).URL()), 0,
		`ok +chrome +\w*Chrome/`, `ok +redis`, `ok +open files`)
	expectOutput(t, cliCommand(t, "doctor", "--data-dir="+dir, "--chrome=false", "--no-sandbox", "--max-queue=2000000000", "--redis=unix://"+dir+"/none"), 1,
		`FAIL +chrome.*--chrome`, `warn +sandbox +off`, `FAIL +open files.*ulimit`, `FAIL +redis.*--redis`)
}

func TestBashCompletesCommandsAndFlags(t *testing.T) {
	t.Parallel()
	const script = `eval "$("$0" completion bash)"; COMP_WORDS=(browserpool "$@"); COMP_CWORD=$#; _browserpool; echo "${COMPREPLY[@]}"`
	expectOutput(t, exec.Command("bash", "-c", script, harness.Binary(t), "d"), 0, `^drain doctor\n$`)
	expectOutput(t, exec.Command("bash", "-c", script, harness.Binary(t), "status", "--w"), 0, `^--watch\n$`)
}

func TestCompletionForAnUnknownShellIsAUsageError(t *testing.T) {
	t.Parallel()
	expectOutput(t, cliCommand(t, "completion", "tcsh"), 2, `bash.*zsh.*fish`)
}
