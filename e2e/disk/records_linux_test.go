package disk

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestRecordsGiveWayBeforeAJobIsRefused(t *testing.T) {
	t.Parallel()
	const reserve = volumeBytes / 10
	v := mount(t)
	site, node := startSite(t), v.start()
	visit(t, node.URL("session=logged", "record=logs"), site, `console.log("a line")`)
	logged := node.FindRecord("name=logged")
	if len(logged.Files) == 0 {
		t.Fatalf("it has no files: %q", logged.Gaps)
	}
	begun := harness.Connect(t, node.URL("session=begun"))
	node.Get("/records/" + begun.RecordID())

	v.fill(reserve * 18 / 10)
	begun.Close()
	node.FindRecord("name=begun&state=ended")
	harness.Connect(t, node.URL("session=unrecorded")).Close()
	node.WaitLog("sessions' records are being dropped")
	if job := harness.Do(t, node.Request(http.MethodPost, "/jobs", strings.NewReader(`{"html": "a"}`))); job.Status != http.StatusAccepted {
		t.Errorf("a job is answered with %d %s", job.Status, job.Body)
	}
	harness.Eventually(t, func() error {
		if now := node.WaitRecord(logged.ID); len(now.Files) > 0 {
			return errors.New("the old record still has its files")
		} else if !strings.Contains(strings.Join(now.Gaps, " "), "short of space") {
			return fmt.Errorf("its gaps are %q", now.Gaps)
		}
		return nil
	})

	v.free()
	harness.Connect(t, node.URL("session=recorded")).Close()
	node.FindRecord("name=recorded")
}
