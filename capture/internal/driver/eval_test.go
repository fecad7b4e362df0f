package driver

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/internal/fault"
)

// FuzzEvaluated checks that whatever a page returns is refused, or else reaches the caller with its meaning.
func FuzzEvaluated(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"a":2}`, `{"\ud800":1,"\ud801":2}`, `{"\ud800":["\udc00","\u00e9<"]}`, `[1e999,-0,123456789012345678901234567890]`, `1 2`, `]`, ``, "\"\xff\"",
		strings.Repeat("[", 9999) + strings.Repeat("]", 9999), strings.Repeat("[", maxResultDepth) + strings.Repeat("]", maxResultDepth),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := evaluated(bytes.Clone(text))
		if err != nil {
			if !fault.PageError.Is(err) {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		reply := httptest.NewRecorder()
		if err := api.WriteJSON(reply, 200, [][]Evaluated{{got}}); err != nil {
			t.Fatalf("%.100q: %v", text, err)
		}
		decode := func(text string) (value any) {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.UseNumber()
			if err := decoder.Decode(&value); err != nil {
				t.Fatalf("%.100q: %v", text, err)
			}
			return value
		}
		if !reflect.DeepEqual(decode(reply.Body.String()), decode(`[[{"result":`+string(text)+`}]]`)) {
			t.Fatalf("%.100q became %.100q", text, reply.Body)
		}
	})
}
