package reader

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/charmap"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/internal/fault"
)

// A File is a document that is no page: a PDF, JSON, XML or plain text.
type File struct {
	MediaType string
	// Text is in UTF-8, and says so if it says anything of its encoding.
	Text string
}

// File returns nil if the page is a page.
func (r *Reader) File(ctx context.Context) (*File, error) {
	v := r.top
	delivery := v.Delivery()
	if delivery.MediaType == "text/html" {
		return nil, nil
	}
	if err := v.Run(ctx, documentScript, &v.about); err != nil || !v.about.File && delivery.MediaType != pdf.MediaType {
		return nil, err
	}
	text, err := v.fileText(ctx)
	return &File{cmp.Or(delivery.MediaType, v.about.Type), text}, err
}

// Mend corrects plain text that Chrome has decoded wrongly, for selectors and pictures to find.
func (r *Reader) Mend(ctx context.Context) error {
	v := r.top
	if delivery := v.Delivery(); delivery.URL == "" || delivery.MediaType == pdf.MediaType || delivery.Charset != "" || delivery.Pending {
		return nil
	}
	file, err := r.File(ctx)
	if err != nil || file == nil || !v.about.plain() {
		return err
	}
	return v.Run(ctx, `(text) => document.querySelector("body > pre")?.replaceChildren(text.replaceAll("\r\n", "\n"))`, nil, file.Text)
}

var (
	xmlEncoding = regexp.MustCompile(`^(\s*<\?xml[^>]*\sencoding\s*=\s*["'])([\w.:-]+)`)
	// readByType matches the kinds of text that have an encoding of their own.
	readByType = regexp.MustCompile(`(xml|json|script)$`)
)

// plain reports whether the document is text whose encoding, unless its site names one, has to be guessed.
func (a about) plain() bool {
	return a.File && strings.HasPrefix(a.Type, "text/") && !readByType.MatchString(a.Type)
}

// fileText needs about to have been filled in, unless the file is a PDF.
func (v *view) fileText(ctx context.Context) (string, error) {
	delivery := v.Delivery()
	if delivery.MediaType == pdf.MediaType || v.about.Type == pdf.MediaType {
		return v.reader.PDFText(ctx, delivery)
	}
	text, err := v.Body(ctx)
	switch {
	case err == nil && delivery.Charset == "" && v.about.plain():
		text = decodeAgain(text, v.about.Charset)
	case err == nil:
	case !fault.PageError.Is(err) || engine.Navigated(err):
		return "", err
	default: // Chrome has kept no copy, and what it shows is the next best
		var shown *string
		if err := v.Run(ctx, `() => document.querySelector("body > pre")?.textContent ?? null`, &shown); err != nil {
			return "", err
		}
		if shown == nil {
			return "", fault.TooLarge.Errorf("the document is over %d MiB, or did not come whole; fetch it with an HTTP client", engine.MaxBodyBytes>>20)
		}
		text = *shown
	}
	return xmlEncoding.ReplaceAllString(text, "${1}UTF-8"), nil
}

// decodeAgain mends text that declared no charset, which [engine.Frame.Body] has read as windows-1252.
// Chrome's own guess is good, but is never UTF-8, and it takes a feed for plain text.
func decodeAgain(text, guess string) string {
	if strings.HasPrefix(guess, "UTF-") { // it had a byte order mark, which Body has heeded
		return text
	}
	var sent []byte
	for _, r := range text {
		b, _ := charmap.Windows1252.EncodeRune(r)
		if r < 0x100 { // with the five controls that the web's windows-1252 has
			b = byte(r)
		}
		sent = append(sent, b)
	}
	if utf8.Valid(sent) {
		return string(sent)
	}
	if declared := xmlEncoding.FindSubmatch(sent); declared != nil {
		guess = string(declared[2])
	}
	if encoding, _ := charset.Lookup(guess); encoding != nil {
		if decoded, err := encoding.NewDecoder().Bytes(sent); err == nil {
			return string(decoded)
		}
	}
	return text
}
