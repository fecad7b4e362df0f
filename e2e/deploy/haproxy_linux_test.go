package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

const token = "front-door-secret"

// fleet is compose.yaml on loopback: Redis, two nodes of one session each that share a DNS name and a port, and HAProxy.
type fleet struct {
	redis   *testenv.Redis
	nodes   [2]*harness.Node
	haproxy *harness.Process
	addr    string
}

func startFleet(t *testing.T) *fleet {
	t.Helper()
	f := &fleet{redis: testenv.StartRedis(t)}
	hosts, port := []string{"127.0.0.2", "127.0.0.3"}, "0"
	for i, host := range hosts {
		f.nodes[i] = harness.StartNode(t, "--listen="+host+":"+port, "--capacity=1", "--token="+token, "--redis="+f.redis.URL())
		_, port, _ = net.SplitHostPort(f.nodes[i].Addr)
	}

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	command := exec.Command("haproxy", "-db", "-f", harness.Path("deploy/compose/haproxy.cfg"))
	command.ExtraFiles = []*os.File{socket}
	command.Env = append(os.Environ(), "LISTEN=fd@3", "NODES=node:"+port, "NAMESERVER="+startDNS(t, hosts))
	f.haproxy, f.addr = harness.Start(t, command), listener.Addr().String()

	seen := map[string]bool{}
	harness.Eventually(t, func() error {
		ready := strings.Contains(f.haproxy.Stdout(), " ready/node") // Until then the other backend answers.
		response := harness.Do(t, f.request(t, "/status"))
		for _, node := range f.nodes {
			if ready && servedBy(response, node) {
				seen[node.Addr] = true
			}
		}
		if len(seen) < len(f.nodes) {
			return fmt.Errorf("HAProxy has reached only %v", seen)
		}
		return nil
	})
	return f
}

func servedBy(status harness.Response, node *harness.Node) bool {
	var answer struct{ Node string }
	return json.Unmarshal([]byte(status.Body), &answer) == nil && answer.Node == node.WaitLog("listening").Text("node")
}

func (f *fleet) url() string { return "ws://" + f.addr + "/?token=" + token }

func (f *fleet) request(t *testing.T, path string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+f.addr+path+"?token="+token, nil)
	if err != nil {
		t.Fatal(err)
	}
	return request
}

// awaitLogAfter causes something and waits for HAProxy to log text anew.
func (f *fleet) awaitLogAfter(t *testing.T, cause func(), text string) {
	t.Helper()
	before := len(f.haproxy.Stdout())
	cause()
	harness.Eventually(t, func() error {
		if !strings.Contains(f.haproxy.Stdout()[before:], text) {
			return fmt.Errorf("HAProxy has not logged %q", text)
		}
		return nil
	})
}

// startDNS answers every question for IPv4 addresses with hosts, as Docker does for a service's name.
func startDNS(t *testing.T, hosts []string) string {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	t.Cleanup(func() {
		conn.Close()
		<-done
	})
	go func() {
		defer close(done)
		for buffer := make([]byte, 512); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(buffer[:n]) != nil || len(query.Questions) != 1 {
				continue
			}
			reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true}, Questions: query.Questions}
			if question := query.Questions[0]; question.Type == dnsmessage.TypeA {
				for _, host := range hosts {
					reply.Answers = append(reply.Answers, dnsmessage.Resource{
						Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
						Body:   &dnsmessage.AResource{A: netip.MustParseAddr(host).As4()},
					})
				}
			}
			packet, err := reply.Pack()
			if err != nil {
				t.Error(err)
				return
			}
			_, _ = conn.WriteTo(packet, from) // HAProxy asks again.
		}
	}()
	return conn.LocalAddr().String()
}

func TestClientsShareOneQueueBehindHAProxy(t *testing.T) {
	t.Parallel()
	site, f := harness.StartSite(t), startFleet(t)
	first := harness.Puppeteer.Visit(t, f.url(), site)
	second := harness.Playwright.Visit(t, "http://"+f.addr+"/?token="+token, site) // by discovery

	waiting := func(want int) {
		t.Helper()
		harness.Eventually(t, func() error {
			if status := f.nodes[0].Status(); status.Queue.Waiting != want || status.Sessions.Active != 2 {
				return fmt.Errorf("status = %+v, want 2 sessions and %d waiting", status, want)
			}
			return nil
		})
	}
	impatient := harness.Start(t, harness.Puppeteer.Command(t, f.url(), site))
	waiting(1)
	impatient.Signal(syscall.SIGKILL)
	waiting(0)

	third := harness.Start(t, harness.Puppeteer.Command(t, f.url(), site))
	waiting(1)
	first.Finish()
	third.ExpectLine(harness.Greeting)
	harness.ExpectConnected(second)
	second.Finish()
	third.Finish()

	if log := f.haproxy.Stdout(); !strings.Contains(log, "GET /json/version") || strings.Contains(log, token) {
		t.Errorf("HAProxy must log requests, but not the access token:\n%s", log)
	}
}

func TestHAProxyKeepsADrainingNodesClientAndSendsItNoMore(t *testing.T) {
	t.Parallel()
	site, f := harness.StartSite(t), startFleet(t)
	conn := harness.Connect(t, f.url())
	page := conn.NewPage(site.URL)
	var draining, other *harness.Node
	harness.Eventually(t, func() error {
		for i, node := range f.nodes {
			if len(node.Logs("session started")) > 0 {
				draining, other = node, f.nodes[1-i]
				return nil
			}
		}
		return errors.New("no node has logged the session")
	})
	f.awaitLogAfter(t, func() { draining.Signal(syscall.SIGTERM) }, "is DOWN, reason: Layer7 wrong status, code: 503")

	// With a client each, the nodes would take turns.
	harness.Connect(t, f.url()).NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	for range 4 {
		if response := harness.Do(t, f.request(t, "/status")); !servedBy(response, other) {
			t.Fatalf("the node that stays did not answer: %+v", response)
		}
	}
	page.ExpectTitle(harness.SiteTitle)
	conn.Close()
	if code := draining.Wait(); code != 0 {
		t.Errorf("the drained node exited with %d", code)
	}
}

func TestHAProxyDropsForgedHeadersAndHidesTheFleetsRoutes(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	request := f.request(t, "/json/version")
	request.Header.Set("Forwarded", "host=forged.example")
	request.Header.Set("X-Forwarded-Prefix", "/forged")
	if body := harness.Do(t, request).Body; !strings.Contains(body, "ws://"+f.addr+"/") || strings.Contains(body, "forged") {
		t.Errorf("discovery = %s, want HAProxy's address", body)
	}
	// A node's own refusals are JSON.
	if response := harness.Do(t, f.request(t, "/fleet/v1/sessions")); response.Status != http.StatusNotFound || !strings.Contains(response.Body, "<html>") {
		t.Errorf("a route for nodes gave %+v, want HAProxy's 404", response)
	}
}

func TestNodesStillExplainThemselvesThroughHAProxyWhenNoneIsReady(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.awaitLogAfter(t, f.redis.Stop, "backend ready has no server available")
	if response := harness.Do(t, f.request(t, "/health")); !strings.Contains(response.Body, "admission_unavailable") {
		t.Errorf("/health = %+v, want a node's account", response)
	}
	for _, node := range f.nodes {
		node.Signal(syscall.SIGKILL) // Without Redis it cannot show that it holds nothing.
		node.Wait()
	}
}
