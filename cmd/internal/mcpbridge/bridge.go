// Package mcpbridge offers a node's MCP tools on standard input and output.
package mcpbridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

const (
	startTimeout    = 30 * time.Second
	maxRefusalBytes = 64 << 10
)

// Run serves until the input or ctx ends. options are those of every session. It fails at once if the node cannot be used.
func Run(ctx context.Context, client *operator.Client, options url.Values) error {
	n, err := newNode(client, options)
	if err != nil {
		return err
	}
	var server *mcp.Server
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err = n.ask(starting, nil, func(session *mcp.ClientSession) error {
		about := session.InitializeResult()
		server = mcp.NewServer(about.ServerInfo, &mcp.ServerOptions{Capabilities: about.Capabilities})
		for tool, err := range session.Tools(starting, nil) {
			if err != nil {
				return err
			}
			server.AddTool(tool, func(calling context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				calling, cancel := context.WithCancel(calling)
				defer cancel()
				defer context.AfterFunc(ctx, cancel)() // or the server would wait for the call before it stopped
				return n.call(calling, call), nil
			})
		}
		return nil
	})
	if err == nil {
		err = server.Run(ctx, &mcp.StdioTransport{})
	}
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A node is the /mcp of one. Its access token is not in the endpoint, which errors quote.
type node struct{ endpoint, token, query string }

func newNode(client *operator.Client, options url.Values) (node, error) {
	address, err := url.Parse(client.Socket(nil))
	if err != nil {
		return node{}, errors.New("--url is not a node's address; write it like http://127.0.0.1:9222")
	}
	token := strings.TrimPrefix(client.Header().Get("Authorization"), "Bearer ")
	address.Scheme, address.RawQuery = strings.Replace(address.Scheme, "ws", "http", 1), ""
	return node{address.JoinPath("mcp").String(), token, options.Encode()}, nil
}

// call reports a node that cannot be reached as the tool's failure, which a model is shown.
// When ctx ends it hangs up, which stops the work on a node of any release.
func (n node) call(ctx context.Context, call *mcp.CallToolRequest) (result *mcp.CallToolResult) {
	params := &mcp.CallToolParams{Name: call.Params.Name, Arguments: call.Params.Arguments}
	if token := call.Params.GetProgressToken(); token != nil {
		params.Meta = mcp.Meta{"progressToken": token}
	}
	passOn := &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, news *mcp.ProgressNotificationClientRequest) {
		if ctx.Err() == nil {
			_ = call.Session.NotifyProgress(ctx, news.Params) // a client that has left ends ctx
		}
	}}
	err := n.ask(ctx, passOn, func(session *mcp.ClientSession) (err error) {
		result, err = session.CallTool(ctx, params)
		return err
	})
	if err != nil {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: err.Error()}}}
	}
	return &mcp.CallToolResult{IsError: result.IsError, Content: result.Content}
}

// ask connects anew each time, which a stateless server makes cheap. So the node may restart between calls.
func (n node) ask(ctx context.Context, options *mcp.ClientOptions, use func(*mcp.ClientSession) error) error {
	link := &link{node: n}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "browserpool"}, options).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: n.endpoint, HTTPClient: &http.Client{Transport: link}, DisableStandaloneSSE: true, MaxRetries: -1,
	}, nil)
	if err == nil {
		defer session.Close()
		err = use(session)
	}
	if failure := link.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}

// A link adds the credentials to each request, and keeps the words for a failure, which the SDK would bury.
type link struct {
	node
	failure atomic.Pointer[error]
}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if request.URL.RawQuery = l.query; l.token != "" {
		request.Header.Set("Authorization", "Bearer "+l.token)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	switch {
	case err != nil:
		err = fmt.Errorf("cannot reach %s (%w); start the node, or set --url to its address", request.URL.Host, err)
	case response.StatusCode >= http.StatusMultipleChoices: // a redirect would be sent the access token
		defer response.Body.Close()
		var refusal struct{ Error struct{ Message string } }
		_ = json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&refusal) // if it is not a node, the status has to do
		if response.StatusCode == http.StatusUnauthorized {
			refusal.Error.Message = "the access token is missing or wrong; set BROWSERPOOL_TOKEN"
		}
		err = errors.New(cmp.Or(refusal.Error.Message, fmt.Sprintf("%s answered %d; check --url", request.URL.Host, response.StatusCode)))
	default:
		return response, nil
	}
	l.failure.Store(&err)
	return nil, err
}
