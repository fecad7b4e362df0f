package pool

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/localhost"
)

func TestContextsProxyLastsAsLongAsItsContext(t *testing.T) {
	eachChrome(t, Config{}, func(ctx context.Context, t *testing.T, p *Pool) {
		const proxyServer = localhost.ProxyPrefix + "localhost:1"
		request := shared(1)
		if _, err := lease(ctx, t, p, request).route(proxyServer); err == nil {
			t.Error("a session with no way to its client may have a proxy there")
		}
		request.Local.Dial = func(context.Context, uint16) (net.Conn, error) { return nil, net.ErrClosed }
		l := lease(ctx, t, p, request)
		conn, err := l.Session().Connect(ctx)
		must(t, err)
		call := func(method, params string) string {
			must(t, conn.Send(ctx, fmt.Appendf(nil, `{"id":1,"method":%q,"params":%s}`, method, params)))
			messages, err := conn.Receive(ctx)
			must(t, err)
			reply, err := cdpclient.Parse(messages[0])
			must(t, err)
			must(t, reply.Into(nil))
			return string(reply.Result)
		}
		open := func() (urls []string) {
			l.contextProxies.mu.Lock()
			defer l.contextProxies.mu.Unlock()
			for url := range l.contextProxies.byURL {
				urls = append(urls, url)
			}
			return urls
		}

		first := call("Target.createBrowserContext", `{"proxyServer":"`+proxyServer+`"}`)
		call("Target.createBrowserContext", `{"proxyServer":"`+proxyServer+`"}`)
		both := open()
		call("Target.disposeBrowserContext", first)
		eventually(ctx, t, "one of two proxies to close", func() bool { return len(both) == 2 && len(open()) == 1 })
		l.Release()
		for _, url := range both {
			if conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://")); err == nil {
				_ = conn.Close()
				t.Error("a forward proxy outlived its lease")
			}
		}
	})
}
