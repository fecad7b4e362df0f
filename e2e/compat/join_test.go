//go:build release

package compat

import (
	"net/http"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestASessionOnTheLastReleaseIsNotJoined(t *testing.T) {
	t.Parallel()
	redis := "--redis=" + testenv.StartRedis(t).URL()
	gateway, host := harness.StartNode(t, redis, "--capacity=0"), harness.StartReleasedNode(t, redis)
	page := harness.Connect(t, gateway.URL("session=job")).NewPage(harness.StartSite(t).URL)

	expect(t, gateway.Handshake("/?session=job&join=true"), http.StatusConflict, "not_joinable", "upgrade that node")
	for _, route := range []string{"POST /sessions/job/join", "POST /sessions/job/inspect?page=" + page.TargetID, "GET /json/list?session=job&join=true"} {
		call(t, gateway, route, "", http.StatusConflict, "not_joinable")
	}
	expect(t, host.Handshake("/?session=job&join=true"), http.StatusBadRequest, "unknown option")
	page.ExpectTitle(harness.SiteTitle)
}
