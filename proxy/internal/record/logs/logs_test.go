package logs

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/tap"
)

// play returns console.json's entries and count, network.har and the gaps.
func play(t *testing.T, events func(hear func(method, params string))) (lines []line, dropped int, har string, gaps []string) {
	t.Helper()
	var listener tap.Tap
	l := Listen(&listener, slog.Default())
	events(func(method, params string) {
		listener.Hear(tap.Message{Target: "T", Method: method, JSON: fmt.Appendf(nil, `{"method":%q,"params":%s}`, method, params)})
	})
	files, gaps := l.Finish(t.Context())
	var console struct {
		Entries []line
		Dropped int
	}
	if err := json.Unmarshal(files[0].Content, &console); err != nil || !json.Valid(files[1].Content) {
		t.Fatalf("a file is not JSON: %v", err)
	}
	return console.Entries, console.Dropped, string(files[1].Content), gaps
}

func TestTextOfAHugeEventIsKeptWhereverTheCutFalls(t *testing.T) {
	for _, piece := range []string{`\\`, `\"`, `\ud83d\ude00`, `é`} {
		for shift := range len(piece) {
			lines, _, _, _ := play(t, func(hear func(method, params string)) {
				text := "start" + strings.Repeat("x", shift) + strings.Repeat(piece, maxEventBytes)
				hear("Runtime.consoleAPICalled", `{"type":"log","args":[{"type":"string","value":"`+text+`"}]}`)
			})
			if len(lines) != 1 || !strings.HasPrefix(lines[0].Text, "start") || len(lines[0].Text) > maxTextBytes+len("…") {
				t.Errorf("%s, shifted by %d, left %.20v", piece, shift, lines)
			}
		}
	}
}

func TestEveryMessageOfAFloodIsKeptOrCounted(t *testing.T) {
	const count = 50_000
	lines, dropped, _, gaps := play(t, func(hear func(method, params string)) {
		for i := range count {
			hear("Console.messageAdded", fmt.Sprintf(`{"message":{"level":"log","text":"%d"}}`, i))
		}
	})
	if len(lines) != firstLines.items+lastLines.items || len(lines)+dropped != count || len(gaps) != 1 {
		t.Fatalf("%d lines were kept and %d dropped; the gaps are %q", len(lines), dropped, gaps)
	}
	if first, last := lines[0].Text, lines[len(lines)-1].Text; first != "0" || last != fmt.Sprint(count-1) {
		t.Errorf("the lines run from %s to %s", first, last)
	}
}

func TestRequestsThatNeverEndAreBounded(t *testing.T) {
	const count = 3 * maxOpen
	_, _, har, gaps := play(t, func(hear func(method, params string)) {
		for i := range count {
			hear("Network.requestWillBeSent", fmt.Sprintf(`{"requestId":"1.%d","request":{"url":"http://a/%[1]d","method":"GET"},"timestamp":1}`, i))
		}
	})
	kept := strings.Count(har, `"_error":"unfinished"`)
	if kept != firstRequests.items+lastRequests.items || len(gaps) != 1 || !strings.Contains(gaps[0], fmt.Sprintf("It dropped %d,", count-kept)) {
		t.Errorf("%d requests were kept; the gaps are %q", kept, gaps)
	}
}

func TestAWorkersErrorKeepsItsPlaceAmongItsCallsWhicheverArrivesFirst(t *testing.T) {
	// The worker tells of its calls a and b. Its parent repeats them as A and B, with the error ! between.
	for _, arrivals := range []string{"aA!Bb", "A!abB", "A!Bab", "Aa!Bb"} {
		c, now := newConsole(), time.Now()
		for _, what := range arrivals {
			method, params := "Log.entryAdded", fmt.Sprintf(`{"entry":{"source":"worker","workerId":"W","text":"%c"}}`, what)
			target := "page"
			switch what {
			case 'a', 'b':
				target, method, params = "W", "Console.messageAdded", fmt.Sprintf(`{"message":{"text":"%c"}}`, what)
			case '!':
				params = `{"entry":{"source":"worker","workerId":"W","text":"Uncaught"}}`
			}
			now = now.Add(time.Millisecond)
			consoleReaders[method](&c, event{Message: tap.Message{Target: target, JSON: []byte(`{"params":` + params + `}`)}, at: now})
		}
		content, _ := c.finish(nil, true)
		var got struct{ Entries []line }
		if err := json.Unmarshal(content, &got); err != nil {
			t.Fatal(err)
		}
		if e := got.Entries; len(e) != 3 || e[0].Text != "a" || e[1].Text != "Uncaught" || e[2].Text != "b" {
			t.Errorf("%s left %s", arrivals, content)
		}
	}
}
