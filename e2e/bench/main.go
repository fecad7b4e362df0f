// Command bench is "make bench". It compares browserpool with a bare Chrome,
// with a new Chrome for each session and with any further endpoints, and holds
// the figures against the targets. Run it on Linux, from the checkout's root.
//
// Raw CDP is measured by "browserpool bench". This program adds the baselines,
// the stock clients and whatever has to be read from /proc.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/browserpool/browserpool/internal/wait"
)

// patience bounds every wait for a process or a reply.
const patience = time.Minute

var (
	measurementNames = []string{
		"memory", "ready", "rate", "half-load", "round-trip", "events", "large", "cpu", "scale", "render", "invoice",
		"app-memory", "app-load", "app-rate", "app-content", "app-screenshot", "app-pdf", "webdriver",
	}
	clientNames = []string{"raw", "chromedp", "puppeteer"}
	ownSides    = []string{poolSide, bareSide, freshSide}
)

type options struct {
	binary, out        string
	only, with, sides  []string
	nodeFlags          []string
	further            []side
	samples, rounds    int
	clients, sessions  int
	few, many          int
	pages, messages    int
	pause, roundLength time.Duration
	arrivals           int
	settle             time.Duration

	apps                  []*application
	appSamples, appRounds int
}

// A bench is one run.
type bench struct {
	options
	report
	dir      string // scratch
	page     string // the URL that sessions load
	node     *node
	launcher *launcher // of Chromes like the node's first, which may be replaced during the run
	servers  []side
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	b := &bench{options: options{only: measurementNames, with: clientNames, sides: ownSides}}
	err := b.parseFlags()
	if err == nil {
		err = b.run(ctx)
	}
	if err != nil {
		log.Fatal("bench: ", cmp.Or(context.Cause(ctx), err))
	}
}

func (o *options) parseFlags() error {
	choice := func(name, usage string, list *[]string, onRequest ...string) {
		all := slices.Concat(*list, onRequest)
		flag.Func(name, usage+", a `list` from "+strings.Join(all, ","), func(text string) error {
			*list = strings.Fields(strings.ReplaceAll(text, ",", " "))
			if len(*list) == 0 || slices.ContainsFunc(*list, func(item string) bool { return !slices.Contains(all, item) }) {
				return fmt.Errorf("choose from %s", strings.Join(all, ","))
			}
			return nil
		})
	}
	choice("only", "what to measure (records only if it is named)", &o.only, "records")
	choice("with", "the clients for ready, rate and records", &o.with)
	choice("sides", "what to compare, besides further endpoints", &o.sides)
	var apps []string
	for _, app := range applications {
		apps = append(apps, app.name)
	}
	choice("apps", "the real applications", &apps)
	flag.Func("endpoint", "a further side, as `NAME=URL,PID`; PID is its top process, and is needed only for memory (repeatable)", o.addEndpoint)
	flag.Func("node", "a `flag` for browserpool serve, as in -node=--warm-pages=4 (repeatable)", func(text string) error {
		o.nodeFlags = append(o.nodeFlags, text)
		return nil
	})
	flag.StringVar(&o.binary, "binary", "bin/browserpool", "the browserpool to run")
	flag.StringVar(&o.out, "out", "bin/bench", "write `PATH`.json and PATH.svg")
	flag.IntVar(&o.samples, "samples", 10, "turns for each side in ready, round-trip, events, large and invoice")
	flag.DurationVar(&o.pause, "pause", 300*time.Millisecond, "rest before each sample of ready and round of rate")
	flag.IntVar(&o.clients, "clients", 4, "clients at a time in rate and cpu")
	flag.IntVar(&o.rounds, "rounds", 2, "turns for each side in rate and records")
	flag.DurationVar(&o.roundLength, "duration", 1500*time.Millisecond, "how long each round counts sessions")
	flag.IntVar(&o.sessions, "sessions", 8, "further sessions in memory")
	flag.DurationVar(&o.settle, "settle", 15*time.Second, "how long memory must hold still before it is read")
	flag.IntVar(&o.arrivals, "arrivals", 300, "sessions for each side in half-load")
	flag.IntVar(&o.appSamples, "app-samples", 5, "turns for each side in app-load, app-content and app-pdf")
	flag.IntVar(&o.appRounds, "app-rounds", 2, "turns for each side in app-rate and app-screenshot, each of twice -duration")
	flag.IntVar(&o.few, "few", 10, "sessions in the smaller step of scale")
	flag.IntVar(&o.many, "many", 100, "sessions in the larger step of scale")
	flag.IntVar(&o.pages, "pages", 100, "pages opened in each step of scale")
	flag.IntVar(&o.messages, "messages", 10_000, "commands sent in each step of scale")
	flag.Parse()
	o.apps = slices.DeleteFunc(slices.Clone(applications), func(app *application) bool { return !slices.Contains(apps, app.name) })
	switch {
	case flag.NArg() > 0:
		return errors.New("give only flags; -help lists them")
	case min(o.samples, o.clients, o.rounds, o.sessions, o.few, o.arrivals, o.appSamples, o.appRounds) < 1 || min(o.roundLength, o.settle) <= 0 || o.pause < 0:
		return errors.New("counts and durations must be positive")
	case o.few >= o.many || min(o.pages, o.messages) < o.many:
		return errors.New("-many must be more than -few, and no more than -pages and -messages")
	case !slices.Contains(o.sides, poolSide):
		return errors.New("-sides must include " + poolSide)
	}
	return nil
}

func (o *options) addEndpoint(text string) error {
	name, url, _ := strings.Cut(text, "=")
	s := side{name: name, url: url}
	if comma := strings.LastIndex(url, ","); comma >= 0 {
		pid, err := strconv.Atoi(url[comma+1:])
		if err != nil || pid < 1 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			return errors.New("what follows the comma must be the id of a running process")
		}
		s.url, s.roots = url[:comma], func() []int { return []int{pid} }
	}
	taken := name == cachedSide || slices.Contains(ownSides, name) || slices.ContainsFunc(o.further, func(other side) bool { return other.name == name })
	if name == "" || taken || !strings.HasPrefix(url, "ws") {
		return errors.New("give a new name and a websocket URL, as in browserless=ws://127.0.0.1:3000/chromium,1234")
	}
	o.further = append(o.further, s)
	return nil
}

func (b *bench) run(ctx context.Context) error {
	start := time.Now()
	stop, err := b.startSides(ctx)
	defer stop()
	if err != nil {
		return err
	}
	// Memory comes first, while no server has garbage to give back.
	for _, m := range []struct {
		name string
		take func(context.Context, string) error
	}{
		{"memory", b.memory}, {"ready", b.everyClient}, {"rate", b.everyClient}, {"half-load", b.halfLoad},
		{"round-trip", b.onePage}, {"events", b.onePage}, {"large", b.onePage},
		{"cpu", b.cpuShare}, {"scale", b.scale}, {"render", b.render}, {"invoice", b.invoice},
		{"app-memory", b.onLines((*trial).memory, fastLine)},
		{"app-load", b.onLines((*trial).load, slowLine, fastLine)},
		{"app-rate", b.onLines((*trial).rate, slowLine, fastLine)},
		{"app-content", b.onLines((*trial).content, fastLine)},
		{"app-screenshot", b.onLines((*trial).screenshot, fastLine)},
		{"app-pdf", b.onLines((*trial).pdf, fastLine)},
		{"webdriver", b.webDriver}, {"records", b.records},
	} {
		if !slices.Contains(b.only, m.name) || ctx.Err() != nil {
			continue
		}
		log.Printf("%4.0fs  %s", time.Since(start).Seconds(), m.name)
		if failure := m.take(ctx, m.name); failure != nil { // The others are still worth their time.
			err = errors.Join(err, fmt.Errorf("measure %s: %w", m.name, failure))
		}
	}
	b.judge()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return errors.Join(err, b.print(os.Stdout))
	}
	log.Printf("%4.0fs  done", time.Since(start).Seconds())
	return errors.Join(b.print(os.Stdout), b.save(b.out))
}

// poll waits until check returns nil, or else returns its last error.
func poll(ctx context.Context, interval time.Duration, check func() error) error {
	for deadline := time.Now().Add(patience); ; _ = wait.Sleep(ctx, interval) {
		if err := check(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
