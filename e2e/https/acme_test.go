package https

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

const ninetyDays = 90 * 24 * time.Hour

func challengeAddress(n node) string {
	return must(url.Parse(n.WaitLog("listening").Text("challenges"))).Host
}

func TestDomainGetsACertificateAndKeepsItOverARestart(t *testing.T) {
	t.Parallel()
	ca := startAuthority(t, ninetyDays)
	n := ca.startNode(t, "--acme-email=ops@example.com")
	if leaf := must(n.served()); !strings.Contains(leaf.Subject.CommonName, "no certificate yet") || n.Metric(expiry) != 0 {
		t.Errorf("before the challenge the node shows %s, which ends at %v", leaf.Subject, n.Metric(expiry))
	}
	ca.port443.sendTo(n.public)
	issued := ca.awaitIssued(t, 1)
	leaf := n.awaitSerial(t, issued)
	if got := n.Metric(expiry); got != float64(leaf.NotAfter.Unix()) {
		t.Errorf("%s = %v, want %v", expiry, got, leaf.NotAfter.Unix())
	}
	if record := n.WaitLog("certificate obtained successfully"); record.Text("identifier") != domain || record.Text("level") != "INFO" {
		t.Errorf("certmagic's record is %s", record)
	}
	for line := range strings.Lines(n.Stderr()) {
		if !strings.HasPrefix(line, `{"time":`) {
			t.Errorf("a log line is not slog's: %s", line)
		}
	}
	visit(t, harness.Puppeteer, n.named("wss", "/"), ca.roots).Finish()

	n.Signal(os.Interrupt)
	n.Wait()
	keys := must(filepath.Glob(filepath.Join(n.DataDir, "certificates/v1/certificates/*", domain, domain+".key")))
	if len(keys) != 1 || must(os.Stat(keys[0])).Mode().Perm() != 0o600 {
		t.Errorf("keys = %q, want one that only its owner can read", keys)
	}
	ca.startNode(t, "--data-dir="+n.DataDir).awaitSerial(t, issued)
	ca.expectOrders(t, 1)
}

func TestCertificateNearItsEndIsRenewed(t *testing.T) {
	t.Parallel()
	ca := startAuthority(t, 10*time.Minute)
	n := ca.startNode(t, "--acme-http-listen=127.0.0.1:0")
	ca.port80.sendTo(challengeAddress(n))
	n.awaitSerial(t, ca.awaitIssued(t, 2))

	if got := harness.Do(t, must(http.NewRequest(http.MethodGet, "http://"+challengeAddress(n)+"/json/version?token="+token, nil))); got.Status != http.StatusNotFound {
		t.Errorf("the challenge address answered %d %s", got.Status, got.Body)
	}
}

// The challenge is held until the second node wants the lock, and then goes to that node, which did not order.
func TestFleetOrdersOnceAndRelays(t *testing.T) {
	t.Parallel()
	for _, challenge := range []string{"http-01", "tls-alpn-01"} {
		t.Run(challenge, func(t *testing.T) {
			t.Parallel()
			ca := startAuthority(t, ninetyDays)
			flags := []string{"--redis=" + testenv.StartRedis(t).URL()}
			if challenge == "http-01" {
				flags = append(flags, "--acme-http-listen=127.0.0.1:0")
			}
			host := ca.startNode(t, append([]string{"--capacity=1"}, flags...)...)
			host.WaitLog("lock acquired")
			gateway := ca.startNode(t, append([]string{"--capacity=0"}, flags...)...)
			gateway.WaitLog("acquiring lock")
			if challenge == "http-01" {
				ca.port80.sendTo(challengeAddress(gateway))
			} else {
				ca.port443.sendTo(gateway.public)
			}
			issued := ca.awaitIssued(t, 1)
			host.awaitSerial(t, issued)
			gateway.awaitSerial(t, issued)
			ca.expectOrders(t, 1)
			if !strings.Contains(gateway.Stderr(), `"challenge":"`+challenge+`"`) {
				t.Error("the gateway did not answer the challenge")
			}

			// Nodes call each other in three ways: for a session, for an answer, and to forward a request.
			visitor := visit(t, harness.Playwright, gateway.named("wss", "/")+"&session=far", ca.roots)
			if status, body := get(t, gateway.named("https", "/json/version"), ca.roots, http.Header{}); status != http.StatusOK || !strings.Contains(body, `"wss://`+domain+":") {
				t.Errorf("discovery answered %d %s", status, body)
			}
			harness.ExpectConnected(visitor)
			if got := harness.Do(t, gateway.Request(http.MethodDelete, "/sessions/far", nil)); got.Status != http.StatusNoContent {
				t.Errorf("ending the session through the gateway: %d %s", got.Status, got.Body)
			}
			host.WaitCounts(harness.Counts{})
		})
	}
}
