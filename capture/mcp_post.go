package capture

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// clientHeader tells clients apart, whose requests all have the same few ids. No node keeps anything under it.
	clientHeader = "Mcp-Session-Id"
	// callMark is put in a call's _meta, since the SDK does not tell a tool its request's id.
	callMark = "browserpool/call"
)

// A post is what must be known of a request's messages before the SDK has them. It leaves to the SDK whatever is malformed.
type post struct {
	client string
	body   []byte // for the SDK

	batch         bool
	initializes   bool
	wantsProgress bool
	calls         []string // the key of each call of a tool, by its mark
	cancels       []string // keys
}

func readPost(r *http.Request, body []byte) *post {
	p := &post{client: r.Header.Get(clientHeader)}
	var batch []json.RawMessage
	if p.batch = json.Unmarshal(body, &batch) == nil; !p.batch {
		p.body = p.read(body)
		return p
	}
	for i, message := range batch {
		batch[i] = p.read(message)
	}
	p.body, _ = json.Marshal(batch) // each is JSON
	return p
}

// read returns the message as the SDK is to see it.
func (p *post) read(text []byte) []byte {
	message, _ := jsonrpc.DecodeMessage(text)
	request, ok := message.(*jsonrpc.Request)
	if !ok {
		return text
	}
	switch request.Method {
	case "initialize":
		p.initializes = true
	case "notifications/cancelled":
		var params mcp.CancelledParams
		if json.Unmarshal(request.Params, &params) != nil || request.IsCall() {
			break
		}
		if id, err := jsonrpc.MakeID(params.RequestID); err == nil && p.key(id) != "" {
			p.cancels = append(p.cancels, p.key(id))
		}
	case "tools/call":
		if marked, ok := p.mark(request); ok {
			return marked
		}
	}
	return text
}

func (p *post) mark(request *jsonrpc.Request) ([]byte, bool) {
	var params, meta map[string]json.RawMessage
	if json.Unmarshal(request.Params, &params) != nil || params == nil || params["_meta"] != nil && json.Unmarshal(params["_meta"], &meta) != nil {
		return nil, false
	}
	if meta == nil {
		meta = map[string]json.RawMessage{}
	}
	if token := meta["progressToken"]; token != nil && string(token) != "null" {
		p.wantsProgress = true
	}
	meta[callMark] = json.RawMessage(strconv.Itoa(len(p.calls)))
	p.calls = append(p.calls, p.key(request.ID))
	params["_meta"], _ = json.Marshal(meta) // all of it was JSON
	request.Params, _ = json.Marshal(params)
	marked, err := jsonrpc.EncodeMessage(request)
	return marked, err == nil
}

// key is empty for a client that does not say which it is: its cancel might stop another's call.
func (p *post) key(id jsonrpc.ID) string {
	if p.client == "" || !id.IsValid() {
		return ""
	}
	return fmt.Sprintf("%q %#v", p.client, id.Raw())
}

// keyOf returns the key of a call that was in the post.
func (p *post) keyOf(call *mcp.CallToolParamsRaw) string {
	if mark, ok := call.Meta[callMark].(float64); ok && mark >= 0 && mark < float64(len(p.calls)) {
		return p.calls[int(mark)]
	}
	return ""
}
