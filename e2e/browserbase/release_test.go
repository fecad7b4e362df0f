//go:build release

package browserbase

import (
	"net/http"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestLastReleaseHostsACreatedSession(t *testing.T) {
	t.Parallel()
	redis := "--redis=" + testenv.StartRedis(t).URL()
	harness.StartReleasedNode(t, redis)
	bb, site := api{t, harness.StartNode(t, redis, "--capacity=0"), key}, harness.StartSite(t)
	context := harness.Decode[session](t, bb.expect(http.StatusCreated, http.MethodPost, "/contexts", "")).ID
	s := bb.create(`{"browserSettings": {"context": {"id": "` + context + `", "persist": true}}}`)
	harness.Connect(t, s.ConnectURL).NewPage(site.URL + "/login")
	bb.expect(http.StatusConflict, http.MethodGet, "/sessions/"+s.ID+"/debug", "")
	bb.expect(http.StatusOK, http.MethodGet, "/sessions", "")
	bb.release(s)
}
