package pdf

import (
	"bytes"
	"context"
	"image/png"

	"github.com/klippa-app/go-pdfium/requests"
)

// maxSide bounds the picture of one page, in pixels.
const maxSide = 5000

// Draw passes a PNG of each page to take, for as long as that wants more. Each is width pixels wide, unless that makes it too large.
func (d *Document) Draw(ctx context.Context, width int, take func(picture []byte) (more bool)) error {
	return d.open(ctx, func(o opened) error {
		for i, more := 0, true; more && i < o.count; i++ {
			page, err := o.page(i)
			if err != nil {
				return err
			}
			drawn, err := o.RenderPageInPixels(&requests.RenderPageInPixels{Page: page, Width: min(width, maxSide), Height: maxSide})
			if err != nil {
				return err
			}
			var picture bytes.Buffer
			err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&picture, drawn.Result.RenderedImage)
			if drawn.Cleanup(); err != nil {
				return err
			}
			more = take(picture.Bytes())
		}
		return nil
	})
}
