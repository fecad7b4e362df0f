package records

import (
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestRendersScriptsAndJobsLeaveRecordsThatTheCommandShows(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t)
	post := func(route, body string) harness.Response {
		request := node.Request(http.MethodPost, route, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		return harness.Do(t, request)
	}
	recordOf := func(response harness.Response) harness.SessionRecord {
		return node.WaitRecord(path.Base(response.Header.Get("Browserpool-Record")))
	}

	good := recordOf(post("/content?label=good&record=logs,on-failure", `{"url":"`+site.URL+`/?k=hush"}`))
	if expectOutcome(t, good, "ended client_left by client, failed false"); good.URL != site.URL+"/?k=***" || good.Client == "" || len(good.Files) > 0 {
		t.Errorf("a render left %+v", good)
	}
	bad := recordOf(post("/content?label=bad&record=logs,on-failure", `{"url":"`+site.URL+`","waitForSelector":{"selector":"#hush","timeout":50}}`))
	if expectTimeline(t, bad, "navigation 1", "marked_failed 0 the work failed with timeout"); !bad.Failed || fileNames(bad) != "console.json network.har" {
		t.Errorf("a render that failed left %+v", bad)
	}
	script := recordOf(post("/script", `{"steps":[{"action":"goto","url":"`+site.URL+`"},{"action":"eval","expression":"hush()"}]}`))
	if expectTimeline(t, script, "navigation 1", "marked_failed 0 step 2 (eval) failed with"); strings.Contains(node.Get("/records/"+script.ID), "hush") {
		t.Errorf("a script's record quotes it: %+v", script)
	}
	job := harness.Decode[struct{ ID string }](t, post("/jobs?label=nightly&label=build:9", `{"url":"`+site.URL+`"}`).Body)
	if record := node.FindRecord("label=jobId:" + job.ID); !slices.Equal(record.Labels, []string{"nightly", "build:9", "jobId:" + job.ID}) {
		t.Errorf("a job left %+v", record)
	}

	records := func(args ...string) string {
		output, err := exec.Command(harness.Binary(t), slices.Concat([]string{"records"}, args, []string{"--url", node.Addr})...).CombinedOutput()
		if err != nil {
			return err.Error() + ": " + string(output)
		}
		return string(output)
	}
	expect := func(output string, has, lacks string) {
		t.Helper()
		if !strings.Contains(output, has) || strings.Contains(output, lacks) {
			t.Errorf("want %q and no %q in:\n%s", has, lacks, output)
		}
	}
	expect(records("--failed", "--since=10m"), bad.ID, good.ID)
	expect(records("list", "--label=good"), good.ID, bad.ID)
	expect(records("--visited=?k=", "--json"), `"id": "`+good.ID, bad.ID)
	expect(records("--since=soon"), "exit status 1", good.ID)
	expect(records("show", "http://"+node.Addr+"/records/"+bad.ID), "the work failed with timeout", "exit status")
	dir := t.TempDir()
	expect(records("fetch", bad.ID, "-o", dir), "record.json", "exit status")
	if har, err := os.ReadFile(filepath.Join(dir, bad.ID, "network.har")); err != nil || !strings.Contains(string(har), site.URL) {
		t.Errorf("the HAR file: %v, %s", err, har)
	}
	expect(records("delete", bad.ID), "deleted "+bad.ID, "exit status")
	expect(records(), good.ID, bad.ID)
}
