package capture

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/script"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/proxy"
)

// A tool answers a call's arguments, in sessions with the options of the URL that the client was given.
type tool func(ctx context.Context, options proxy.Options, arguments json.RawMessage) (*mcp.CallToolResult, error)

func (s *Service) addMCP() {
	s.routes.Add(api.Route{
		Pattern: "POST /mcp", Summary: "The Model Context Protocol, over Streamable HTTP with no sessions", Options: true,
		Description: "The tools are run_script and render.", ReplyTypes: []string{"application/json"},
	}, s.serveMCP)
}

// serveMCP makes a server for each request, so any node can answer any.
func (s *Service) serveMCP(w http.ResponseWriter, r *http.Request, tenant string) error {
	options, err := s.options(r, tenant)
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "browserpool", Version: s.cfg.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // the list never changes
	})
	for description, run := range map[*mcp.Tool]tool{scriptTool: s.callScript, renderTool: s.callRender} {
		server.AddTool(description, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			// The SDK's context outlives a caller who speaks an older protocol.
			// Nor does it call us on the request's goroutine.
			var result *mcp.CallToolResult
			err := contain.Run(s.log, func() (err error) {
				result, err = run(r.Context(), options, call.Params.Arguments)
				return err
			})
			if err != nil {
				refusal := s.server.Refuse(r, err)
				return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: refusal.Code + ": " + refusal.Message}}}, nil
			}
			return result, nil
		})
	}
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: 2 * script.MaxBytes,
		// The access checks have seen to Host and Origin, and know the server's public names, which the SDK does not.
		DisableLocalhostProtection: true,
	}).ServeHTTP(w, r)
	return nil
}
