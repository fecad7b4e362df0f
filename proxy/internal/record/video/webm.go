package video

import (
	"bytes"
	"slices"
	"time"

	"github.com/at-wat/ebml-go"
	"github.com/at-wat/ebml-go/webm"
)

const (
	tick       = time.Millisecond
	track      = 1
	videoTrack = 1 // the type of a track
	// finalFrame is how long a video goes on after its page has ended.
	finalFrame = 40 * time.Millisecond
)

// front is the part of a segment before its pictures. The index is there, so that a player can seek before it has the rest.
type front struct {
	Info   webm.Info   `ebml:"Info"`
	Tracks webm.Tracks `ebml:"Tracks"`
	Cues   cues        `ebml:"Cues"`
}

type cues struct {
	Points []cuePoint `ebml:"CuePoint"`
}

type cuePoint struct {
	Time  uint64 `ebml:"CueTime"`
	Where struct {
		Track uint64 `ebml:"CueTrack"`
		// Position has a fixed width, so that the index's size does not depend on it.
		Position uint64 `ebml:"CueClusterPosition,size=4"`
	} `ebml:"CueTrackPositions"`
}

type cluster struct {
	Time  uint64          `ebml:"Timecode"`
	Group webm.BlockGroup `ebml:"BlockGroup"`
}

// webmOf returns a video whose second 0 is the first frame's moment. Each frame is shown until the next, and the last until end.
func webmOf(frames []frame, end time.Time) ([]byte, error) {
	clusters, length := clustersOf(frames, end)
	usual := longestShown(frames, end)
	head := front{
		Info: webm.Info{TimecodeScale: uint64(tick), MuxingApp: "browserpool", WritingApp: "browserpool", Duration: float64(length)},
		Tracks: webm.Tracks{TrackEntry: []webm.TrackEntry{{
			TrackNumber: track, TrackUID: track, TrackType: videoTrack, CodecID: "V_VP8",
			Video: &webm.Video{PixelWidth: uint64(usual.width), PixelHeight: uint64(usual.height)},
		}}},
		Cues: cues{make([]cuePoint, len(clusters))},
	}
	for i, c := range clusters {
		head.Cues.Points[i].Time, head.Cues.Points[i].Where.Track = c.Time, track
	}
	var position counter
	if err := ebml.Marshal(&head, &position); err != nil {
		return nil, err
	}
	for i, c := range clusters {
		head.Cues.Points[i].Where.Position = uint64(position)
		if err := ebml.Marshal(&struct{ Cluster cluster }{c}, &position); err != nil {
			return nil, err
		}
	}

	type segment struct {
		Info    webm.Info
		Tracks  webm.Tracks
		Cues    cues
		Cluster []cluster
	}
	file := bytes.NewBuffer(make([]byte, 0, position+frameOverhead))
	err := ebml.Marshal(&struct {
		EBML    *webm.EBMLHeader
		Segment segment
	}{webm.DefaultEBMLHeader, segment{head.Info, head.Tracks, head.Cues, clusters}}, file)
	return file.Bytes(), err
}

// clustersOf gives each frame a cluster, and returns their length in ticks.
// The last comes once more at the end, since some players stop at a video's last frame.
func clustersOf(frames []frame, end time.Time) (clusters []cluster, length uint64) {
	last := frames[len(frames)-1]
	last.at = end
	frames = append(slices.Clip(frames), last)
	for i, f := range frames {
		until := end.Add(finalFrame)
		if i+1 < len(frames) {
			until = frames[i+1].at
		}
		ticks := uint64(max(int64(until.Sub(frames[0].at)/tick)-int64(length), 1))
		block := ebml.Block{TrackNumber: track, Data: [][]byte{f.data}}
		clusters = append(clusters, cluster{length, webm.BlockGroup{BlockDuration: ticks, Block: block}})
		length += ticks
	}
	return clusters, length
}

func longestShown(frames []frame, end time.Time) frame {
	found, longest := frames[0], time.Duration(0)
	for _, f := range slices.Backward(frames) {
		if shown := end.Sub(f.at); shown > longest {
			found, longest = f, shown
		}
		end = f.at
	}
	return found
}

// A counter counts what is written to it.
type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
