package main

import (
	"cmp"
	"encoding/json"
	"os/exec"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestBenchCommandReportsEveryRowForEveryEndpoint(t *testing.T) {
	node := harness.StartNode(t, "--token=secret")
	bare := harness.StartBareChrome(t, harness.HeadlessShell(t))
	command := harness.Start(t, exec.Command(harness.Binary(t), "bench", "--json",
		"--samples=1", "--rounds=1", "--clients=2", "--duration=100ms", "--pause=0",
		"pool=http://"+node.Addr+"?token=secret", "chrome="+bare, "--bare=chrome"))
	command.Finish()

	var got report
	if err := json.Unmarshal([]byte(command.Stdout()), &got); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, row := range got.Rows {
		names = append(names, row.Name)
		// On a busy machine one session may outlast the rate's window, and still counts in part.
		if row.Values["pool"] <= 0 || row.Values["chrome"] <= 0 {
			t.Errorf("%s lacks a figure: %v", row.Name, row.Values)
		}
	}
	if want := []string{"ready", "ready-p99", "rate", "round-trip", "events", "large"}; !slices.Equal(names, want) {
		t.Errorf("the rows are %v, want %v", names, want)
	}
}

func TestTargetsAreJudgedOnlyByFiguresThatWereTaken(t *testing.T) {
	r := report{Rows: []row{
		{Name: "ready/raw", Values: map[string]float64{poolSide: 5, rivalSide: 200}},
		{Name: "ready/chromedp", Values: map[string]float64{poolSide: 10, rivalSide: 200}},
		{Name: "ready/puppeteer", Values: map[string]float64{poolSide: 1}},
		{Name: "memory", Values: map[string]float64{poolSide: -1, rivalSide: 80}},
		{Name: "round-trip", Values: map[string]float64{poolSide: 1.3, bareSide: 1}},
		{Name: "cpu", Values: map[string]float64{poolSide: 4}},
		{Name: "records-rate/raw/default", Values: map[string]float64{poolSide: 99}, Spread: 1.5},
		{Name: "records-rate/raw/logs", Values: map[string]float64{poolSide: 93}, Spread: 1.5},
	}}
	r.judge()
	want := map[string]string{"ready/raw": "met", "ready/chromedp": "missed", "round-trip": "missed", "cpu": "met",
		"records-rate/raw/default": "within the noise", "records-rate/raw/logs": "met"}
	for i, v := range r.Targets {
		if want := cmp.Or(want[targets[i].of.row], "not measured"); v.Outcome != want {
			t.Errorf("%s: %s, want %s", v.Title, v.Outcome, want)
		}
	}
}
