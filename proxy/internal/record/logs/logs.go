// Package logs keeps a session's console, page errors and requests.
//
// The invariant: whatever a page does, its logs take a bounded amount of memory, and count what they drop.
package logs

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
)

const (
	// maxEventBytes of an event are read.
	maxEventBytes = 128 << 10
	// batchBytes wait to be read, so that a quiet session needs no goroutine.
	batchBytes = 64 << 10
	// recallTimeout is how long a session's end waits for pages to tell of their errors. One that spins never does.
	recallTimeout = 2 * time.Second
)

// The events that wait to be read are bounded so, for the console and for the network.
var firstWaiting, lastWaiting = room{4000, 1 << 20}, room{12000, 3 << 20}

// setup has only domains that a page can't notice. With these sizes Chrome keeps no body, and sends none.
var setup = []tap.Command{
	{Method: "Console.enable", Params: "{}"},
	{Method: "Log.enable", Params: "{}"},
	{Method: "Network.enable", Params: `{"maxTotalBufferSize":0,"maxResourceBufferSize":0,"maxPostDataSize":1}`},
}

// Logs are one session's.
type Logs struct {
	tap     *tap.Tap
	log     *slog.Logger
	readers sync.WaitGroup

	// The reader's, and then Finish's.
	console console
	network network
	broken  bool

	mu                     sync.Mutex
	forConsole, forNetwork ends[event]
	reading, finished      bool
}

// Listen has t ask for what the logs need.
func Listen(t *tap.Tap, log *slog.Logger) *Logs {
	l := &Logs{tap: t, log: log, console: newConsole(), network: newNetwork(), forConsole: newQueue(), forNetwork: newQueue()}
	t.Setup, t.Hear = setup, l.hear
	return l
}

func newQueue() ends[event] { return newEnds[event](firstWaiting, lastWaiting) }

// hear runs under the multiplexer's lock.
func (l *Logs) hear(m tap.Message) {
	queue := &l.forConsole
	if consoleReaders[m.Method] == nil {
		if queue = &l.forNetwork; networkReaders[m.Method] == nil {
			return
		}
	}
	e := event{Message: m, at: time.Now(), cut: len(m.JSON) > maxEventBytes}
	e.JSON = bytes.Clone(m.JSON[:min(len(m.JSON), maxEventBytes)])

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.finished {
		return
	}
	queue.add(item[event]{value: e, at: e.at, bytes: len(e.JSON), count: e.entries()})
	if !l.reading && queue.bytes() >= batchBytes {
		l.reading = true
		l.readers.Go(l.read)
	}
}

// read returns when no event is waiting.
func (l *Logs) read() {
	for {
		l.mu.Lock()
		forConsole, forNetwork := l.forConsole, l.forNetwork
		l.forConsole, l.forNetwork = newQueue(), newQueue()
		more := forConsole.bytes()+forNetwork.bytes() > 0
		l.reading = more
		l.mu.Unlock()
		if !more {
			return
		}
		l.console.entries.dropped.merge(forConsole.dropped)
		l.network.entries.dropped.merge(forNetwork.dropped)
		l.broken = l.broken || nil != contain.Guard{Log: l.log}.Do(func() {
			for _, e := range forConsole.items() {
				consoleReaders[e.value.Method](&l.console, e.value)
			}
			for _, e := range forNetwork.items() {
				networkReaders[e.value.Method](&l.network, e.value)
			}
		})
	}
}

// Finish returns the files, and what they lack. It must be called once, when the session has ended or failed to start.
// It waits for pages to tell of their errors until ctx ends, or for recallTimeout.
func (l *Logs) Finish(ctx context.Context) (files []archive.File, gaps []string) {
	recalled := false
	if l.tap.Recall != nil && ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(ctx, recallTimeout)
		defer cancel()
		recalled = l.tap.Recall(ctx) == nil
	}
	l.mu.Lock()
	l.finished = true
	l.mu.Unlock()
	l.readers.Wait()
	l.read()
	if l.broken {
		return nil, []string{"The console and the requests were lost to an internal error, which is in the node's log."}
	}

	console, consoleGaps := l.console.finish(l.network.visited, recalled)
	har, networkGaps := l.network.finish(time.Now())
	return []archive.File{file("console.json", console), file("network.har", har)}, append(consoleGaps, networkGaps...)
}

func file(name string, content []byte) archive.File {
	return archive.File{Name: name, Type: "application/json", Bytes: len(content), Content: content}
}

// gap says what a file dropped, if anything.
func gap(name, things string, d dropped) []string {
	if d.count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s keeps its first %s and its latest. It dropped %d, from %s to %s.",
		name, things, d.count, d.from.UTC().Format(time.RFC3339), d.to.UTC().Format(time.RFC3339))}
}
