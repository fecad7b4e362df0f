package video

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/at-wat/ebml-go"
	"github.com/at-wat/ebml-go/webm"

	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
)

// picture is a WebP file of about size bytes, which has the header of a 640 by 480 key frame, after a chunk of transparency.
func picture(size int) []byte {
	chunk := func(name string, data []byte) []byte {
		return append(binary.LittleEndian.AppendUint32([]byte(name), uint32(len(data))), data...)
	}
	frame := append([]byte{0x10, 0, 0, 0x9d, 0x01, 0x2a, 0x80, 0x02, 0xe0, 0x01}, make([]byte, size)...)
	return chunk("RIFF", slices.Concat([]byte("WEBP"), chunk("ALPH", []byte{0, 0}), chunk("VP8 ", frame)))
}

// timesOf returns when each frame of a video begins, by its index, which must point at those frames.
func timesOf(t *testing.T, file archive.File) (times []time.Duration) {
	t.Helper()
	var video struct {
		EBML    webm.EBMLHeader
		Segment webm.Segment
	}
	var positions []uint64
	var origin uint64
	err := ebml.Unmarshal(bytes.NewReader(file.Content), &video, ebml.WithElementReadHooks(func(e *ebml.Element) {
		switch e.Name {
		case "Info":
			origin = e.Position
		case "Cluster":
			positions = append(positions, e.Position-origin)
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	for i, cue := range video.Segment.Cues.CuePoint {
		if cue.CueTrackPositions[0].CueClusterPosition != positions[i] || cue.CueTime != video.Segment.Cluster[i].Timecode {
			t.Fatalf("cue %d is %+v, and its cluster is at %d", i, cue, positions[i])
		}
		times = append(times, time.Duration(cue.CueTime)*time.Millisecond)
	}
	return times
}

func expectGaps(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("the gaps are %q, want %q", got, want)
	}
}

func TestLongVideoIsThinnedAndKeepsItsEndsAndWhatStoodStill(t *testing.T) {
	const step, length, stillFrom, stillUntil = 200 * time.Millisecond, 20 * time.Minute, 5 * time.Minute, 6 * time.Minute
	camera, began := Film(&tap.Tap{}), time.Now().Add(-length)
	r := camera.Reel(1)
	for at := time.Duration(0); at < length; at += step {
		if at <= stillFrom || at >= stillUntil {
			r.Show(began.Add(at), picture(30<<10))
		}
	}
	r.End(began.Add(length))
	files, gaps := camera.Finish(t.Context())
	expectGaps(t, gaps, "video of page 1 have fewer pictures")
	if file := files[0]; file.Bytes > maxBytes+31<<10 || file.Bytes < maxBytes*9/10 || !file.StartedAt.Equal(began) {
		t.Errorf("the video has %d bytes, from %v", file.Bytes, file.StartedAt)
	}
	times := timesOf(t, files[0])
	for _, at := range []time.Duration{stillFrom, length - 3*time.Second, length - 2*step, length - step, length} {
		if !slices.Contains(times, at) {
			t.Errorf("no frame begins at %v", at)
		}
	}
}

func TestOldestVideosOfClosedPagesGoFirst(t *testing.T) {
	for name, c := range map[string]struct {
		size, kept int
		gap        string
	}{
		"too many":  {100, maxVideos, "pages 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 and 10 more: a record keeps"},
		"too large": {1 << 20, 7, "and 53 more: a record keeps"},
	} {
		t.Run(name, func(t *testing.T) {
			camera := Film(&tap.Tap{})
			first := camera.Reel(1)
			first.Show(time.Now(), picture(c.size))
			for page := 2; page <= 70; page++ {
				r := camera.Reel(page)
				r.Show(time.Now(), picture(c.size))
				r.End(time.Now())
			}
			first.End(time.Now())
			files, gaps := camera.Finish(t.Context())
			if expectGaps(t, gaps, c.gap); len(files) != c.kept || files[0].Page != 1 || files[c.kept-1].Page != 70 {
				t.Errorf("%d videos are left, from page %d", len(files), files[0].Page)
			}
		})
	}
}

func TestPageWithNoPictureLeavesAGapThatSaysWhy(t *testing.T) {
	camera := Film(&tap.Tap{})
	for i, do := range []func(tap.Reel){
		func(r tap.Reel) { r.Miss(tap.Unsupported) },
		func(r tap.Reel) { r.Show(time.Now(), []byte("\x89PNG")) },
		func(r tap.Reel) { r.Show(time.Now(), picture(100)[:60]) },
		func(r tap.Reel) { r.Miss(tap.Crowded) },
		func(r tap.Reel) { r.Miss(tap.NoLastPicture) },
	} {
		r := camera.Reel(i + 1)
		do(r)
		r.End(time.Now())
	}
	files, gaps := camera.Finish(t.Context())
	if expectGaps(t, gaps, "page 1: this browser lacks", "pages 2 and 3 are missing", "page 4: at most 16", "page 5: Chrome drew nothing"); files != nil {
		t.Errorf("the files are %+v", files)
	}
}

func TestUnwantedVideosAreStoppedAndNotMade(t *testing.T) {
	camera, stopped := Film(&tap.Tap{}), false
	camera.Begin(func(context.Context) { stopped = true })
	camera.Reel(1).Show(time.Now(), picture(100))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if files, gaps := camera.Finish(ctx); files != nil || gaps != nil || !stopped {
		t.Errorf("Finish gave %+v and %q; stopped is %t", files, gaps, stopped)
	}
}
