package render

import (
	"io"
	"testing"

	cdpio "github.com/chromedp/cdproto/io"

	"github.com/browserpool/browserpool/internal/fault"
)

func TestPDFMayReachItsLimitButNotPassIt(t *testing.T) {
	chunk := make([]byte, 1<<20)
	for mebibytes, refused := range map[int]bool{512: false, 513: true} {
		left := mebibytes
		err := copyPDF(func() (cdpio.ReadResult, error) {
			left--
			return cdpio.ReadResult{Data: chunk, EOF: left == 0}, nil
		}, func(int) (io.Writer, error) { return io.Discard, nil })
		if fault.TooLarge.Is(err) != refused || !refused && (err != nil || left != 0) {
			t.Errorf("a PDF of %d MiB gave %v, with %d MiB unread", mebibytes, err, left)
		}
	}
}
