package logs

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/tap"
)

// An event is a message as it was heard.
type event struct {
	tap.Message
	at  time.Time
	cut bool // only its beginning was kept
}

// entries is how many entries of a file are lost with the event.
func (e event) entries() int {
	switch e.Method {
	case "Console.messageAdded", "Log.entryAdded", "Runtime.exceptionThrown", "Network.requestWillBeSent", "Network.webSocketCreated":
		return 1
	case "Runtime.consoleAPICalled":
		if !e.Replayed {
			return 1
		}
	}
	return 0
}

// tolerant lets through lone surrogates, and the names that become the same when those are replaced.
var tolerant = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// paramsOf returns as much of an event's parameters as can be read.
func paramsOf[P any](e event) P {
	text := e.JSON
	if e.cut {
		// The cut is most likely in a long string. That is ended, before any escape that may be incomplete.
		const longestEscape = len(`\ud83d\ude00`)
		tail := max(len(text)-longestEscape, 0)
		if i := bytes.IndexByte(text[tail:], '\\'); i >= 0 {
			text = bytes.TrimRight(text[:tail+i], `\`)
		}
		text = append(text, `…"`...)
	}
	var whole struct {
		Params P `json:"params"`
	}
	_ = json.Unmarshal(text, &whole, tolerant) // what came before the error has been set
	return whole.Params
}

// encode is for values of ours, which can't fail.
func encode(v any) jsontext.Value {
	text, err := json.Marshal(v, tolerant)
	if err != nil {
		panic("logs: encode: " + err.Error())
	}
	return text
}
