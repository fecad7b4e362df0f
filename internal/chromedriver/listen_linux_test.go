package chromedriver

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"golang.org/x/sys/unix"
)

// startOnAPortOfItsOwn holds the driver's port on 127.0.0.1 too, where another server, such as the test's site, may
// have the same number by chance. It fails if that is taken each time, as it would be by a driver that listened there.
func startOnAPortOfItsOwn(t *testing.T) (d *Driver, address string) {
	for range 3 {
		d = start(t, newConfig(t))
		conn := must(d.dial(t.Context(), "", ""))
		conn.Close()
		at := conn.RemoteAddr().(*net.TCPAddr)
		if held, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: at.Port}); err == nil {
			t.Cleanup(func() { held.Close() })
			return d, at.String()
		}
	}
	t.Fatal("something listens on each driver's port on 127.0.0.1")
	return nil, ""
}

func TestPageCannotReachADriverWhoseAddressItKnows(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if websocket.IsWebSocketUpgrade(r) {
			must(new(websocket.Upgrader).Upgrade(w, r, nil)).Close()
		}
	}))
	defer site.Close()
	d, address := startOnAPortOfItsOwn(t)

	// The driver would admit this origin. The site shows that the page can open a socket on loopback.
	must(post[any](t, d, "/url", object{"url": site.URL}))
	got := evaluate[[]string](t, d, `
		const open = address => new Promise(resolve => {
			const socket = new WebSocket('ws://' + address + '/session');
			socket.onopen = () => resolve('open');
			socket.onerror = () => resolve('closed');
		});
		const shortly = () => new Promise(resolve => setTimeout(resolve, 500, 'closed'));
		const [host, port] = '`+address+`'.split(':');
		return open(location.host).then(own => Promise.all([own,
			...[host, '127.0.0.1', '[::1]'].map(host => Promise.race([open(host + ':' + port), shortly()]))]))`)
	if strings.Join(got, " ") != "open closed closed closed" {
		t.Errorf("sockets to the site, the driver, and its port on 127.0.0.1 and ::1 were %s", got)
	}
}

func TestDriverGetsNoSecretsOfTheEnvironment(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	seen := filepath.Join(t.TempDir(), "environment")
	wrapper := must(Find(t.Context(), script(t, "env >>"+seen+"\n"+must(Find(t.Context(), "")).Path+` "$@"`)))
	must(wrapper.Start(t.Context(), newConfig(t))).Close()
	if got := string(must(os.ReadFile(seen))); strings.Contains(got, "hunter2") || !strings.Contains(got, "TMPDIR=") {
		t.Errorf("the driver's environment:\n%s", got)
	}
}

func TestNoDriverListensWherePagesHaveOurTTL(t *testing.T) {
	socket := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	defer unix.Close(socket)
	if err := unix.SetsockoptInt(socket, unix.IPPROTO_IP, unix.IP_TTL, ownTTL); err != nil {
		t.Fatal(err)
	}
	if err := admitOnlyOurs(socket); err == nil || !strings.Contains(err.Error(), "ip_default_ttl") {
		t.Errorf("got %v", err)
	}
}
