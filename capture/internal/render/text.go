package render

import (
	"context"
	_ "embed"

	"github.com/browserpool/browserpool/internal/fault"
)

const maxCharacters = 32_000_000

//go:embed scripts/text.mjs
var textScript string

// Text returns the visible text of the elements that match include, or of the whole page, less
// those that match ignore. It is an error if include is not empty and nothing matches it.
func (t *Tab) Text(ctx context.Context, include, ignore []string) (string, error) {
	var found struct {
		Text    string `json:"text"`
		Length  int    `json:"length"`
		Matches int    `json:"matches"`
	}
	t.writing = false
	switch err := t.read(ctx, func() error { return t.Run(ctx, textScript, &found, include, ignore, maxCharacters) }); {
	case err != nil:
		return "", err
	case found.Matches == 0 && len(include) > 0:
		return "", fault.NoElement.Errorf("nothing on the page matches %.200q; check the selectors", include)
	default:
		return found.Text, checkLength(found.Length, maxCharacters)
	}
}

func checkLength(length, most int) error {
	if length > most {
		return fault.TooLarge.Errorf("the result would have %d characters, and the limit is %d; take parts of the page with /scrape", length, most)
	}
	return nil
}
