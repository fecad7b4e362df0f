package e2e

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestDiscoveryBehindTLSAndAPathPrefixGivesThePublicAddress(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--token=secret-token")
	front := httptest.NewTLSServer(http.StripPrefix("/chrome", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: node.Addr})
			r.SetXForwarded()
			r.Out.Header.Set("X-Forwarded-Prefix", "/chrome")
		},
	}))
	t.Cleanup(front.Close)

	response, err := front.Client().Get(front.URL + "/chrome/json/version?token=secret-token")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var version struct{ WebSocketDebuggerURL string }
	if err := json.NewDecoder(response.Body).Decode(&version); err != nil {
		t.Fatal(err)
	}
	address := version.WebSocketDebuggerURL
	if want := "wss://" + front.Listener.Addr().String() + "/chrome/"; !strings.HasPrefix(address, want) {
		t.Fatalf("status %d, address %q; want one under %s", response.StatusCode, address, want)
	}

	authority := filepath.Join(t.TempDir(), "authority.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for client, endpoint := range map[harness.Client]string{
		harness.Puppeteer:  address,
		harness.Playwright: front.URL + "/chrome?token=secret-token", // It does the discovery itself.
	} {
		command := client.Command(t, endpoint, site)
		command.Env = append(os.Environ(), "NODE_EXTRA_CA_CERTS="+authority)
		visitor := harness.Start(t, command)
		visitor.ExpectLine(harness.Greeting)
		visitor.Finish()
	}
}

func TestPingsCarryIdleClientsThroughALoadBalancer(t *testing.T) {
	t.Parallel()
	const cutOff = 5 * time.Second
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--ping-interval=500ms")
	silent := harness.StartNode(t, "--ping-interval=0")

	node.Get("/json/protocol") // The first answer waits for a Chrome to start, and no ping can carry a plain request.
	endpoint := startBalancer(t, node.Addr, cutOff)
	var visitors []*harness.Process
	for _, client := range harness.Clients {
		visitors = append(visitors, client.Visit(t, endpoint, site))
	}

	// The balancer does cut a connection that has no pings, and all the others have been idle for longer.
	control := harness.Connect(t, startBalancer(t, silent.Addr, cutOff))
	control.NewPage(site.URL)
	_ = control.WaitClosed()

	for _, visitor := range visitors {
		harness.ExpectConnected(visitor)
		visitor.Finish()
	}
}

// startBalancer relays TCP to backend, and drops a connection on which the
// backend has been silent for cutOff, as nginx does. It returns its websocket address.
func startBalancer(t *testing.T, backend string, cutOff time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		relays.Wait()
	})
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", backend)
		if err != nil {
			t.Error(err)
			return
		}
		relays.Go(func() {
			_, _ = io.Copy(server, client)
			server.Close()
		})
		_, _ = io.Copy(client, &impatientReader{conn: server, cutOff: cutOff})
	}
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { relay(client) })
		}
	})
	return "ws://" + listener.Addr().String() + "/"
}

// impatientReader fails after cutOff of silence. It waits as long as it takes
// for the first bytes, since a busy machine can be slow to launch Chrome.
type impatientReader struct {
	conn     net.Conn
	cutOff   time.Duration
	answered bool
}

func (r *impatientReader) Read(p []byte) (int, error) {
	if r.answered {
		_ = r.conn.SetReadDeadline(time.Now().Add(r.cutOff))
	}
	r.answered = true
	return r.conn.Read(p)
}
