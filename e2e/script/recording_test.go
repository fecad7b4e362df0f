package script_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// colours decodes a video, and returns the colour that fills each run of its frames.
func colours(t *testing.T, video []byte) (seen []string) {
	t.Helper()
	cmd := exec.Command("ffmpeg", "-loglevel", "error", "-i", "pipe:0", "-vf", "scale=1:1", "-f", "rawvideo", "-pix_fmt", "rgb24", "pipe:1")
	cmd.Stdin = bytes.NewReader(video)
	pixels, err := cmd.Output()
	if err != nil {
		t.Fatalf("decode the video: %v", err)
	}
	for pixel := range slices.Chunk(pixels, 3) {
		if brightest := slices.Max(pixel); int(pixel[0])+int(pixel[1])+int(pixel[2]) < 3*int(brightest)/2 {
			seen = append(seen, []string{"red", "lime", "blue"}[slices.Index(pixel, brightest)])
		}
	}
	return slices.Compact(seen)
}

func testRecording(f fleet, c caller) {
	sticky := c.inSession("recording")
	sticky.must(`[{action: goto, url: "data:text/html,<body bgcolor=red>"}, {action: start_recording, fps: 10}, {action: sleep, duration: 0.3}]`)
	sticky.via(f.host).must(`[{action: new_tab}, {action: eval, expression: "document.bgColor = 'lime'"}, {action: sleep, duration: 1}]`)
	stopped := sticky.must(`[{action: eval, expression: "document.bgColor = 'blue'"}, {action: stop_recording, slug: tour}]`)
	if name := stopped.at("data.step_results.1.data.filename"); !regexp.MustCompile(`^tour-[a-z0-9]{26}\.mp4$`).MatchString(name) {
		c.t.Errorf("the video is named %q", name)
	}
	if seen := colours(c.t, []byte(f.gateway.Get(stopped.at("data.step_results.1.data.href")))); !slices.Equal(seen, []string{"red", "lime", "blue"}) {
		c.t.Errorf("the video shows %v", seen)
	}

	sticky.must(`{"action":"start_recording"}`)
	var encoders harness.ProcessTree
	harness.Eventually(c.t, func() error {
		encoders = harness.ProcessesUnder(c.t, f.host.PID())
		maps.DeleteFunc(encoders, func(_ int, command string) bool { return !strings.Contains(command, "ffmpeg") })
		if len(encoders) != 1 {
			return fmt.Errorf("the node runs %d ffmpegs", len(encoders))
		}
		return nil
	})
	sticky.must(`{"action":"close"}`)
	encoders.WaitGone(c.t)

	// With no session to keep it, the video is in the reply.
	once := c.must(`[{action: goto, url: "data:text/html,<body bgcolor=red>"}, {action: start_recording}, {action: stop_recording, output_id: video}]`)
	if seen := colours(c.t, once.file("$video", "video/mp4")); !slices.Equal(seen, []string{"red"}) {
		c.t.Errorf("the video shows %v", seen)
	}
}

func TestRecordingSaysThatFFmpegIsMissing(t *testing.T) {
	t.Parallel()
	// Chrome's launch script may need other programs, so only its node goes without a PATH.
	chrome := filepath.Join(t.TempDir(), "chromium-headless-shell")
	if err := os.WriteFile(chrome, []byte("#!/bin/sh\nexport PATH=\"$OUTER_PATH\"\nexec \"$REAL_CHROME\" \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := harness.ServeCommand(t, "--chrome="+chrome)
	cmd.Env = append(os.Environ(), "OUTER_PATH="+os.Getenv("PATH"), "REAL_CHROME="+harness.HeadlessShell(t), "PATH="+t.TempDir())
	node := harness.StartNodeBy(t, cmd)
	caller{t, node, harness.StartSite(t), "/script"}.send(`[{action: start_recording}]`).expect("data.code", "ffmpeg_missing", "data.error", "~install it")
	node.Signal(os.Interrupt)
	node.Wait()
}
