package reader

import (
	"context"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// maxDrawing is how long is spent on the frames outside the viewport, and paintPatience how long each piece of one has to be painted.
	maxDrawing    = 20 * time.Second
	paintPatience = time.Second

	paintedScript = `() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(resolve))))`
)

// Picture takes a screenshot, of the first visible match of selector unless that is empty. What the page puts
// off until a reader scrolls near it is in the picture too, if that reaches beyond the viewport.
func (r *Reader) Picture(ctx context.Context, shot engine.Shot, selector string) ([]byte, error) {
	if err := r.drawPDF(ctx, shot); err != nil {
		return nil, err
	}
	beyond := shot.FullPage || (shot.Clip != nil || selector != "") && !shot.WithinViewport
	if beyond {
		if err := r.top.wake(ctx, nil); err != nil {
			return nil, err
		}
	}
	if selector != "" {
		shot.FullPage = false
		if err := r.top.learnNames(ctx, selector); err != nil {
			return nil, err
		}
		if err := r.top.Run(ctx, boxScript, &shot.Clip, selector); err != nil {
			return nil, err
		}
		if shot.Clip == nil {
			return nil, fault.NoElement.Errorf("nothing visible matches %.200q; check the selector, or wait for it with waitForSelector", selector)
		}
	}
	if beyond {
		if err := r.top.drawFrames(ctx, shot.Clip); err != nil {
			return nil, err
		}
	}
	return r.page.Screenshot(ctx, shot)
}

// A hidden frame is one that offscreen.mjs has found.
type hidden struct {
	holder
	Pieces []engine.Box `json:"pieces"`
	InView bool         `json:"inView"` // a part of it is
}

// drawFrames covers each frame that Chrome would leave blank with pictures of it, taken while it is in view.
func (v *view) drawFrames(ctx context.Context, within *engine.Box) error {
	var frames []hidden
	if err := v.Run(ctx, offscreenScript, &frames, within); err != nil {
		return err
	}
	enough := time.Now().Add(spare(ctx, maxDrawing))
	for _, h := range frames {
		frame, holds, err := v.frameOf(ctx, h.holder)
		if err != nil {
			return err
		}
		if !holds || h.InView && frame.RunsWith(v.Frame) { // only one in another process is drawn in part
			continue
		}
		for _, piece := range h.Pieces {
			if time.Now().After(enough) {
				v.reader.miss(h.URL, "there was no time left to draw it")
			} else if err := v.drawPiece(ctx, h.Index, frame, piece); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) drawPiece(ctx context.Context, index int, frame engine.Frame, piece engine.Box) error {
	var box *engine.Box
	v.reader.alter(v.Frame)
	if err := v.Run(ctx, coverScript, &box, index, piece, ""); err != nil || box == nil {
		return err
	}
	painting, cancel := context.WithTimeout(ctx, paintPatience)
	defer cancel()
	for _, f := range []engine.Frame{v.Frame, frame} {
		_ = f.Run(painting, paintedScript, nil) // with scripts off it never says
	}
	image, err := v.reader.page.Screenshot(ctx, engine.Shot{Clip: box, WithinViewport: true, Fast: true})
	if err != nil {
		return err
	}
	return v.Run(ctx, coverScript, nil, index, piece, image)
}

// wake loads the lazy frames with some indexes, or with nil all that a picture needs, and waits a while for them.
func (v *view) wake(ctx context.Context, only *[]int) error {
	var changed bool
	if err := v.Run(ctx, revealScript, &changed, only); err != nil || !changed {
		return err
	}
	v.reader.alter(v.Frame)
	v.reader.page.Stir()
	loading, cancel := engine.Within(ctx, spare(ctx, framePatience), "what is lazy to load")
	defer cancel()
	err := engine.Poll(loading, func() (awake bool, err error) {
		err = v.Run(loading, awakeScript, &awake)
		return awake, err
	})
	if err == nil {
		err = v.reader.page.WaitQuiet(loading)
	}
	if ctx.Err() == nil && fault.Timeout.Is(err) {
		return nil
	}
	return err
}

// spare shortens a wait that may be given up, so that it leaves half of the time that ctx has.
func spare(ctx context.Context, wait time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(wait, time.Until(deadline)/2)
	}
	return wait
}
