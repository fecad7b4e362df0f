package jobs

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestWorkThatTakesTooMuchMemoryIsToldSoAndNotRepeated(t *testing.T) {
	t.Parallel()
	site, c := harness.StartSite(t), start(t, "--max-session-memory=150MiB")
	site.HandleFunc("/heavy", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<script>kept = new Uint8Array(200 << 20).fill(1)</script>")
	})
	request := object{"url": site.URL + "/heavy", "waitForSelector": object{"selector": "p", "timeout": 0}}
	job := c.submit(request)
	for _, got := range []failure{c.call(http.StatusUnprocessableEntity, http.MethodPost, "/content", request).Error, c.ends(job, "failed").Error} {
		expectIn(t, got.Code+" "+got.Message, "memory_limit ", "max-session-memory")
	}
	if hits := site.Hits("/heavy"); hits != 2 {
		t.Errorf("a render and a job loaded the page %d times", hits)
	}
}
