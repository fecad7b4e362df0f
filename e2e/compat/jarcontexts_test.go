//go:build release

package compat

import (
	"net/http"
	"sync"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestTheLastReleaseIsNeverGivenASessionWhoseContextsJoinAJar(t *testing.T) {
	t.Parallel()
	const options = "cookies=shop&cookieContexts=all"
	f := startMixedFleet(t)
	expect(t, f.old.Handshake("/?"+options), http.StatusBadRequest, "cookieContexts")
	f.expectToWaitForALaterHost(options)
}

// expectToWaitForALaterHost is for options that an earlier host refuses when it is handed the session.
func (f mixedFleet) expectToWaitForALaterHost(options string) {
	t := f.T
	host, holder := f.addHost()
	var waiter sync.WaitGroup
	var err error
	waiter.Go(func() { _, err = harness.Dial(t, f.gateway.URL(options)) })
	t.Cleanup(waiter.Wait)
	f.gateway.WaitLog("relay failed; the client waits again")
	holder.Close()
	if waiter.Wait(); err != nil {
		t.Fatal(err)
	}
	f.expectOnly("shared", host)
}
