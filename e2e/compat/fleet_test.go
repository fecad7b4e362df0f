package compat

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// fleetFile has all that two nodes of a release said to each other in [converse], by the keys of a [listener].
const fleetFile = "fleet.json"

// Two of today's nodes talk, and each is given what the release's would have said in place of what the other did.
func TestNodesSayAndUnderstandWhatTheReleasesDid(t *testing.T) {
	t.Parallel()
	eachRelease(t, fleetFile, func(t *testing.T, content string) {
		released := harness.Decode[map[string]object](t, content)
		var heard sync.Map
		converse(t, harness.StartNode, harness.StartNode, func(key string, today object) object {
			heard.Store(key, true)
			then, known := released[key]
			if !known {
				return today
			}
			report := func(fault string) { t.Errorf("%s: %s\nthen: %s\nnow:  %s", key, fault, encode(then), encode(today)) }
			if options, ok := today["options"].(object); ok && today["watching"] == true {
				// A watcher joins a session that has these already, and the release fills in defaults that it does not use.
				for _, name := range []string{"Mode", "Pages"} {
					if options[name] == nil || reflect.ValueOf(options[name]).IsZero() {
						options[name] = then["options"].(object)[name]
					}
				}
			}
			if strings.HasSuffix(key, asks) {
				return replayRequest("", then, today, report).(object)
			}
			return replayAnswer(then, today, report)
		})
		harness.Eventually(t, func() error {
			for _, key := range slices.Sorted(maps.Keys(released)) {
				if _, ok := heard.Load(key); !ok {
					return fmt.Errorf("%s: the release had this message, and today's nodes do not", key)
				}
			}
			return nil
		})
	})
}

// perRun are the fields of a request whose values differ from one run to the next.
var perRun = strings.Fields(`Browserpool-Secret Browserpool-Node Browserpool-Handoff id grant waited via site proxy tag wait`)

// replayRequest returns the release's request, with today's values for the fields in perRun. Today's must
// mean the same to the release, which reads a name in any case, and a field that is left out as zero.
func replayRequest(path string, then, today any, report func(string)) any {
	fields, isObject := then.(object)
	switch {
	case isObject:
		replayed := object{}
		todays, _ := today.(object)
		for name, value := range fields {
			var match any
			for other, candidate := range todays {
				if strings.EqualFold(name, other) {
					match = candidate
				}
			}
			if slices.Contains(perRun, name) && reflect.TypeOf(value) == reflect.TypeOf(match) {
				value = match
			}
			replayed[name] = replayRequest(path+"."+name, value, match, report)
		}
		return replayed
	case today == nil && (then == nil || reflect.ValueOf(then).IsZero()):
	case today == nil && strings.HasSuffix(path, ".wait") && then.(float64) < 0: // a wait that is over
	case path == ".client" && then == "": // a render's caller, which the release only shows to operators
	case strings.HasSuffix(path, ".deny") && len(namesIn(then).without(namesIn(today))) == 0: // more may be denied
	case !reflect.DeepEqual(then, today):
		report(fmt.Sprintf("%s was %s, and is %s", path, encode(then), encode(today)))
	}
	return then
}

func namesIn(list any) names {
	found := names{}
	elements, _ := list.([]any)
	for _, element := range elements {
		found.add("%v", element)
	}
	return found
}

// meaningful are the fields of an answer that a node or its caller branches on.
var meaningful = strings.Fields(`status contentType code closeCode reason hasSentence state`)

// replayAnswer returns today's answer less the fields that the release's lacked. It must have all that that had.
func replayAnswer(then, today object, report func(string)) object {
	had, has := shapeOf(then), shapeOf(today)
	for _, gone := range had.without(has) {
		report(gone + " is gone")
	}
	var trim func(path string, value any)
	trim = func(path string, value any) {
		switch value := value.(type) {
		case object:
			for name, member := range value {
				if trim(path+"."+name, member); !had[path+"."+name] {
					delete(value, name)
				}
			}
		case []any:
			for _, element := range value {
				trim(path+"[]", element)
			}
		}
	}
	trim("", today)
	return today
}

// shapeOf has each field's path, its type, and its value if that is meaningful.
func shapeOf(message object) names {
	shape := names{}
	visit("", message, func(path string, value any) {
		shape.add("%s", path)
		if slices.Contains(meaningful, path[strings.LastIndex(path, ".")+1:]) {
			shape.add("%s = %s", path, encode(value))
		} else if value != nil {
			shape.add("%s as %T", path, value)
		}
	})
	return shape
}
