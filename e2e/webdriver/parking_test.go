package webdriver

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAParkedSessionIsForkedAndResumed(t *testing.T) {
	t.Parallel()
	start := startFleet(t)
	gateway, host := start("--capacity=0"), start("--capacity=2")
	address := harness.StartSite(t).URL + "/login"
	first := begin(t, gateway, `"browserpool:options": {"session": "cart", "park": "1h"}`)
	first.open(address)
	first.expect(`sessionStorage.user = localStorage.user = "a"`, `"a"`)
	first.must(http.MethodDelete, "", "")
	host.WaitLog("session parked")
	for _, option := range []string{"from", "session"} {
		next := begin(t, gateway, `"browserpool:options": {"`+option+`": "cart"}`)
		next.expect("location.href + localStorage.user + sessionStorage.user", strconv.Quote(address+"aa"))
	}
}
