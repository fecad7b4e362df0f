package main

import (
	"crypto/rand"
	"encoding/json"
	"image/color"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// standIn starts as the real applications do, with a script that fetches its data. It has the name that the targets and the chart look for.
func standIn() *application {
	script := `fetch("data" + location.search).then(answer => answer.text()).then(parts => {
		for (let i = 1; i <= parts; i++) document.body.innerHTML += "<h1 style='background:#0f0;break-before:page' id=part" + i + ">Part " + i
	}) // `
	for range 4000 { // 65 KB that gzip can't remove
		script += rand.Text()
	}
	return &application{
		name: "swagger", title: "Stand-in", files: fstest.MapFS{"app.js": {Data: []byte(script)}}, data: strconv.Itoa,
		index:   `<!doctype html><link rel="icon" href="data:,"><body><script src="app.js"></script>`,
		started: "#part10", startedLong: "#part50", text: "Part 10", colour: color.RGBA{0, 0xff, 0, 0xff},
	}
}

func briefRun(t *testing.T, app *application, only ...string) *bench {
	return &bench{options: options{
		binary: harness.Binary(t), out: filepath.Join(t.TempDir(), "bench"), only: only, sides: []string{poolSide, bareSide},
		nodeFlags: []string{"--chrome=" + harness.HeadlessShell(t)}, apps: []*application{app},
		samples: 1, rounds: 1, appSamples: 1, appRounds: 1, clients: 2, sessions: 2, arrivals: 6,
		roundLength: 150 * time.Millisecond, settle: 200 * time.Millisecond,
	}}
}

func TestApplicationIsMeasuredJudgedAndCharted(t *testing.T) {
	b := briefRun(t, standIn(), "half-load", "render", "invoice", "app-memory", "app-load", "app-rate", "app-content", "app-screenshot", "app-pdf")
	if err := b.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	var saved report
	text, err := os.ReadFile(b.out + ".json")
	if err != nil || json.Unmarshal(text, &saved) != nil {
		t.Fatalf("the report was not saved: %v\n%s", err, text)
	}
	all, renderers := []string{poolSide, cachedSide, bareSide}, []string{poolSide, cachedSide}
	for name, sides := range map[string][]string{
		"half-load-ready-p99": {poolSide, bareSide}, "half-load-onset": {poolSide, bareSide}, "invoice": {poolSide, bareSide},
		"screenshot": {poolSide, bareSide}, "screenshot/chromedp": {poolSide}, "memory/swagger/fast": all,
		"load/swagger/slow": all, "load/swagger/fast": all, "rate/swagger/slow": all, "rate/swagger/fast": all, "bytes/swagger/slow": all,
		"content/swagger/fast": all, "screenshot/swagger/fast": renderers, "pdf/swagger/fast": renderers,
	} {
		i := slices.IndexFunc(saved.Rows, func(r row) bool { return r.Name == name })
		if i < 0 {
			t.Fatalf("there is no row %s", name)
		}
		values := saved.Rows[i].Values
		// With so short a wait, a warm page that comes or goes can outweigh the sessions' memory.
		if slices.ContainsFunc(sides, func(side string) bool { return values[side] == 0 }) {
			t.Errorf("%s has %v, want figures for %v", name, values, sides)
		}
		if name == "bytes/swagger/slow" && (values[bareSide] < 65 || values[bareSide] > 100 || values[cachedSide] > 10) {
			t.Errorf("a session moved %v KB, want the gzipped script's without the cache only", values)
		}
	}
	for _, v := range saved.Targets {
		if strings.Contains(v.Title, "Swagger UI") && v.Value == nil {
			t.Errorf("%s was not judged", v.Title)
		}
	}
	if chart, _ := os.ReadFile(b.out + ".svg"); !strings.Contains(strings.SplitN(string(chart), "</tspan>", 2)[0], "Stand-in") {
		t.Errorf("the chart does not lead with the application:\n%s", chart)
	}
}

func TestRenderWithoutTheApplicationDoesNotCount(t *testing.T) {
	app := standIn()
	app.index, app.started, app.startedLong = "<p>Loading", "p", "p"
	b := briefRun(t, app, "app-content", "app-screenshot", "app-pdf")
	err := b.run(t.Context())
	for _, want := range []string{"content lacks", "picture does not show", "1 pages in place of 50"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
	if len(b.Rows) > 0 {
		t.Errorf("there are figures: %v", b.Rows)
	}
}

func TestConnectionsShareALineAndAreCounted(t *testing.T) {
	const connections, size = 4, 100_000
	s := slowLine.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) }))
	defer s.Close()
	began := time.Now()
	err := together(connections, func(int) error {
		response, err := s.Client().Get(s.URL)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return err
	})
	// Two round trips, and 320 ms less the burst. A busy machine can only add to it.
	if took := time.Since(began); err != nil || took < 500*time.Millisecond {
		t.Errorf("the transfers took %s, with the error %v", took, err)
	}
	if headers := s.bytes.Load() - connections*size; headers <= 0 || headers > connections*kilobyte {
		t.Errorf("%d bytes were counted beyond the bodies", headers)
	}
}
