package record

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/mask"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
	"github.com/browserpool/browserpool/proxy/internal/record/logs"
	"github.com/browserpool/browserpool/proxy/internal/record/video"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// updateInterval is how often a running session is measured, and its record saved if it has a new event.
	// Each notesPerInterval of its timeline make that wait one interval longer.
	updateInterval   = time.Second
	notesPerInterval = 100
	// usageInterval is how often a record is saved for a change in its use of memory and CPU alone.
	usageInterval = 30 * time.Second
	// videoTimeout is how long a session's end waits for its videos.
	videoTimeout = 30 * time.Second

	maxUserAgentBytes = 200
	// maxGatheredLabels bounds those of all of a kept session's clients together.
	maxGatheredLabels = 100
)

// A recorder writes the record of one hosted session.
type recorder struct {
	hosted *session.Hosted
	level  Level
	save   func(archive.Record)
	tap    tap.Tap
	logs   *logs.Logs    // nil unless the level has them
	camera *video.Camera // the same
	finish func()        // a second call does nothing

	mu       sync.Mutex
	record   archive.Record // with no state until the session starts
	timeline timeline
	changed  bool
	savedAt  time.Time
}

func newRecorder(h *session.Hosted, node string, level Level, save func(archive.Record)) *recorder {
	r := &recorder{hosted: h, level: level, save: save, record: begin(&h.Terms, node, h.Arrived)}
	r.record.Recording = level.String()
	r.tap.Note, r.finish = r.note, sync.OnceFunc(r.end)
	if level.Logs {
		r.logs = logs.Listen(&r.tap, h.Log)
	}
	if level.Video {
		r.camera = video.Film(&r.tap)
	}
	return r
}

// begin returns what any record says of who asked.
func begin(t *session.Terms, node string, arrived time.Time) archive.Record {
	return archive.Record{
		Summary: archive.Summary{ID: store.NewID(), Name: t.Name, Tenant: t.Tenant, Labels: withLabels([]string{}, t.Labels), Node: node, Client: t.Client, ArrivedAt: arrived.UTC()},
		Mode:    string(t.Mode), Profile: t.Profile, Via: t.Via, UserAgent: mask.Cut(t.UserAgent, maxUserAgentBytes),
		Timeline: []tap.Note{}, Files: []archive.File{}, Gaps: []string{},
	}
}

func (r *recorder) start(waited time.Duration) {
	h := r.hosted
	browser, mode := h.Lease.Browser(), h.Lease.Mode()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.State, r.record.StartedAt, r.record.WaitedSeconds = archive.Running, h.Started.UTC(), web.Seconds(waited)
	r.record.Browser, r.record.Mode = browser, string(mode)
	r.saveLocked()
}

func withLabels(labels, more []string) []string {
	for _, label := range more {
		if !slices.Contains(labels, label) {
			labels = append(slices.Clip(labels), label) // the archive may have the earlier slice
		}
	}
	return labels
}

// resume takes in the options of a client that has come back to the session.
func (r *recorder) resume(options session.Options) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if labels := withLabels(r.record.Labels, options.Labels); len(labels) <= maxGatheredLabels {
		r.record.Labels = labels
	} else {
		r.addGapLocked(fmt.Sprintf("A record has %d labels at most. Those of the later clients are only in the timeline.", maxGatheredLabels))
	}
	asked, _ := ParseLevel(options.Record) // it has been checked
	if asked.Logs && !r.level.Logs || asked.Video && !r.level.Video {
		r.addGapLocked("A client that resumed the session asked for logs or video. Only the client that starts one can.")
	}
}

func (r *recorder) addGapLocked(gap string) {
	if !slices.Contains(r.record.Gaps, gap) {
		r.record.Gaps = append(r.record.Gaps, gap)
	}
}

func (r *recorder) note(n tap.Note) {
	n = masked(n)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timeline.add(n)
	r.changed = true
	switch n.Kind {
	case tap.Navigation, tap.CommandFailed:
		r.record.URL = cmp.Or(n.URL, r.record.URL)
	case tap.Crash, tap.MarkedFailed:
		r.record.Failed = true
	default:
	}
}

func (r *recorder) update() {
	r.measure()
	r.mu.Lock()
	defer r.mu.Unlock()
	pause := usageInterval
	if r.changed {
		pause = time.Duration(r.timeline.len()/notesPerInterval) * updateInterval
	}
	if r.record.State == archive.Running && time.Since(r.savedAt) >= pause {
		r.saveLocked()
	}
}

func (r *recorder) measure() {
	memory, cpu, known := r.hosted.Lease.Usage()
	r.mu.Lock()
	defer r.mu.Unlock()
	if peak := r.record.PeakMemoryBytes; known && (memory > 0 || peak != nil) {
		if r.changed = r.changed || peak == nil; peak == nil || *peak < memory {
			r.record.PeakMemoryBytes = &memory
		}
		r.record.CPUSeconds = new(web.Seconds(cpu))
	}
}

// saveLocked saves under the lock, so that versions reach the archive in order.
func (r *recorder) saveLocked() {
	version := r.record
	notes, gaps := r.timeline.contents()
	version.Timeline, version.Gaps = notes, append(gaps, version.Gaps...)
	r.changed, r.savedAt = false, time.Now()
	r.save(version)
}

// end saves nothing of a session that never started. Its client's node tells of that.
func (r *recorder) end() {
	h, endedAt := r.hosted, time.Now()
	if h.Started.IsZero() {
		r.collect(false)
		return
	}
	why := session.EndingOf(context.Cause(h.Context()))
	if r.tap.Flush != nil {
		r.tap.Flush()
	}
	r.measure()
	r.mu.Lock()
	failed := r.record.Failed || isBad(why)
	r.mu.Unlock()
	files, gaps := r.collect(failed || !r.level.OnFailure)

	r.mu.Lock()
	defer r.mu.Unlock()
	conclude(&r.record, why, endedAt)
	r.record.Files, r.record.Gaps = append(r.record.Files, files...), append(r.record.Gaps, gaps...)
	r.saveLocked()
	r.record.Files = nil
}

// collect ends the logs and the videos, and returns them if they are wanted.
func (r *recorder) collect(wanted bool) (files []archive.File, gaps []string) {
	ctx, cancel := context.WithTimeout(context.Background(), videoTimeout)
	defer cancel()
	if !wanted {
		cancel()
	}
	take := func(what string, finish func(context.Context) ([]archive.File, []string)) {
		var more []archive.File
		moreGaps := []string{what + " were lost to an internal error, which is in the node's log."}
		_ = contain.Guard{Log: r.hosted.Log}.Do(func() { more, moreGaps = finish(ctx) }) // or the record would never end
		files, gaps = append(more, files...), append(moreGaps, gaps...)
	}
	if r.camera != nil {
		take("The videos", r.camera.Finish)
	}
	if r.logs != nil {
		take("The console and the requests", r.logs.Finish)
	}
	if !wanted {
		return nil, nil
	}
	return files, gaps
}

// conclude gives a record its ending.
func conclude(record *archive.Record, why *fault.Ending, at time.Time) {
	record.State, record.EndedAt, record.Ending, record.Message = archive.Ended, at.UTC(), why.Reason, why.Message
	record.EndedBy, record.Failed = fault.Author(why), record.Failed || isBad(why)
}

// isBad is false for the ways in which a client means a session to end.
func isBad(why *fault.Ending) bool {
	meant := []*fault.Ending{fault.EndClientLeft, fault.EndBrowserClosed, fault.EndPageClosed, fault.EndKeepAlive, fault.EndDeleted, fault.EndTakenOver}
	return !slices.ContainsFunc(meant, func(e *fault.Ending) bool { return e.Is(why) })
}
