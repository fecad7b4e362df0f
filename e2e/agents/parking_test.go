package agents_test

import (
	"fmt"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/e2e/internal/mcpclient"
)

func TestPlaywrightKeepsItsLoginAndItsTabWhileParked(t *testing.T) {
	for _, options := range []string{"keepAlive=100ms&park=1h", "park=1h"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			node, shop := mcpclient.StartNode(t), mcpclient.StartShop(t)
			agent := startPlaywright(t, node, "keepAlive=10m&park=24h", options)
			agent.Must("browser_navigate", `{"url":"`+shop.URL+`/login"}`)
			agent.Must("browser_tabs", `{"action":"new","url":"`+shop.URL+`/shop/basket"}`)
			for range 2 { // The second time, it has only looked since it came back.
				harness.Eventually(t, func() error {
					if parked := len(node.Logs("session parked")); parked <= len(node.Logs("session restored")) {
						return fmt.Errorf("it runs, and has been parked %d times", parked)
					}
					return nil
				})
				agent.Resume("browser_snapshot", `{}`, "basket, signed in", "/shop/account")
			}
		})
	}
}
