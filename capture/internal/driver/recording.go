package driver

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	maxRecording = 30 * time.Minute
	// maxVideoBytes leaves ffmpeg room to finish within what a result may hold.
	maxVideoBytes = maxInlineBytes * 3 / 4
	maxVideoSide  = 1920
	frameQuality  = 85
	queuedSeconds = 10
)

// A recording feeds ffmpeg the page's latest frame at a steady rate. Chrome sends one only when the page changes.
type recording struct {
	fps     int
	contain func(func())
	frame   atomic.Pointer[[]byte]
	tab     atomic.Pointer[tab]
	stop    func()
	done    chan struct{}

	// Fixed once done is closed.
	frames    int
	truncated bool
	video     bytes.Buffer
	err       error
}

type (
	StartRecordingParams struct {
		Mode string `json:"mode" default:"viewport" enum:"viewport"`
		FPS  int    `json:"fps" default:"15" range:"1 30"`
	}
	Recording struct {
		Recording bool `json:"recording"`
		FPS       int  `json:"fps"`
	}
)

func (d *Driver) StartRecording(ctx context.Context, p StartRecordingParams) (Recording, error) {
	if d.recording != nil {
		return Recording{}, fault.StepFailed.Errorf("the session is being recorded already; use stop_recording first")
	}
	ffmpeg, err := exec.LookPath("ffmpeg")
	if err != nil {
		return Recording{}, fault.NoFFmpeg.Errorf("recording needs ffmpeg, which the session's node lacks; install it there, on the server's PATH")
	}
	t, err := d.tab(ctx)
	if err != nil {
		return Recording{}, err
	}
	stopped := make(chan struct{})
	r := &recording{fps: p.FPS, contain: d.browser.Contain, stop: sync.OnceFunc(func() { close(stopped) }), done: make(chan struct{})}
	d.setRecording(r)
	if err := r.follow(ctx, t.tab); err != nil {
		d.setRecording(nil)
		return Recording{}, err
	}
	go r.contain(func() {
		defer close(r.done)
		r.err = r.encode(d.life, ffmpeg, stopped)
		r.leave(d.life)
	})
	return Recording{true, p.FPS}, nil
}

func (d *Driver) setRecording(r *recording) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.recording = r
}

// follow makes t the tab that is recorded.
func (r *recording) follow(ctx context.Context, t *tab) error {
	r.leave(ctx)
	r.tab.Store(t)
	if err := r.snap(ctx, t); err != nil {
		return err
	}
	_, err := cdpclient.Call(ctx, t, page.StartScreencast, page.StartScreencastParams{
		Format: "jpeg", Quality: new(int64(frameQuality)), MaxWidth: maxVideoSide, MaxHeight: maxVideoSide,
	})
	return err
}

func (r *recording) leave(ctx context.Context) {
	if t := r.tab.Swap(nil); t != nil {
		_, _ = cdpclient.Call(ctx, t, page.StopScreencast, cdp.Empty{}) // it may have closed
	}
}

func (r *recording) snap(ctx context.Context, t *tab) error {
	frame, err := t.picture(ctx, engine.Shot{Format: "jpeg", Quality: new(int64(frameQuality))})
	if err == nil {
		r.frame.Store(&frame)
	}
	return err
}

// catchUp shows what an action has left. Chrome skips frames when it is busy, and does not make up for the last.
func (r *recording) catchUp(ctx context.Context) {
	if t := r.tab.Load(); t != nil {
		ctx, cancel := context.WithTimeout(ctx, attachTimeout)
		defer cancel()
		_ = r.snap(ctx, t) // a page that cannot be drawn is the next action's to report
	}
}

func (r *recording) observe(t *tab, event any) {
	if frame, ok := event.(*page.EventScreencastFrame); ok && r != nil && r.tab.Load() == t {
		r.frame.Store(&frame.Data)
		t.Go(func(ctx context.Context) {
			_, _ = cdpclient.Call(ctx, t, page.ScreencastFrameAck, page.ScreencastFrameAckParams{SessionID: frame.SessionID}) // it may have closed
		})
	}
}

// encode runs ffmpeg until stopped is closed or a limit is reached. The end of ctx kills it.
func (r *recording) encode(ctx context.Context, ffmpeg string, stopped <-chan struct{}) error {
	side := strconv.Itoa(maxVideoSide)
	// A pipe cannot be rewound, so the MP4 is fragmented. H.264 needs even sides.
	cmd := exec.CommandContext(ctx, ffmpeg, "-loglevel", "error",
		"-f", "image2pipe", "-c:v", "mjpeg", "-framerate", strconv.Itoa(r.fps), "-i", "pipe:0",
		"-vf", "scale='min(iw,"+side+")':'min(ih,"+side+")':force_original_aspect_ratio=decrease:force_divisible_by=2",
		"-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency", "-threads", "1", "-pix_fmt", "yuv420p",
		"-movflags", "frag_keyframe+empty_moov+default_base_moof", "-fs", strconv.Itoa(maxVideoBytes), "-f", "mp4", "pipe:1")
	var complaint bytes.Buffer
	cmd.Stdout, cmd.Stderr = &r.video, &complaint
	frames, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		r.truncated = !r.feed(frames, stopped)
		frames.Close()
		err = cmd.Wait()
	}
	if err != nil {
		return fault.StepFailed.Errorf("ffmpeg failed (%v: %.300s); it must have been built with libx264", err, strings.TrimSpace(complaint.String()))
	}
	return nil
}

// feed reports whether it went on until it was stopped. Frames wait in a queue while ffmpeg starts or is slow.
func (r *recording) feed(ffmpeg io.Writer, stopped <-chan struct{}) (whole bool) {
	queue := make(chan []byte, queuedSeconds*r.fps)
	go r.contain(func() {
		defer close(queue)
		whole = r.sample(queue, stopped)
	})
	var err error
	for frame := range queue {
		if err != nil {
			r.stop()
		} else if _, err = ffmpeg.Write(frame); err == nil {
			r.frames++
		}
	}
	return whole && err == nil
}

// sample repeats a frame for any time that it was held up, so the video keeps time.
func (r *recording) sample(queue chan<- []byte, stopped <-chan struct{}) bool {
	began, interval := time.Now(), time.Second/time.Duration(r.fps)
	for taken, last := 0, false; time.Since(began) < maxRecording; {
		for due := max(taken+1, int(time.Since(began)/interval)); taken < due; taken++ {
			queue <- *r.frame.Load()
		}
		if last {
			return true
		}
		select {
		case <-stopped:
			last = true
		case <-time.After(time.Until(began.Add(time.Duration(taken) * interval))):
		}
	}
	return false
}

type (
	StopRecordingParams struct {
		Slug string `json:"slug" default:"recording"`
	}
	Video struct {
		Filename  string  `json:"filename"`
		Duration  float64 `json:"duration"`
		Truncated bool    `json:"truncated,omitempty"` // it reached a limit before it was stopped
		File
	}
)

var slug = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

func (p StopRecordingParams) Check() error {
	if !slug.MatchString(p.Slug) {
		return errors.New(`"slug" must be 1 to 64 letters, digits and _.- that begin with a letter or a digit`)
	}
	return nil
}

func (d *Driver) StopRecording(ctx context.Context, p StopRecordingParams) (Video, error) {
	r := d.recording
	if r == nil {
		return Video{}, fault.StepFailed.Errorf("the session is not being recorded; use start_recording first")
	}
	if t := r.tab.Load(); t != nil {
		// The video ends on what the last step left, if the page can still show it.
		snapping, cancel := context.WithTimeout(ctx, attachTimeout)
		defer cancel()
		r.leave(snapping)
		_ = r.snap(snapping, t)
	}
	r.stop()
	select {
	case <-r.done:
	case <-ctx.Done():
		return Video{}, context.Cause(ctx) // another request can still collect it
	}
	video := Video{Filename: p.Slug + "-" + strings.ToLower(rand.Text()) + ".mp4", Duration: float64(r.frames*1000/r.fps) / 1000, Truncated: r.truncated}
	err, name := r.err, ""
	if d.step.Kept {
		name = "recordings/" + video.Filename
	}
	if err == nil {
		if video.File, err = d.deliver(ctx, name, "video/mp4", r.video.Bytes()); err != nil {
			return video, err // it is kept until the folder has room
		}
	}
	d.setRecording(nil)
	return video, err
}
