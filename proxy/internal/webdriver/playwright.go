package webdriver

import (
	"bytes"
	"context"
	"net/http"
	"regexp"
	"strings"

	"github.com/browserpool/browserpool/proxy/internal/held"
)

// agentHeader carries a client's User-Agent to the host, since forwarding replaces that.
const agentHeader = "Browserpool-User-Agent"

func isPlaywrights(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get(agentHeader), "Playwright/")
}

// mayBePlaywrights tells the flags of its launch from those of a Selenium suite that only lends it se:cdp.
func mayBePlaywrights(flags []string) bool {
	return len(flags) > 0 && flags[len(flags)-1] == "--remote-debugging-port=0"
}

// pumpPlaywright ends a session that Playwright has launched with its one socket. A run that is killed sends nothing else.
func (v *visit) pumpPlaywright(client *held.Client, conn held.Conn) {
	if !v.door.HostFiles {
		conn = remoteDownloads{conn}
	}
	if why := client.Pump(conn); v.setup.Launched {
		v.session.End(why)
	}
}

// unreadable begins a download's id, in JSON. Playwright (1.66) takes that id for the name of a file on its own
// disk, and reads a missing one as an empty stream. Node refuses a name with a NUL, and quotes the path's first 128 characters.
const unreadable = `use browserpool-chrome to read downloads\u0000`

// downloadEvent matches up to the id, in the events that are not for a CDP session of the script's own.
var downloadEvent = regexp.MustCompile(`\A\{"method":"Browser\.download(?:WillBegin|Progress)","params":\{(?:"frameId":"\w*",)?"guid":"`)

// remoteDownloads is Playwright's connection to a browser whose downloads it cannot read.
type remoteDownloads struct{ held.Conn }

func (c remoteDownloads) Receive(ctx context.Context) ([][]byte, error) {
	messages, err := c.Conn.Receive(ctx)
	for i, message := range messages {
		if start := downloadEvent.Find(message); start != nil && bytes.HasSuffix(message, []byte("}}")) {
			messages[i] = bytes.Join([][]byte{start, message[len(start):]}, []byte(unreadable))
		}
	}
	return messages, err
}

func (c remoteDownloads) Send(ctx context.Context, command []byte) error {
	if bytes.Contains(command, []byte(`"method":"Browser.cancelDownload"`)) {
		command = bytes.Replace(command, []byte(unreadable), nil, 1)
	}
	return c.Conn.Send(ctx, command)
}
