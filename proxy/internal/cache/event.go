package cache

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/traffic"
)

// tolerant lets through what a site may put in a header.
var tolerant = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// An event has what the cache reads of any of those that it hears.
type event struct {
	RequestID string `json:"requestId"`
	FrameID   string `json:"frameId"`
	Request   struct {
		URL     string  `json:"url"`
		Method  string  `json:"method"`
		Headers headers `json:"headers"`
		HasBody bool    `json:"hasPostData"`
	} `json:"request"`

	// Of Fetch.
	NetworkID     string  `json:"networkId"`
	ResourceType  string  `json:"resourceType"`
	Failure       string  `json:"responseErrorReason"`
	Status        int     `json:"responseStatusCode"`
	Phrase        string  `json:"responseStatusText"`
	Fields        []field `json:"responseHeaders"`
	AuthChallenge struct {
		Source string `json:"source"`
	} `json:"authChallenge"`

	// Of Network.
	Type        string  `json:"type"`
	WireHeaders headers `json:"headers"`
	WireStatus  int     `json:"statusCode"`
	Response    struct {
		URL      string  `json:"url"`
		Headers  headers `json:"headers"`
		Address  string  `json:"remoteIPAddress"`
		Security string  `json:"securityState"`
	} `json:"response"`
	HasExtraInfo bool   `json:"hasExtraInfo"`
	DataLength   int    `json:"dataLength"`
	Data         []byte `json:"data"`
}

func readEvent(message []byte) (*event, error) {
	var whole struct {
		Params event `json:"params"`
	}
	return &whole.Params, json.Unmarshal(message, &whole, tolerant)
}

// headers are spelled as Chrome has them.
type headers map[string]string

func (h headers) canonical() http.Header {
	header := make(http.Header, len(h))
	for name, value := range h {
		header.Add(name, value)
	}
	return header
}

// The parameters of the commands that the cache sends.
type (
	aboutRequest struct {
		RequestID string `json:"requestId"`
	}
	aboutFrame struct {
		FrameID string `json:"frameId"`
	}
	continuation struct {
		RequestID         string  `json:"requestId"`
		Headers           []field `json:"headers,omitempty"`
		InterceptResponse bool    `json:"interceptResponse,omitzero"`
	}
	fulfilment struct {
		RequestID string  `json:"requestId"`
		Status    int     `json:"responseCode"`
		Phrase    string  `json:"responsePhrase,omitempty"`
		Fields    []field `json:"responseHeaders"`
	}
)

func encode(params any) []byte {
	encoded, _ := json.Marshal(params, tolerant) // they are strings and numbers
	return encoded
}

func ask[Result any](ctx context.Context, on traffic.Keeper, method string, params any) (Result, error) {
	var reply struct {
		Result Result `json:"result"`
	}
	message, err := on.Call(ctx, method, encode(params))
	if err == nil {
		err = json.Unmarshal(message, &reply, tolerant)
	}
	return reply.Result, err
}
