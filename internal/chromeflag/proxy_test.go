package chromeflag

import (
	"fmt"
	"strings"
	"testing"
)

func TestProxyServerIsReadAsChromeReadsIt(t *testing.T) {
	for value, want := range map[string]string{
		"localhost:1":     "http://localhost:1 http://localhost:1 [1 1]",
		"127.1:1":         "[1 1]",
		"socks://[::1]:1": "socks5://[::1]:1 socks5://[::1]:1 [1 1]",
		"http=127.0.0.1:1; HTTPS=https://p:2;ftp=x":   "http://127.0.0.1:1 https://p:2 [1]",
		"https=a.localhost:2":                         "<nil> http://a.localhost:2 [2]",
		"http=direct://;socks=socks5://0.0.0.0:3":     "<nil> socks5://0.0.0.0:3 [3]",
		"socks=localhost:1":                           "SOCKS4 is not supported",
		"http://u:secret@localhost:1,direct://":       "no fallback",
		"http=localhost:1;u:secret@p:2":               "needs a scheme",
		"http=localhost:1;https=http://u:secret@host": "needs a port",
	} {
		proxies, err := ParseProxyServer(value)
		got := fmt.Sprint(proxies.Plain, proxies.Tunnel, proxies.LoopbackPorts())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") || !NamesLoopback(value) {
			t.Errorf("%s gives %q, want %q and a name of loopback", value, got, want)
		}
	}
	if NamesLoopback("http=localhost.test:1;https=127.0.0.1.test:1") {
		t.Error("another host is taken for loopback")
	}
}
