package script_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// testPageValues reads values that JSON has trouble with, through a gateway, from a page that has changed JavaScript.
func testPageValues(f fleet, c caller) {
	c.site.HandleFunc("GET /tampered", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><script>
			const stringify = JSON.stringify;
			JSON.stringify = () => '{"a":1,"a":2}';
			Array.prototype.toJSON = Object.prototype.toJSON = () => "wrong";
			Object.keys = Object.entries = Array.prototype.join = Array.prototype.map = () => [];
			Object.prototype.inherited = 1;
			const nest = (depth) => { let value = 0; while (depth--) value = [value]; return value };
			localStorage.setItem("\ud800", 1);
			localStorage.setItem("\ud801", 2);
		</script>`)
	})
	c = c.inSession("values")
	eval := func(expression string) reply {
		text, _ := json.Marshal(expression)
		return c.send(`{"action":"eval","expression":` + string(text) + `}`)
	}
	c.must(`{"action":"goto","url":"SITE/s/done.html"}`)
	const varied = `({s: "é\n\u0001\"\\😀<", n: [-0, 1e21, NaN, undefined, () => 1, , Symbol()], u: undefined, 1: null, d: new Date(0), url: new URL("http://a/"),
		boxed: [Object(1), Object("a"), Object(false)], map: new Map([[1, 2]]), bytes: new Uint8Array(1), get g() { return true }, ["__proto__"]: {toJSON: (key) => key}})`
	want := eval("JSON.stringify(" + varied + ")").at("data.result")
	eval(varied).expect("data.result", want)
	for _, unusual := range []string{
		`[JSON.rawJSON("12345678901234567890"), {rawJSON: "1"}]`,
		`[Object.create(Number.prototype), new (class extends String { toString() { return "b" } })("a")]`,
		`((f) => [new f.Number(1), new f.String("ab"), new f.Boolean(true), new f.Object()])(document.body.appendChild(document.createElement("iframe")).contentWindow)`,
		`(BigInt.prototype.toJSON = function () { return this.toString() }, {id: 2n ** 70n})`,
	} {
		eval(unusual).expect("data.result", eval("JSON.stringify("+unusual+")").at("data.result"))
	}

	c.must(`{"action":"goto","url":"SITE/tampered"}`)
	for expression, want := range map[string]string{
		varied:                     want,
		`({"\ud800": "a\udc00b"})`: `{"\ud800":"a\udc00b"}`,
		`[2n ** 70n]`:              `[1180591620717411303424]`,
		`nest(2000)`:               strings.Repeat("[", 2000) + "0" + strings.Repeat("]", 2000),
	} {
		eval(expression).expect("data.result", want)
	}
	if got := eval(`"a\ud800"`); !strings.Contains(got.Body, `"result":"a\ud800"`) {
		c.t.Errorf("half of a pair became %s", got.Body)
	}
	for expression, want := range map[string]string{
		`({"\ud800": 1, "\ud801": 2})`:    "~surrogate",
		`nest(100000)`:                    "~nested more than 2000",
		`const a = {}; a.a = a; a`:        "~circular",
		`({get a() { throw "no good" }})`: "~no good",
	} {
		eval(expression).expect("success", "false", "code", "page_error", "error", want)
	}
	c.send(`{"action":"get_storage"}`).expect("code", "page_error", "error", "~surrogate")
	eval(`Array.isArray = () => false; [1]`).expect("code", "page_error", "error", "~return a string")
	eval(`6 * 7`).expect("data.result", "42")
	if panics := f.host.Metric("browserpool_panics_total") + f.gateway.Metric("browserpool_panics_total"); panics > 0 {
		c.t.Errorf("there were %v panics", panics)
	}
}

func testOddMCPArguments(f fleet, c caller) {
	c.route = "/mcp"
	deep := strings.Repeat("[", 900_000) + strings.Repeat("]", 900_000)
	for _, arguments := range []string{`null`, `{"steps":[null]}`, `{"steps":` + deep + `}`} {
		for _, tool := range []string{"run_script", "render"} {
			request := c.request(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`)
			request.Header.Set("Content-Type", "application/json")
			request.Header.Set("Accept", "application/json, text/event-stream")
			if got := harness.Do(c.t, request); got.Status != http.StatusBadRequest && !strings.Contains(got.Body, `"isError":true`) && !strings.Contains(got.Body, `"error":`) {
				c.t.Errorf("%s with %.20s: got %d %.200s", tool, arguments, got.Status, got.Body)
			}
		}
	}
	if panics := f.gateway.Metric("browserpool_panics_total"); panics > 0 {
		c.t.Errorf("there were %v panics", panics)
	}
}
