package relay

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// firstReleaseKeys are all that a node of the first release reads. The list never changes.
const firstReleaseKeys = `grant waited proxy client site page pageURL watching via options
	options.Tenant options.Name options.KeepAlive options.InTurn options.Pages options.NoInitialPage options.Timeout
	options.Mode options.ChromeArgs options.WindowWidth options.WindowHeight options.IgnoreCertificateErrors
	options.LaunchFlags options.Proxy options.Profile options.Cookies options.Localhost
	options.Persona options.Persona.UserAgent options.Persona.Timezone options.Persona.Locale
	options.Egress options.Egress.publicOnly options.Egress.allow options.Egress.deny`

// fullTransfer has a value of its own in every field that crosses, so that a mix-up shows as well as a loss.
func fullTransfer(t *testing.T) (full session.Transfer) {
	count := 0
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch count++; {
		case v.Type() == reflect.TypeFor[*url.URL]():
			v.Set(reflect.ValueOf(&url.URL{Scheme: "http", User: url.UserPassword("ann", "p@ss"), Host: "proxy.test:3128"}))
		case v.Kind() == reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case v.Kind() == reflect.String:
			v.SetString(fmt.Sprint("text", count))
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.CanInt():
			v.SetInt(int64(count))
		default:
			t.Fatalf("cannot make up a %s; add a case for it here", v.Type())
		}
	}
	fill(reflect.ValueOf(&full).Elem())
	full.Patience = 0 // the hosting node's own
	return full
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	message, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

// objectsOf returns every object in a transfer's JSON by the prefix of its keys, which is "" for the outermost.
func objectsOf(t *testing.T, w transfer) map[string]map[string]any {
	t.Helper()
	var root map[string]any
	if err := json.Unmarshal(encode(t, w), &root); err != nil {
		t.Fatal(err)
	}
	objects := map[string]map[string]any{}
	var walk func(string, map[string]any)
	walk = func(prefix string, object map[string]any) {
		objects[prefix] = object
		for key, value := range object {
			if inner, ok := value.(map[string]any); ok {
				walk(prefix+key+".", inner)
			}
		}
	}
	walk("", root)
	return objects
}

func TestEveryOptionCrossesToTheHost(t *testing.T) {
	transfers := []session.Transfer{fullTransfer(t)}
	for field, value := range reflect.ValueOf(transfers[0].Options).Fields() { // one at a time, so that no switch passes for another
		single := session.Transfer{Grant: "grant"}
		reflect.ValueOf(&single.Options).Elem().FieldByIndex(field.Index).Set(value)
		transfers = append(transfers, single)
	}
	for _, sent := range transfers {
		if got, err := readTransfer(encode(t, newTransfer(sent))); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("a new option belongs in laterOptions, newTransfer and readTransfer:\nsent %+v\n got %+v, %v", sent, got, err)
		}
	}
}

func TestTransferWithNoLaterOptionIsAsInTheFirstRelease(t *testing.T) {
	w := newTransfer(fullTransfer(t))
	w.Options.laterOptions, w.remarks = laterOptions{}, remarks{}
	var got []string
	for prefix, object := range objectsOf(t, w) {
		for key := range object {
			got = append(got, prefix+key)
		}
	}
	slices.Sort(got)
	if want := slices.Sorted(strings.FieldsSeq(firstReleaseKeys)); !slices.Equal(got, want) {
		t.Errorf("the keys are\n%v, want\n%v", got, want)
	}
	if w.needsStrictNode() {
		t.Error("it would not be sent to a node of the first release")
	}
}

func TestEachLaterOptionNeedsAStrictNode(t *testing.T) {
	for field, value := range reflect.ValueOf(newTransfer(fullTransfer(t)).Options.laterOptions).Fields() {
		var w transfer
		reflect.ValueOf(&w.Options).Elem().FieldByName(field.Name).Set(value)
		if !w.needsStrictNode() {
			t.Errorf("%s would go to a node that drops it", field.Name)
		}
	}
}

func TestUnknownFieldAtAnyDepthSendsTheSessionBackToTheQueue(t *testing.T) {
	objects := objectsOf(t, newTransfer(fullTransfer(t)))
	if len(objects) < 4 {
		t.Fatalf("found only the objects %q", slices.Collect(maps.Keys(objects)))
	}
	for prefix, object := range objects {
		object["Stricter"] = true
		if _, err := readTransfer(encode(t, objects[""])); !fault.NotReady.Is(err) || !strings.Contains(err.Error(), "Stricter") {
			t.Errorf("%sStricter: got %v", prefix, err)
		}
		delete(object, "Stricter")
	}
}
