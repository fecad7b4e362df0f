package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestFloodKeepsABoundedRecordThatSaysWhatWasDropped(t *testing.T) {
	t.Parallel()
	const lines, requests = 6000, 1000
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--max-browsers=1")
	neighbour := harness.Connect(t, node.URL()).NewPage(site.URL)
	conn := harness.Connect(t, node.URL("record=logs"))
	conn.NewPage(site.URL).Eval(fmt.Sprintf(`(async () => {
		for (let i = 1; i <= %d; i++) console.log("line", i, "x".repeat(i %% 3000 ? 10 : 1 << 20));
		const blob = URL.createObjectURL(new Blob(["b"]));
		const headers = Object.fromEntries(["Accept", "Accept-Language", "Cache-Control", "Pragma"].map((name) => [name, '"'.repeat(950)]));
		for (let i = 0; i < %d; i += 100) await Promise.all(Array.from({ length: 100 }, () => fetch(blob, { headers }).then((response) => response.text())));
		await (await fetch("/cacheable")).text();
	})()`, lines, requests))
	neighbour.ExpectTitle(harness.SiteTitle)

	logs := leave(t, node, conn)
	logs.line("console", "line 1 x")
	logs.line("console", fmt.Sprintf("line %d x", lines))
	kept := 0
	for _, e := range logs.console.Entries {
		if strings.HasPrefix(e.Text, "line ") {
			kept++
		}
	}
	if dropped := logs.console.Dropped; kept > 4000 || kept+dropped != lines || !logs.hasGap(fmt.Sprintf("messages and its latest. It dropped %d,", dropped)) {
		t.Errorf("of %d lines, %d were kept and %d dropped; the gaps are %q", lines, kept, dropped, logs.record.Gaps)
	}
	logs.request(site.URL + "/")
	logs.request("/cacheable")
	if kept := len(logs.har.Log.Entries); kept >= requests || len(logs.text) > 8<<20 || !logs.hasGap("requests and its latest") || !strings.Contains(logs.har.Log.Comment, "It dropped") {
		t.Errorf("%d requests were kept; the gaps are %q", kept, logs.record.Gaps)
	}
}

func TestSpinningPageLeavesItsLogsAndSaysWhatMayBeMissing(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t)
	conn := harness.Connect(t, node.URL("record=logs"))
	conn.NewPage(site.URL).Eval(`console.log("last words"), setTimeout(() => {
		navigator.sendBeacon("/spinning");
		for (;;);
	})`)
	harness.Eventually(t, func() error {
		if site.Hits("/spinning") == 0 {
			return fmt.Errorf("the page does not spin yet")
		}
		return nil
	})
	logs := leave(t, node, conn)
	if logs.line("console", "last words"); !logs.hasGap("uncaught errors may be missing") {
		t.Errorf("the gaps are %q", logs.record.Gaps)
	}
}
