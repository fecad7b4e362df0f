package script

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/browserpool/browserpool/internal/fault"
)

func canonical(t *testing.T, text string) string {
	t.Helper()
	s, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestEverySpellingGivesTheSameScript(t *testing.T) {
	const clean = "steps:\n- action: type\n  selector: '#a'\n  text: é😀\n  delay: 1\n- action: handle_dialog\n  accept: false\n"
	const want = `{"name":"api_script","on_error":"stop","steps":[{"action":"type","selector":"#a","text":"é😀","delay":1,"timeout":30},{"action":"handle_dialog","accept":false}]}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	quoted, _ := json.Marshal(clean)
	for name, text := range map[string]string{
		"clean":      clean,
		"canonical":  want,
		"Notepad":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell": utf16,
		"markers":    "# A script\n---\n" + clean + "\n---\n",
		"bare list":  strings.TrimPrefix(clean, "steps:\n"),
		"words":      "on_error: Stop\nname:\n" + strings.NewReplacer("false", "No", "delay: 1", "delay: '1.0'").Replace(clean),
		"merge":      "steps:\n- <<: {action: type, selector: '#a', text: other}\n  text: é😀\n  delay: 1\n- {action: handle_dialog, accept: off,}\n",
		"Python":     "\t" + `[{"action": "type", "selector": "#a", "text": "\u00e9\ud83d\ude00", "delay": 1e0, "timeout": null}, {"action": "handle_dialog", "accept": "false"}]`,
		"quoted":     `{"action": "run_script", "yaml": ` + string(quoted) + `}`,
	} {
		if got := canonical(t, text); got != want {
			t.Errorf("%s gives %s", name, got)
		}
	}
}

func TestTextKeepsItsSpelling(t *testing.T) {
	for _, value := range []string{"007", "1.10", "no", "2026-01-02", "12:30", "1e3", "0x1F", "12345678901234567890", "${env.HOME}"} {
		if got := canonical(t, "- action: fill\n  selector: a\n  value: "+value); !strings.Contains(got, `"value":"`+value+`"`) {
			t.Errorf("%s became %s", value, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	nested := func(open, middle, end string, n int) string {
		return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
	}
	test := func(condition string) string { return "[{if: {then: [], condition: " + condition + "}}]" }
	aliases := "- {action: ping, output_id: x}\n- if: {then: [], condition: {type: output, output_id: x, equals: [&a0 [1, 1, 1, 1]"
	for i := 1; i < 20; i++ {
		aliases += fmt.Sprintf(", &a%d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 4))
	}
	for _, c := range [][2]string{
		{"", "the script is empty"},
		{"name: x", "has no steps"},
		{"hello", "must be a mapping"},
		{"- action: fill\n  value: caf\xe9", "not UTF-8"},
		{"{\n\"steps\": [\n{\"action\" \"ping\"}]}", "JSON is malformed at line 3"},
		{"```json\n[{\"action\": \"ping\"}]\n```", "line 1 has a Markdown fence"},
		{"// mine\n{\"steps\": [{\"action\": \"ping\"}]}", "line 1 has a JavaScript comment"},
		{"name:\u00a0a\nsteps: [{action: ping}]", "line 1 has a no-break space"},
		{"steps:\n\t- action: ping", "indent with spaces"},
		{"- action: ping\n---\n- action: ping", "second YAML document"},
		{"- action: ping\n- action: clik", `step 2, line 2: there is no action "clik"; the actions are goto,`},
		{"[\n{\"action\": \"ping\"},\n{\"action\": \"goto\"}]", `step 2 (goto), line 3: "url" is missing`},
		{"- action: click\n  selector: #id", "put quotes round one that begins with #"},
		{"- action: click\n  selector: [name=q]", "must be a single value"},
		{"- action: fill\n  selector: a\n  value: !secret", "must be a single value"},
		{"- action: ping\n  action: close", `"action" is given twice`},
		{"{onerror: stop, steps: [{action: ping}]}", `no field "onerror"`},
		{"{yaml: '[{action: ping}]', extra: 1}", `no field "extra"`},
		{"{yaml: x, steps: []}", "give the steps once"},
		{"[{action: wait_for_text, text: a, timeout: 30000}]", "from 0.01 to 600 seconds"},
		{"[{action: sleep, duration: 2s}]", "a plain number"},
		{"[{action: sleep, duration: NaN}]", "a plain number"},
		{"[{action: switch_tab, index: 1.5}]", "whole number"},
		{"[{action: handle_dialog, accept: maybe}]", "true or false"},
		{"[{action: refresh, wait_until: idle}]", "one of domcontentloaded, load"},
		{"[{action: goto, url: example.com}]", "must begin with http://"},
		{"[{action: new_tab, url: 'file:///notes.txt'}]", "must begin with http://"},
		{"[{action: send_key, key: ctrl+nothing}]", "a character or a name"},
		{"[{action: upload_file, selector: a, file_path: /tmp/a}]", "relative path"},
		{"[{action: upload_file, selector: a, file_path: a, content_base64: '%'}]", "base64"},
		{"[{action: save_screenshot, path: ../a.png}]", "relative path"},
		{"[{action: stop_recording, slug: a/b}]", `"slug" must be`},
		{"[{action: set_cookie, name: a, value: b}]", `needs "url" or "domain"`},
		{"[{action: fill, value: a}]", `"selector" is missing; add it, or ref`},
		{"[{action: fill, value: a, ref: ''}]", `"ref" is empty`},
		{"[{action: click, selector: a, ref: e1}]", "not both"},
		{"[{action: click, ref: e1, x: 1, y: 1}]", "not both"},
		{"[{action: click, x: 1}]", `both "x" and "y"`},
		{"[{action: upload_file, ref: '#a', file_path: a}]", "is not a ref"},
		{"[{action: snapshot, selector: ref=12}]", "is not a ref"},
		{"[{action: save_screenshot, ref: e1, full_page: true}]", "not both"},
		{"[{action: drag, ref: e1}]", "add it, or to_ref, or to_x"},
		{"[{action: select, ref: e1, value: a, values: [b]}]", "not both"},
		{"[{selector: a}]", `needs "action"`},
		{"- repeat:\n  count: 2", "indent its fields"},
		{"[{repeat: {count: 101, steps: []}}]", "from 1 to 100"},
		{"[{while: {condition: {type: text, text: a}, steps: []}}]", `"max_iterations" is missing`},
		{"[{repeat: {count: 2, steps: [{if: {condition: {type: text, text: a}, then: [], else: [{action: eval}]}}]}}]", "step 1.1.else.1 (eval)"},
		{nested("[{repeat: {count: 40, steps: ", "[{action: ping}]", "}}]", 2), "would run 1640 steps"},
		{nested("[{repeat: {count: 1, steps: ", "[]", "}}]", 9), "nested 8 deep"},
		{"&a [{repeat: {count: 1, steps: *a}}]", "nested 8 deep"},
		{"- &a {<<: *a}", "with its aliases written out"},
		{aliases + "]}}", "with its aliases written out"},
		{strings.Repeat("- action: ping\n", maxSteps+1), "may have 1000 steps"},
		{strings.Repeat(" ", MaxBytes+1), "larger than 4 MiB"},
		{test(nested("{type: not, condition: ", "{type: text, text: a}", "}", 8)), "nested 8 deep"},
		{test("{type: not, condition: {type: text, text: a, timeout: 1}}"), "outermost"},
		{test("{type: all, conditions: []}"), "one or more"},
		{test("{type: output, output_id: x}"), `either "equals" or "exists"`},
		{test("{type: output, output_id: x, exists: true}"), `step 1, line 1: no step has the output_id "x"`},
	} {
		if _, err := Parse([]byte(c[0])); !fault.BadScript.Is(err) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.100q gives %.200v, want %q", c[0], err, c[1])
		}
	}
}

func TestEveryDefaultIsValid(t *testing.T) {
	for _, a := range append(probes, actions...) {
		for _, p := range paramsOf(a.params) {
			if text := p.field.Tag.Get("default"); text != "" {
				if err := new(parser).set(reflect.New(p.field.Type).Elem(), p, scalar(text)); err != nil {
					t.Errorf("%s: %v", a.name, err)
				}
			}
		}
	}
}

const everyControl = `
- {action: eval, expression: x, output_id: x}
- if:
    condition:
      type: any
      timeout: 1
      conditions:
      - {type: output, output_id: x, path: [result, 0], equals: {a: [1, null, true, "1"]}}
      - {type: output, output_id: x, equals: null}
      - {type: output, output_id: x, exists: false}
      - {type: not, condition: {type: element, selector: a}}
    then: []
    else: [{repeat: {count: 2, steps: [{action: close_tab, index: 0}]}}]
- {action: drag, ref: e1, to_x: 0, to_y: 0}
- {action: select, ref: e1, values: []}
- while: {condition: {type: url, matches: "*"}, max_iterations: 3, steps: [{action: fill, selector: a, value: ""}]}
`

func TestSchemaTakesAScript(t *testing.T) {
	registry := huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)
	schema := huma.SchemaFromType(registry, reflect.TypeFor[Script]())
	for text, valid := range map[string]bool{canonical(t, everyControl): true, `{"steps":[{"action":"click"}]}`: false} {
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		var result huma.ValidateResult
		if huma.Validate(registry, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result); (len(result.Errors) == 0) != valid {
			t.Errorf("%s gives %v", text, result.Errors)
		}
	}
}

// Jobs store a script as its JSON, so that must be the same script.
func FuzzScriptSurvivesStorage(f *testing.F) {
	f.Add(everyControl)
	f.Add(`{"steps":[{"action":"set_cookie","name":"a","value":"","domain":"b"},{"action":"end_handoff","wait":false},{"action":"scroll","x":0,"y":0}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse([]byte(text))
		if err != nil {
			return
		}
		stored := canonical(t, text)
		var again Script
		if err := json.Unmarshal([]byte(stored), &again); err != nil {
			t.Fatalf("%s: %v", stored, err)
		}
		if again.lone = s.lone; !strings.Contains(text, "[]") && !reflect.DeepEqual(s, &again) || canonical(t, stored) != stored {
			t.Errorf("%s is not the same script", stored)
		}
	})
}

func TestManualHasTheTableOfActions(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/scripts.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(manual), ActionTable()) {
		t.Errorf("docs/scripts.md must have this table:\n%s", ActionTable())
	}
}
