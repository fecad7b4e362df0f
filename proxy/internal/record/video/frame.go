package video

import (
	"bytes"
	"errors"
	"io"
	"time"

	"golang.org/x/image/riff"
	"golang.org/x/image/vp8"
)

// frameOverhead is more than a frame costs beside its data, in memory or in a file.
const frameOverhead = 256

// A frame is a VP8 key frame, and the moment from which it is shown.
type frame struct {
	at            time.Time
	data          []byte
	width, height int
}

func (f frame) size() int { return len(f.data) + frameOverhead }

var errNoKeyFrame = errors.New("not a lossy WebP picture")

// frameOf takes the frame out of a WebP file, and leaves any transparency behind.
func frameOf(at time.Time, picture []byte) (frame, error) {
	form, chunks, err := riff.NewReader(bytes.NewReader(picture))
	if err != nil || string(form[:]) != "WEBP" {
		return frame{}, errNoKeyFrame
	}
	for {
		name, size, chunk, err := chunks.Next()
		if err != nil || int64(size) > int64(len(picture)) {
			return frame{}, errNoKeyFrame
		}
		if string(name[:]) != "VP8 " {
			continue
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(chunk, data); err != nil {
			return frame{}, errNoKeyFrame
		}
		decoder := vp8.NewDecoder()
		decoder.Init(bytes.NewReader(data), len(data))
		header, err := decoder.DecodeFrameHeader()
		if err != nil || !header.KeyFrame {
			return frame{}, errNoKeyFrame
		}
		return frame{at: at, data: data, width: header.Width, height: header.Height}, nil
	}
}
