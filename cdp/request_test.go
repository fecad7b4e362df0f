package cdp

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

var badMessages = []struct{ message, reply string }{
	{`nonsense`, `{"error":{"code":-32700,"message":"the message is not valid JSON`},
	{`[1]`, `{"error":{"code":-32600,"message":"Message must be an object"`},
	{`{"method":"A.b"}`, `{"error":{"code":-32600,"message":"Message must have integer 'id'`},
	{`{"id":1.5,"method":"A.b"}`, `{"id":1.5,"error":{"code":-32600,"message":"Message must have integer 'id'`},
	{`{"id":1}`, `{"id":1,"error":{"code":-32600,"message":"Message must have string 'method'`},
	{`{"id":1,"method":"A.b","method":"Browser.crash"}`, `{"id":1,"error":{"code":-32700`},
	{`{"id":1,"method":"A.b","Method":"Browser.crash"}`, `{"id":1,"error":{"code":-32600,"message":"Message has property other`},
	{`{"id":1,"method":"A.b","params":{"url":"a","\u0075rl":"b"}}`, `{"id":1,"error":{"code":-32700`},
	{"{\"id\":1,\"method\":\"A.b\",\"params\":{\"u\xffrl\":1}}", `{"id":1,"error":{"code":-32700,"message":"the message is not valid UTF-8`},
	{`{"id":1,"method":"A.b","params":[]}`, `{"id":1,"error":{"code":-32600,"message":"Message may have object 'params'`},
	{`{"id":1,"method":"A.b","params":{"n":1e999}}`, `{"id":1,"error":{"code":-32700,"message":"the number 1e999 is out of range`},
	{"{\"id\":1,\"method\":\"A.b\"}\x00{\"id\":2}", `{"id":1,"error":{"code":-32700`},
	{
		`{"method":"A.b","params":{"v":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `},"id":1}`,
		`{"id":1,"error":{"code":-32600,"message":"the message is nested deeper than the limit of 256 levels`,
	},
}

func TestBadMessageIsAnsweredUnderItsOwnID(t *testing.T) {
	var parser requestParser
	for _, bad := range badMessages {
		_, err := parser.parse([]byte(bad.message))
		if err == nil {
			t.Errorf("%q was accepted", bad.message)
		} else if reply := string(refuse([]byte(bad.message), err)); !strings.HasPrefix(reply, bad.reply) {
			t.Errorf("%q was answered %s, want %s", bad.message, reply, bad.reply)
		}
	}
}

// FuzzRequest checks the parser against a full decoder, both ways.
func FuzzRequest(f *testing.F) {
	for _, bad := range badMessages {
		f.Add([]byte(bad.message))
	}
	f.Add([]byte(` {"method":"Page.navigate","params" : {"url":"\ud800é","n":[1e3,{}]},"id":-9999,"sessionId":"S"} `))
	f.Add([]byte(`{"id":0,"method":"A.b","params":null}`))
	var parser requestParser
	f.Fuzz(func(t *testing.T, message []byte) {
		var want struct {
			ID      *int32         `json:"id"`
			Method  string         `json:"method"`
			Session *string        `json:"sessionId"`
			Params  map[string]any `json:"params"`
		}
		want.Session = new("")
		valid := json.Unmarshal(message, &want, tolerant, json.RejectUnknownMembers(true)) == nil &&
			utf8.Valid(message) && want.ID != nil && want.Method != "" && want.Session != nil && 1+depth(want.Params) <= maxDepth

		got, err := parser.parse(message)
		if valid != (err == nil) {
			t.Fatalf("the decoder says valid is %v, the parser says %v", valid, err)
		}
		if err != nil {
			if reply := refuse(message, err); !utf8.Valid(reply) || json.Unmarshal(reply, new(any)) != nil {
				t.Fatalf("the refusal is malformed: %q", reply)
			}
			return
		}
		var params map[string]any
		if got.params != nil {
			if err := json.Unmarshal(got.params, &params, tolerant); err != nil {
				t.Fatal(err)
			}
		}
		if got.id != int64(*want.ID) || got.method != want.Method || got.session != *want.Session || !reflect.DeepEqual(params, want.Params) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			deepest = max(deepest, depth(member))
		}
	case []any:
		for _, element := range value {
			deepest = max(deepest, depth(element))
		}
	default:
		return 0
	}
	return deepest + 1
}
