package operator

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

const unruly = "Red\x1b[31m\u009b2J\x7f\tand\r\n\u202eback"

func sessionsAnswer(t *testing.T, sessions ...map[string]any) []byte {
	answer, err := json.Marshal(map[string]any{"sessions": sessions})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestSessionsShowWhatIsKnownOfTheirUseAndTheirPage(t *testing.T) {
	var table strings.Builder
	err := writeTable(&table, "sessions", sessionsAnswer(t,
		map[string]any{"name": "busy", "memoryBytes": 150 << 20, "cpuSeconds": 12.34, "url": "https://example.com/" + strings.Repeat("é", 500), "title": unruly},
		map[string]any{"name": "fresh", "cpuSeconds": 0},
		map[string]any{"name": "unknown"}), writeSessions)
	want := `^NAME .* CLIENT +MEMORY +CPU +URL +TITLE
busy .* 150MiB +12.3s +https://example.com/é{39}… +Red\x{fffd}\[31m\x{fffd}2J\x{fffd} and \x{fffd}back
fresh .* - +0.0s +- +-
unknown .* - +- +- +- +-
$`
	if err != nil || !regexp.MustCompile(want).MatchString(table.String()) {
		t.Errorf("got %q (%v)", table.String(), err)
	}
}

func TestPlainJSONHasTheSameValueAndNoControls(t *testing.T) {
	plain := plainJSON(sessionsAnswer(t, map[string]any{"title": unruly}))
	var list struct{ Sessions []struct{ Title string } }
	if err := json.Unmarshal(plain, &list); err != nil || list.Sessions[0].Title != unruly || strings.ContainsAny(string(plain), "\x1b\u009b\x7f\u202e") {
		t.Errorf("got %q (%v)", plain, err)
	}
}
