package harness

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/internal/chromedriver"
)

// Node is a running "browserpool serve".
type Node struct {
	*Process
	Addr    string // host and port
	DataDir string
	Token   string // the access token that the harness presents; StartNode takes it from --token=
}

// StartNode starts a node on a free loopback port, and waits until it listens.
// Write flags as --name=value. It adds those of ServeCommand.
//
// Clients started after it are closed before it. If it is still running then,
// its sessions, tokens and queue must empty and it must stop cleanly. Those
// counts are the fleet's, so start every node of a fleet before any client.
// However it ended, none of its Chrome processes may outlive it.
func StartNode(t testing.TB, flags ...string) *Node {
	t.Helper()
	return StartNodeBy(t, ServeCommand(t, flags...))
}

// StartNodeBy is StartNode for a command that is a ServeCommand, or that runs one with the same arguments.
func StartNodeBy(t testing.TB, cmd *exec.Cmd) *Node {
	t.Helper()
	n := &Node{DataDir: flagValue(cmd.Args, "--data-dir"), Token: flagValue(cmd.Args, "--token")}
	n.Process = Start(t, cmd)
	t.Cleanup(n.cleanUp)

	address, err := url.Parse(n.WaitLog("listening").Text("url"))
	if err != nil {
		t.Fatal(err)
	}
	n.Addr = address.Host
	return n
}

// ServeCommand is "browserpool serve" with flags. Unless they say otherwise it
// takes a free port, a new data folder and the headless shell. Its Chrome
// cannot reach anything but loopback.
func ServeCommand(t testing.TB, flags ...string) *exec.Cmd {
	t.Helper()
	args := []string{"serve", "--chrome-arg=--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*.*.*, EXCLUDE localhost"}
	if flagValue(flags, "--listen") == "" {
		args = append(args, "--listen=127.0.0.1:0")
	}
	if flagValue(flags, "--chrome") == "" {
		args = append(args, "--chrome="+HeadlessShell(t))
	}
	if found, err := exec.LookPath("chromedriver"); err == nil && !chromedriver.Hidden && flagValue(flags, "--chromedriver") == "" {
		args = append(args, "--chromedriver="+found) // a node would not use it unasked
	}
	if flagValue(flags, "--data-dir") == "" {
		args = append(args, "--data-dir="+t.TempDir())
	}
	return exec.Command(Binary(t), append(args, flags...)...)
}

func flagValue(flags []string, name string) string {
	for _, flag := range flags {
		if value, ok := strings.CutPrefix(flag, name+"="); ok {
			return value
		}
	}
	return ""
}

// URL is the websocket address, with the access token if there is one and any options, each written as name=value.
func (n *Node) URL(options ...string) string {
	if n.Token != "" {
		options = append([]string{"token=" + url.QueryEscape(n.Token)}, options...)
	}
	return (&url.URL{Scheme: "ws", Host: n.Addr, Path: "/", RawQuery: strings.Join(options, "&")}).String()
}

// Record is one log record, by key.
type Record map[string]json.RawMessage

// Text is the value of a string attribute, or "".
func (r Record) Text(key string) string {
	var text string
	_ = json.Unmarshal(r[key], &text)
	return text
}

// Logs returns the records with this message that the node has logged so far.
func (n *Node) Logs(message string) []Record {
	var records []Record
	for line := range strings.Lines(n.Stderr()) {
		var record Record
		if json.Unmarshal([]byte(line), &record) == nil && record.Text("msg") == message {
			records = append(records, record)
		}
	}
	return records
}

// WaitLog waits for the first record with this message.
func (n *Node) WaitLog(message string) Record {
	n.t.Helper()
	var records []Record
	Eventually(n.t, func() error {
		exited := n.Exited()
		if records = n.Logs(message); len(records) > 0 || exited {
			return nil
		}
		return fmt.Errorf("the node has not logged %q", message)
	})
	if len(records) == 0 {
		n.t.Fatalf("the node exited without logging %q", message)
	}
	return records[0]
}

// SignalBrowser sends a signal to every process of one of the node's browsers.
func (n *Node) SignalBrowser(browser BrowserStatus, signal syscall.Signal) {
	n.t.Helper()
	table := listProcesses(n.t)
	if !slices.Contains(table.descendants(n.PID()), browser.PID) {
		n.t.Fatalf("process %d is not a child of the node", browser.PID)
	}
	for _, pid := range append([]int{browser.PID}, table.descendants(browser.PID)...) {
		_ = syscall.Kill(pid, signal) // It may have gone since it was listed.
	}
}

func (n *Node) cleanUp() {
	children := listProcesses(n.t).descendants(n.PID())
	if !n.Exited() && n.Addr != "" {
		if !n.t.Failed() {
			if err := poll(func() error { return n.checkCounts(Counts{}) }); err != nil {
				n.t.Errorf("left behind when the test ended: %v", err)
			}
		}
		n.Signal(syscall.SIGCONT)
		n.Signal(os.Interrupt)
		if code := n.Wait(); code != 0 {
			n.t.Errorf("the node exited with code %d when asked to stop", code)
		}
	}
	if strings.Contains(n.Stderr(), "goroutine ") {
		n.t.Error("the node printed a stack trace")
	}
	err := poll(func() error {
		for _, p := range listProcesses(n.t) {
			if p.pid != n.PID() && (slices.Contains(children, p.pid) || strings.Contains(p.command, n.DataDir+"/")) {
				return fmt.Errorf("process %d outlived the node: %s", p.pid, p.command)
			}
		}
		return nil
	})
	if err != nil {
		n.t.Error(err)
	}
}
