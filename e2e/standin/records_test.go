package standin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const recordLine = `record (http://\S+)/records/(\w+)\s`

func TestStandInLabelsItsSessionAndSaysWhereItsRecordIs(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token=secret")
	var twenty []string
	for i := range 20 {
		twenty = append(twenty, fmt.Sprint("own:", i))
	}
	for _, test := range []struct {
		name, job string
		own, want []string
	}{
		{"from the variables", "e2e 1/2 & 100% é", nil, []string{"build:812", "job:e2e 1/2 & 100% é", "worker:3"}},
		{"a user's own wins", "", []string{"build:mine"}, []string{"build:mine", "worker:3"}},
		{"with no room", "e2e", twenty, twenty},
		{"long and odd", "a\n\xff" + strings.Repeat("é", 500), nil, []string{"build:812", "job:a ?" + strings.Repeat("é", 123) + "…", "worker:3"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			address := node.URL()
			for _, label := range test.own {
				address += "&label=" + label
			}
			cmd := exec.Command(standIn(t), "--remote-debugging-port=0")
			cmd.Env = []string{
				"BROWSERPOOL_URL=" + address, "BROWSERPOOL_RECORD_LIST=" + t.TempDir(),
				"GITHUB_ACTIONS=true", "GITHUB_RUN_ID=812", "GITHUB_JOB=" + test.job, "JEST_WORKER_ID=3",
			}
			chrome := launched{Process: harness.Start(t, cmd), t: t}
			socket := chrome.awaitLine(`DevTools listening on (\S+)\n`)[1]
			chrome.awaitLine("cannot add to BROWSERPOOL_RECORD_LIST")
			said, conn := chrome.awaitLine(recordLine), harness.Connect(t, socket)
			id, site := conn.RecordID(), "http://"+node.Addr
			if want := []string{site, id}; !slices.Equal(said[1:], want) || strings.Contains(chrome.Stderr(), "secret") {
				t.Errorf("it said %q, want %q", chrome.Stderr(), want)
			}
			chrome.Signal(os.Interrupt)
			if got := node.WaitRecord(id).Labels; !slices.Equal(got, test.want) {
				t.Errorf("the labels are %q, want %q", got, test.want)
			}
		})
	}
}

// listedRecords reads the lines of a BROWSERPOOL_RECORD_LIST, and returns each record's labels.
func listedRecords(t *testing.T, node *harness.Node, list string) (labels []string) {
	t.Helper()
	for _, line := range regexp.MustCompile(`(?m)^`+recordLine).FindAllStringSubmatch(list, -1) {
		labels = append(labels, strings.Join(node.WaitRecord(line[2]).Labels, " "))
	}
	slices.Sort(labels)
	return labels
}

func TestTunnelLabelsAndListsEachSession(t *testing.T) {
	t.Parallel()
	node, list := harness.StartNode(t), filepath.Join(t.TempDir(), "records.txt")
	cmd := exec.Command(harness.Binary(t), "tunnel", "--port=0", "--url="+node.URL())
	cmd.Env = []string{"BROWSERPOOL_RECORD_LIST=" + list, "GITLAB_CI=true", "CI_PIPELINE_ID=5"}
	address := harness.Start(t, cmd).ReadLine()
	for _, query := range []string{"", "?label=test:login"} {
		conn := harness.Connect(t, address+query)
		conn.RecordID()
		conn.Close()
	}
	lines, err := os.ReadFile(list)
	if got, want := listedRecords(t, node, string(lines)), []string{"build:5", "test:login build:5"}; !slices.Equal(got, want) {
		t.Errorf("the list is %q (%v), whose records have %q; want %q", lines, err, got, want)
	}

	// The server refuses a joiner that has labels.
	harness.Connect(t, node.URL("session=shared"))
	harness.Connect(t, address+"?session=shared&join=true").Must("", "Browser.getVersion", nil, nil)
}
