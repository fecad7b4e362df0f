package capture

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/script"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

const (
	maxMCPBytes = 2 * script.MaxBytes
	// maxCancels in one batch bounds what a request asks of every node.
	maxCancels = 100
)

var errCancelled = errors.New("the call was cancelled")

// A tool answers a call's arguments, in sessions with the options of the URL that the client was given.
type tool func(ctx context.Context, options proxy.Options, arguments json.RawMessage, p *progress) (*mcp.CallToolResult, error)

// calls is what [proxy.Server.AddCalls] returns.
type calls interface {
	Begin(ctx context.Context, tenant, key string, why error) (_ context.Context, end func())
	Cancel(ctx context.Context, tenant string, keys []string)
	Place(ctx context.Context) int
}

func (s *Service) addMCP() {
	s.calls = s.server.AddCalls()
	s.routes.Add(api.Route{
		Pattern: "POST /mcp", Summary: "The Model Context Protocol, over Streamable HTTP, on any node", Options: true,
		Description: "The tools are run_script and render. A call that has a progressToken is answered with a stream of events.",
		ReplyTypes:  []string{"application/json", "text/event-stream"},
		Headers:     map[string]string{clientHeader: "In the answer to initialize. A client that sends it back can cancel its calls."},
	}, s.serveMCP)
}

// serveMCP makes a server for each request, so any node can answer any.
func (s *Service) serveMCP(w http.ResponseWriter, r *http.Request, tenant string) error {
	options, err := s.options(r, tenant)
	if err != nil {
		return err
	}
	body, err := api.ReadBody(w, r)
	if len(body) > maxMCPBytes || fault.BodyTooLarge.Is(err) {
		return fault.BodyTooLarge.Errorf("the request is over %d MiB; split the script, and use session", maxMCPBytes>>20)
	} else if err != nil {
		return err
	}
	e := &exchange{service: s, request: r, options: options, post: readPost(r, body), answer: &answerWriter{ResponseWriter: w}}
	if len(e.post.cancels) > maxCancels {
		return fault.BadRequest.Errorf("the batch has %d cancels; send %d at most", len(e.post.cancels), maxCancels)
	}
	if e.post.initializes {
		w.Header().Set(clientHeader, rand.Text())
	}
	s.calls.Cancel(r.Context(), tenant, e.post.cancels)
	e.serve()
	return nil
}

// An exchange is one request to /mcp and its answer.
type exchange struct {
	service *Service
	request *http.Request
	options proxy.Options
	post    *post
	answer  *answerWriter
}

func (e *exchange) serve() {
	s := e.service
	server := mcp.NewServer(&mcp.Implementation{Name: "browserpool", Version: s.cfg.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // the list never changes
	})
	for description, run := range map[*mcp.Tool]tool{scriptTool: s.callScript, renderTool: s.callRender} {
		server.AddTool(description, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return e.call(ctx, call, run), nil
		})
	}
	if e.post.wantsProgress {
		e.answer.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	}
	r := e.request.Clone(e.request.Context())
	r.Body = io.NopCloser(bytes.NewReader(e.post.body))
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: !e.post.wantsProgress, MaxRequestBodyBytes: -1, // it has been read
		// The access checks have seen to Host and Origin, and know the server's public names, which the SDK does not.
		DisableLocalhostProtection: true,
	}).ServeHTTP(e.answer, r)
	e.answer.finish()
}

// call runs a tool, which the SDK does not do on the request's goroutine.
func (e *exchange) call(ctx context.Context, call *mcp.CallToolRequest, run tool) (result *mcp.CallToolResult) {
	// The SDK's context says where notifications go, but outlives a caller who speaks an older protocol.
	s := e.service
	ctx, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	defer context.AfterFunc(e.request.Context(), leave)()
	ctx, end := s.calls.Begin(ctx, e.options.Tenant, e.post.keyOf(call.Params), errCancelled)
	defer end()

	err := ctx.Err()
	if err == nil {
		p := newProgress()
		defer s.notify(ctx, call, p)()
		err = contain.Run(s.log, func() (err error) {
			result, err = run(ctx, e.options, call.Params.Arguments, p)
			return err
		})
	}
	switch {
	case errors.Is(context.Cause(ctx), errCancelled):
		e.answer.muted.Store(!e.post.batch) // the rest of a batch must still be answered
		return toolFailure(errCancelled.Error())
	case err != nil:
		refusal := s.server.Refuse(e.request, err)
		return toolFailure(refusal.Code + ": " + refusal.Message)
	}
	return result
}

func toolFailure(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// An answerWriter can be muted. A cancelled call should have no response, which its client would report as a stray, but the SDK sends one.
type answerWriter struct {
	http.ResponseWriter
	muted, begun atomic.Bool
}

func (a *answerWriter) Write(data []byte) (int, error) {
	if a.muted.Load() {
		return len(data), nil
	}
	a.begun.Store(true)
	return a.ResponseWriter.Write(data)
}

// FlushError is for [http.ResponseController]. A flush would send the status.
func (a *answerWriter) FlushError() error {
	if a.muted.Load() {
		return nil
	}
	a.begun.Store(true)
	return http.NewResponseController(a.ResponseWriter).Flush()
}

// finish ends the request that the client has left open.
func (a *answerWriter) finish() {
	if a.muted.Load() && !a.begun.Load() {
		a.Header().Del("Content-Type")
		a.WriteHeader(http.StatusAccepted)
	}
}
