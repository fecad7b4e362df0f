package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"
)

func TestInletLeadsOnlyToALiveServerAndEndsWithIt(t *testing.T) {
	site := plainSite(t)
	inlet, err := OpenInlet(t.Context())
	must(t, err)
	other, err := OpenInlet(t.Context())
	must(t, err)
	ended, s := start(t, Rules{}, "", everyNameIsLocal), start(t, Rules{PublicOnly: true}, "", everyNameIsLocal)
	ended.Close()
	for _, url := range []string{"", site.URL, other.URL(), ended.URL()} {
		if inlet.LeadTo(url) {
			t.Errorf("the inlet leads to %q", url)
		}
	}
	if !NamesListener(inlet.URL()) {
		t.Error("a client may name an inlet as its proxy")
	}

	conn, err := net.Dial("tcp", inlet.address.String())
	must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s/ HTTP/1.1\r\nHost: a\r\n\r\n", site.URL)
	if !inlet.LeadTo(s.URL()) {
		t.Fatal("the inlet does not lead to a server")
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden || site.connections.Load() > 0 {
		t.Errorf("the answer is %s, and the site had %d connections", response.Status, site.connections.Load())
	}
	s.Close()
	if isListener(inlet.address) {
		t.Error("the inlet outlasts its server")
	}
}

func TestInletThatLeadsNowhereEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	inlet, err := OpenInlet(ctx)
	must(t, err)
	must(t, inlet.listener.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute)))
	cancel()
	if _, err := inlet.listener.Accept(); !errors.Is(err, net.ErrClosed) || isListener(inlet.address) {
		t.Errorf("the inlet is still there (%v)", err)
	}
}
