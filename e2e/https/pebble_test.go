package https

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var pebbleProgram = sync.OnceValues(func() ([]byte, error) { return exec.Command("go", "tool", "-n", "pebble").Output() })

// authority is a Pebble. Its calls to ports 80 and 443 go to two balancers.
type authority struct {
	*harness.Process
	port80, port443 *balancer
	directory       string   // its URL
	roots           string   // the file of the root that it issues under
	flags           []string // with which a node orders from it
}

func startAuthority(t *testing.T, validity time.Duration) *authority {
	t.Helper()
	program, err := pebbleProgram()
	if err != nil {
		t.Fatalf("build Pebble: %v", err)
	}
	a := &authority{port80: startBalancer(t), port443: startBalancer(t)}
	own, resolver := newPair(), startDNS(t)
	cert, key := newFile(t, own.cert), newFile(t, own.key)
	// Pebble cannot report a port of its own choosing.
	api, management := listen(t), listen(t)
	config := fmt.Sprintf(`{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": %q, "privateKey": %q,
		"httpPort": %d, "tlsPort": %d, "keyAlgorithm": "ecdsa", "retryAfter": {"authz": 1, "order": 1},
		"profiles": {"default": {"validityPeriod": %d}}}}`,
		api.Addr(), management.Addr(), cert, key, port(a.port80), port(a.port443), int(validity.Seconds()))
	cmd := exec.Command(strings.TrimSpace(string(program)), "-config", newFile(t, []byte(config)), "-dnsserver", resolver)
	cmd.Env = append(cmd.Environ(), "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0")
	api.Close()
	management.Close()
	a.Process = harness.Start(t, cmd)
	for _, listener := range []net.Listener{api, management} {
		harness.Eventually(t, func() error {
			conn, err := net.Dial("tcp", listener.Addr().String())
			if err == nil {
				conn.Close()
			}
			return err
		})
	}
	_, root := get(t, fmt.Sprintf("https://%s:%d/roots/0", domain, port(management)), cert, http.Header{})
	a.roots = newFile(t, []byte(root))
	a.directory = fmt.Sprintf("https://%s:%d/dir", domain, port(api))
	a.flags = []string{"--domain=" + domain, "--acme-directory=" + a.directory, "--acme-ca-file=" + cert}
	return a
}

func (a *authority) startNode(t *testing.T, flags ...string) node {
	t.Helper()
	return startNode(t, append(flags, a.flags...)...)
}

var issuedLine = regexp.MustCompile(`Issued certificate serial (\w+) `)

// awaitIssued waits for the nth certificate and returns its serial number.
func (a *authority) awaitIssued(t *testing.T, n int) string {
	t.Helper()
	var lines [][]string
	harness.Eventually(t, func() error {
		if lines = issuedLine.FindAllStringSubmatch(a.Stdout(), -1); len(lines) < n {
			return fmt.Errorf("the authority has issued %d certificates, want %d", len(lines), n)
		}
		return nil
	})
	return lines[n-1][1]
}

func (a *authority) expectOrders(t *testing.T, want int) {
	t.Helper()
	if orders := strings.Count(a.Stdout(), "Added order"); orders != want {
		t.Errorf("the authority has had %d orders, want %d", orders, want)
	}
}

// startDNS starts a server that has 127.0.0.1 for every name. Pebble asks over TCP.
func startDNS(t *testing.T) string {
	listener := listen(t)
	server := &dns.Server{Listener: listener, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		if question := query.Question[0]; question.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{must(dns.NewRR(question.Name + " A 127.0.0.1"))}
		}
		_ = w.WriteMsg(reply) // Pebble reports a lost answer
	})}
	go func() { _ = server.ActivateAndServe() }() // it ends when the listener closes
	return listener.Addr().String()
}

// balancer passes TCP connections on to one address. Until it has one, they wait.
type balancer struct{ net.Listener }

func startBalancer(t *testing.T) *balancer { return &balancer{listen(t)} }

func (b *balancer) sendTo(address string) {
	go func() {
		for {
			front, err := b.Accept()
			if err != nil {
				return
			}
			go pass(front, address)
		}
	}()
}

func pass(front net.Conn, address string) {
	defer front.Close()
	back, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer back.Close()
		_, _ = io.Copy(back, front)
	}()
	_, _ = io.Copy(front, back)
}

func port(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }
