//go:build release

package compat

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestLabelsKeepNoWorkFromTheLastRelease(t *testing.T) {
	t.Parallel()
	f := startMixedFleet(t)
	conn := harness.Connect(t, f.gateway.URL("label=build:812"))
	f.expectOnly("shared", f.old)
	conn.Close()
	if record := f.gateway.FindRecord("label=build:812"); record.Ending != "client_left" || !strings.Contains(fmt.Sprint(record.Gaps), nameOf(f.old)) {
		t.Errorf("the record is %+v", record)
	}

	// Only the earlier node is left to take the job up.
	call(t, f.gateway, "POST /jobs?record=logs", `{"html": "a"}`, http.StatusBadRequest, "record", "upgrade every node")
	door := harness.StartNode(t, append([]string{"--capacity=0", "--max-jobs=0"}, f.flags...)...)
	f.gateway.Signal(syscall.SIGTERM)
	f.gateway.Wait()
	job := harness.Decode[struct{ ID string }](t, call(t, door, "POST /jobs?label=nightly", `{"html": "a"}`, http.StatusAccepted))
	harness.Eventually(t, func() error {
		if answer := door.Get("/jobs/" + job.ID); harness.Decode[struct{ State string }](t, answer).State != "done" {
			return fmt.Errorf("the job is %s", answer)
		}
		return nil
	})
}
