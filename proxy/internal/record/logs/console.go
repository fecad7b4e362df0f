package logs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/mask"
)

const (
	maxTextBytes, maxStackBytes = 8 << 10, 4 << 10
	// repeatWithin is how soon a line must come again to be counted with the one before.
	repeatWithin = 5 * time.Second
	// maxEchoLead is how long before a worker's own word of a call its parent's may come.
	maxEchoLead = 2 * time.Second
	// maxReplayed is how many messages V8 keeps for each page.
	maxReplayed = 1000
	// maxKnown bounds each table of targets or pages.
	maxKnown = 10_000
)

var firstLines, lastLines = room{1000, 512 << 10}, room{3000, 1536 << 10}

var consoleReaders = map[string]func(*console, event){
	"Console.messageAdded":            (*console).plainCall,
	"Runtime.consoleAPICalled":        (*console).call,
	"Runtime.exceptionThrown":         (*console).exception,
	"Runtime.executionContextCreated": (*console).contextCreated,
	"Log.entryAdded":                  (*console).browserMessage,
}

// A line is an entry of console.json.
type line struct {
	At      time.Time `json:"at"`
	Page    int       `json:"page,omitzero"`
	Level   string    `json:"level"`
	Source  string    `json:"source"`
	Text    string    `json:"text"`
	URL     string    `json:"url,omitzero"`
	Line    int       `json:"line,omitzero"` // from 1
	Stack   string    `json:"stack,omitzero"`
	Repeats int       `json:"repeats,omitzero"` // how many more of the same came straight after it
}

const (
	fromConsole, fromException, fromBrowser = "console", "exception", "browser"
	levelError                              = "error"
)

// A console gathers console.json. It hears of a target's calls from Runtime if a client has that enabled, and else from
// Console, which gives only their text. Errors come from Runtime alone, if need be in a replay.
type console struct {
	entries ends[jsontext.Value]
	latest  line // not yet among the entries, nor masked
	lastAt  time.Time

	targets    map[string]origin
	plainCalls []plainCall // the latest
}

// An origin is what is known of a target.
type origin struct {
	narrated bool // Runtime was the last to tell of it
	page     int  // if it is one, and Console has told of it
	// Of its latest error.
	thrownAt float64
	thrownID int
	// heardAt is when Console told of the last call that has been replayed.
	heardAt time.Time
	// Of a worker's calls: when its parent told of those that it has yet to, and how many its parent has yet to tell of.
	echoes   []time.Time
	unechoed int
}

// echo notes that a worker's parent has told of one of its calls.
func (o *origin) echo(at time.Time) {
	if o.unechoed > 0 {
		o.unechoed--
	} else {
		o.echoes = append(o.echoes[max(len(o.echoes)+1-maxReplayed, 0):], at)
	}
}

// firstHeard dates a call that a target tells of now. A worker's errors come from its parent, and may overtake the calls before them.
func (o *origin) firstHeard(now time.Time) time.Time {
	for len(o.echoes) > 0 {
		at := o.echoes[0]
		if o.echoes = o.echoes[1:]; now.Sub(at) < maxEchoLead {
			return at
		}
	}
	o.unechoed++
	return now
}

type plainCall struct {
	target string
	line   int
	at     time.Time
}

func newConsole() console {
	return console{entries: newEnds[jsontext.Value](firstLines, lastLines), targets: map[string]origin{}}
}

// remember forgets all the rest when a table is full.
func remember[K comparable, V any](table map[K]V, key K, value V) {
	if _, known := table[key]; !known && len(table) >= maxKnown {
		clear(table)
	}
	table[key] = value
}

func (c *console) contextCreated(e event) {
	from := c.targets[e.Target]
	from.narrated = true
	remember(c.targets, e.Target, from)
}

func (c *console) plainCall(e event) {
	m := paramsOf[struct {
		Message struct {
			Level string `json:"level"`
			Text  string `json:"text"`
			URL   string `json:"url"`
			Line  int    `json:"line"`
		} `json:"message"`
	}](e).Message
	from := c.targets[e.Target]
	if from.narrated = false; e.Top {
		from.page = e.Page
	}
	at := from.firstHeard(e.at)
	remember(c.targets, e.Target, from)
	c.plainCalls = append(c.plainCalls[max(len(c.plainCalls)+1-maxReplayed, 0):], plainCall{e.Target, m.Line, e.at})
	if m.Text != "console.groupEnd" {
		c.add(line{At: at, Page: e.Page, Level: levelOf(m.Level), Source: fromConsole, Text: m.Text, URL: m.URL, Line: m.Line})
	}
}

func (c *console) call(e event) {
	p := paramsOf[struct {
		Type      string     `json:"type"`
		Args      []value    `json:"args"`
		Timestamp float64    `json:"timestamp"`
		Stack     stackTrace `json:"stackTrace"`
	}](e)
	l := line{At: e.at, Page: e.Page, Level: levelOf(p.Type), Source: fromConsole}
	l.URL, l.Line = p.Stack.top()
	if e.Replayed {
		c.replayed(plainCall{e.Target, l.Line, fromMilliseconds(p.Timestamp)})
		return
	}
	switch l.Text = format(p.Args); p.Type {
	case "endGroup":
		return
	case "assert":
		l.Text = "Assertion failed: " + l.Text
	}
	if l.Level == levelError || l.Level == "warning" || p.Type == "trace" {
		l.Stack = p.Stack.String()
	}
	c.add(l)
}

// replayed finds when a call was first heard of. That is a little after it was made, and an error that followed it must still do so.
func (c *console) replayed(call plainCall) {
	from := c.targets[call.target]
	i := slices.IndexFunc(c.plainCalls, func(heard plainCall) bool {
		return heard.target == call.target && heard.line == call.line && heard.at.After(call.at) && heard.at.After(from.heardAt)
	})
	if i >= 0 {
		from.heardAt = c.plainCalls[i].at
		remember(c.targets, call.target, from)
	}
}

func (c *console) exception(e event) {
	p := paramsOf[struct {
		Timestamp float64 `json:"timestamp"`
		Details   struct {
			ID     int        `json:"exceptionId"`
			Text   string     `json:"text"`
			Line   int        `json:"lineNumber"`
			URL    string     `json:"url"`
			Stack  stackTrace `json:"stackTrace"`
			Thrown *value     `json:"exception"`
		} `json:"exceptionDetails"`
	}](e)
	d, from := p.Details, c.targets[e.Target]
	l := line{At: e.at, Page: e.Page, Level: levelError, Source: fromException, Text: d.Text, URL: d.URL, Line: d.Line + 1, Stack: d.Stack.String()}
	if e.Replayed {
		if cmp.Or(cmp.Compare(p.Timestamp, from.thrownAt), cmp.Compare(d.ID, from.thrownID)) <= 0 {
			return
		}
		if l.At = fromMilliseconds(p.Timestamp); l.At.Before(from.heardAt) {
			l.At = from.heardAt
		}
	}
	from.thrownAt, from.thrownID = p.Timestamp, d.ID
	remember(c.targets, e.Target, from)
	if d.Thrown != nil {
		what, frames, hasFrames := strings.Cut(d.Thrown.String(), "\n"+frameStart)
		if hasFrames {
			l.Stack = frameStart + frames
		}
		if d.Text == "Uncaught" || d.Text == "Uncaught (in promise)" || d.Text == "" { // any other has the message already
			l.Text = strings.TrimSpace(d.Text + " " + what)
		}
	}
	c.add(l)
}

func (c *console) browserMessage(e event) {
	m := paramsOf[struct {
		Entry struct {
			Source string     `json:"source"`
			Level  string     `json:"level"`
			Text   string     `json:"text"`
			URL    string     `json:"url"`
			Line   *int       `json:"lineNumber"`
			Stack  stackTrace `json:"stackTrace"`
			Worker string     `json:"workerId"`
		} `json:"entry"`
	}](e).Entry
	l := line{At: e.at, Page: e.Page, Level: levelOf(m.Level), Source: fromBrowser, Text: m.Text, URL: m.URL, Stack: m.Stack.String()}
	if m.Line != nil {
		l.Line = *m.Line + 1
	}
	// A worker's parent repeats all that the worker says. Only its errors may be news, and they have no stack.
	if m.Source == "worker" {
		worker := c.targets[m.Worker]
		if worker.narrated {
			return
		}
		if l.Source = fromException; l.Stack != "" || !strings.HasPrefix(m.Text, "Uncaught") {
			worker.echo(e.at)
			remember(c.targets, m.Worker, worker)
			return
		}
	}
	c.add(l)
}

func levelOf(word string) string {
	switch word {
	case "info", "warning", "debug", levelError:
		return word
	case "assert":
		return levelError
	case "verbose", "count", "timeEnd":
		return "debug"
	}
	return "log"
}

func fromMilliseconds(epoch float64) time.Time { return time.UnixMicro(int64(epoch * 1000)) }

func (c *console) add(l line) {
	again := l
	again.At, again.Repeats = c.latest.At, c.latest.Repeats
	if again == c.latest && l.At.Sub(c.lastAt).Abs() < repeatWithin {
		c.latest.Repeats++
	} else {
		c.flush()
		c.latest = l
	}
	c.lastAt = l.At
}

func (c *console) flush() {
	l, at := c.latest, c.latest.At
	if c.latest = (line{}); l.Source == "" {
		return
	}
	l.At, l.Text, l.Stack = at.UTC(), maskText(l.Text, maxTextBytes), maskText(l.Stack, maxStackBytes)
	l.URL = mask.URL(l.URL)
	text := encode(l)
	c.entries.add(item[jsontext.Value]{value: text, at: at, bytes: len(text), count: 1 + l.Repeats})
}

// finish is given the pages that have loaded a document, and whether those that were open at the end have replayed their consoles.
func (c *console) finish(visited map[int]*visit, recalled bool) (content []byte, gaps []string) {
	c.flush()
	gaps = gap("console.json", "messages", c.entries.dropped)
	var plain []int
	for _, v := range visited {
		if !c.targets[v.target].narrated {
			plain = append(plain, v.page)
		}
	}
	for _, from := range c.targets {
		if from.page != 0 && !from.narrated {
			plain = append(plain, from.page)
		}
	}
	if slices.Sort(plain); len(plain) > 0 {
		errors := "uncaught errors may be missing"
		if recalled {
			errors = "uncaught errors are missing for documents that had gone before the session ended"
		}
		gaps = append(gaps, fmt.Sprintf("No client kept Runtime enabled on %s, and recording leaves it off because a page can tell. "+
			"So there console.json names objects without their contents, and %s.", pageList(slices.Compact(plain)), errors))
	}
	return encode(struct {
		Entries []jsontext.Value `json:"entries"`
		Dropped int              `json:"dropped"`
	}{c.entries.inTime(), c.entries.dropped.count}), gaps
}

func pageList(pages []int) string {
	const most = 10
	var words []string
	for _, page := range pages[:min(len(pages), most)] {
		words = append(words, strconv.Itoa(page))
	}
	switch list := strings.Join(words, ", "); {
	case len(pages) == 1:
		return "page " + list
	case len(pages) > most:
		return fmt.Sprintf("pages %s and %d more", list, len(pages)-most)
	default:
		return "pages " + list
	}
}
