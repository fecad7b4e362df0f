package tap

import (
	"context"
	"time"
)

// A Camera takes the pictures of a session's pages. Its methods and those of its reels are
// called under the multiplexer's lock, so they must not block.
type Camera interface {
	// Begin comes before the first reel. It comes again if the session starts over in another browser.
	//
	// The camera calls finish, with no lock held, to end every reel. Unless ctx has
	// ended, that first waits a bounded time for a last picture of each open page.
	Begin(finish func(ctx context.Context))
	// Reel is asked for once for each page that is used.
	Reel(page int) Reel
}

// A Reel takes the pictures of one page.
type Reel interface {
	// Show says what the page looks like from a moment on, as a WebP file that the reel may keep. Moments never go back.
	Show(at time.Time, picture []byte)
	// Miss says why some pictures can't be had.
	Miss(Miss)
	// End is the last call.
	End(at time.Time)
}

// A Miss is a reason for which a reel lacks pictures.
type Miss int

// Only the first two mean that it has none.
const (
	Unsupported Miss = iota // by this Chrome
	Crowded                 // by MaxFilming other pages
	Hidden
	Crashed
	NoLastPicture
)

// MaxFilming is how many of a session's pages are filmed at once.
const MaxFilming = 16
