package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// The two ends of a call between nodes.
const (
	asks    = "asks"
	answers = "answers"
)

type object = map[string]any

// A listener hears a message, and returns the one to deliver. The key says which step, route and end it is from.
type listener func(key string, message object) object

// A wiretap is the address that a node advertises. It lets a listener hear and replace what other nodes and that one say.
type wiretap struct {
	t      *testing.T
	addr   string
	listen listener

	mu   sync.Mutex // also held while listen runs
	node string
	step string
}

func startWiretap(t *testing.T, listen listener) *wiretap {
	w := &wiretap{t: t, listen: listen}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.addr = server.Listener.Addr().String()
	return w
}

// begin names the calls to node that start from now on.
func (w *wiretap) begin(node *harness.Node, step string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.node, w.step = node.Addr, step
}

func (w *wiretap) hear(key string, message object) object {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.listen(key, message)
}

func (w *wiretap) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	node, path := w.node, r.URL.Path
	for _, segment := range []string{"nodes", "browsers"} { // the next one is a random name
		if before, after, ok := strings.Cut(path, "/"+segment+"/"); ok {
			_, rest, _ := strings.Cut(after, "/")
			path = strings.TrimSuffix(before+"/"+segment+"/"+anySegment+"/"+rest, "/")
		}
	}
	key := w.step + ": " + r.Method + " " + path + " "
	w.mu.Unlock()

	w.hearRequest(key+asks, r)
	if websocket.IsWebSocketUpgrade(r) && !strings.HasSuffix(path, "/live") {
		w.relay(key, out, r, node)
		return
	}
	(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: node}) },
		ModifyResponse: func(response *http.Response) error { return w.hearResponse(key+answers, response) },
	}).ServeHTTP(out, r)
}

// hearRequest replaces a request's query and its headers of ours. A parameter may hold JSON.
func (w *wiretap) hearRequest(key string, r *http.Request) {
	query, headers := object{}, object{}
	for name, values := range r.URL.Query() {
		query[name] = values[0]
		if value := asObject([]byte(values[0])); value != nil {
			query[name] = value
		}
	}
	for name := range r.Header {
		if strings.HasPrefix(name, "Browserpool-") {
			headers[name] = r.Header.Get(name)
			r.Header.Del(name)
		}
	}
	request, values := w.hear(key, object{"query": query, "headers": headers}), url.Values{}
	for name, value := range request["query"].(object) {
		text, isText := value.(string)
		if !isText {
			text = string(encode(value))
		}
		values.Set(name, text)
	}
	r.URL.RawQuery = values.Encode()
	for name, value := range request["headers"].(object) {
		r.Header.Set(name, value.(string))
	}
}

func (w *wiretap) hearResponse(key string, response *http.Response) error {
	answer := object{"status": float64(response.StatusCode), "contentType": response.Header.Get("Content-Type")}
	if answer["contentType"] != "application/json" || strings.HasSuffix(response.Request.URL.Path, "/protocol") { // that one is Chrome's
		w.hear(key, answer)
		return nil
	}
	var body any
	if err := errors.Join(json.NewDecoder(response.Body).Decode(&body), response.Body.Close()); err != nil {
		return err
	}
	answer["body"] = body
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(encode(w.hear(key, answer)["body"]))), -1
	response.Header.Del("Content-Length")
	return nil
}

func (w *wiretap) relay(key string, out http.ResponseWriter, r *http.Request, node string) {
	headers := r.Header.Clone()
	for _, name := range []string{"Upgrade", "Connection", "Sec-Websocket-Key", "Sec-Websocket-Version"} {
		headers.Del(name)
	}
	answerer, response, err := websocket.DefaultDialer.Dial("ws://"+node+r.URL.RequestURI(), headers)
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	defer answerer.Close()
	asker, err := new(websocket.Upgrader).Upgrade(out, r, nil)
	if err != nil {
		return
	}
	defer asker.Close()
	isLink := strings.HasSuffix(r.URL.Path, "/link")
	var pumps sync.WaitGroup
	pumps.Go(func() { w.pump(key, asks, isLink, asker, answerer) })
	w.pump(key, answers, isLink, answerer, asker)
	pumps.Wait()
}

// pump passes on what one end says. Failed writes are ignored, since the other pump meets the same failure.
func (w *wiretap) pump(key, end string, isLink bool, from, to *websocket.Conn) {
	control := func(kind int, data []byte) error {
		_ = to.WriteControl(kind, data, time.Now().Add(harness.Patience))
		return nil
	}
	from.SetPingHandler(func(data string) error { return control(websocket.PingMessage, []byte(data)) })
	from.SetCloseHandler(func(code int, text string) error {
		if reason, _, ok := strings.Cut(text, ": "); isLink {
			w.hear(key+"goodbye "+end, object{"closeCode": float64(code), "reason": reason, "hasSentence": ok})
		}
		return control(websocket.CloseMessage, websocket.FormatCloseMessage(code, text))
	})
	for first := true; ; first = false {
		_, data, err := from.ReadMessage()
		if err != nil {
			if closed, ok := errors.AsType[*websocket.CloseError](err); !ok || closed.Code == websocket.CloseAbnormalClosure {
				to.Close()
			}
			return
		}
		// The rest is between a client and Chrome.
		switch message := asObject(data); {
		case first && (isLink || end == answers):
			data = encode(w.hear(key+"opening "+end, message))
		case strings.HasPrefix(key, turnStep):
			data = encode(w.hear(key+"command "+end, message))
		}
		_ = to.WriteMessage(websocket.TextMessage, data)
	}
}

// asObject returns nil for anything but a JSON object.
func asObject(data []byte) (value object) {
	_ = json.Unmarshal(data, &value)
	return value
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // it came from JSON
	return data
}
