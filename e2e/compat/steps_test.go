//go:build release

package compat

import (
	"net/http"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestAHostOfTheLastReleaseRefusesParametersThatItWouldIgnore(t *testing.T) {
	t.Parallel()
	redis := "--redis=" + testenv.StartRedis(t).URL()
	harness.StartReleasedNode(t, redis)
	gateway := harness.StartNode(t, redis, "--capacity=0")
	const route = "POST /script?session=a"
	call(t, gateway, route, `[{action: click, selector: html}, {action: scroll, x: 1, y: 1}, {action: save_screenshot}]`, http.StatusOK, "data:image/png")
	for _, step := range []string{
		`{action: save_screenshot, selector: p}`, `{action: click, x: 0, y: 0}`, `{action: get_elements, ref: e1}`, `{action: snapshot}`,
		`{if: {condition: {type: element, ref: e1, state: hidden}, then: []}}`,
	} {
		call(t, gateway, route, "["+step+"]", http.StatusOK, "run one version on every node")
	}
}
