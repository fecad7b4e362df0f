package render

import (
	"bytes"
	"context"
	_ "embed"
	"net/url"
	"strings"

	readability "codeberg.org/readeck/go-readability/v2"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/browserpool/browserpool/internal/fault"
)

// maxConverted limits the markup that is parsed here, for Markdown or an article.
const maxConverted = 8_000_000

const (
	mediaHTML     = "text/html; charset=utf-8"
	mediaText     = "text/plain; charset=utf-8"
	mediaMarkdown = "text/markdown; charset=utf-8"
)

//go:embed scripts/markup.mjs
var markupScript string

// Content asks for a page's HTML, text or Markdown.
type Content struct {
	Load
	Format  string `json:"format,omitzero" enum:"html,text,markdown" default:"html" doc:"Text and Markdown have only what is visible."`
	Article bool   `json:"article,omitzero" doc:"Only the main article, without menus, banners and footers."`
}

type markup struct {
	HTML   string `json:"html"`
	Length int    `json:"length"`
	Base   string `json:"base"`
}

func (t *Tab) markup(ctx context.Context, visibleOnly bool, most int) (m markup, err error) {
	if err := t.Run(ctx, markupScript, &m, visibleOnly, most); err != nil {
		return m, err
	}
	return m, checkLength(m.Length, most)
}

func (c *Content) capture(ctx context.Context, tab *Tab, out *output) error {
	switch {
	case c.Article || c.Format == "markdown":
		page, err := tab.markup(ctx, true, maxConverted)
		if err != nil {
			return err
		}
		media, body, err := c.convert(ctx, page)
		if err != nil {
			return fault.TooLarge.Errorf("the page cannot be converted (%.200v); ask for its html or text", err)
		}
		return out.write(ctx, media, body)
	case c.Format == "text":
		text, err := tab.Text(ctx, nil, nil)
		if err != nil {
			return err
		}
		return out.write(ctx, mediaText, []byte(text))
	default:
		page, err := tab.markup(ctx, false, maxCharacters)
		if err != nil {
			return err
		}
		return out.write(ctx, mediaHTML, []byte(page.HTML))
	}
}

func (c *Content) convert(ctx context.Context, page markup) (media string, body []byte, err error) {
	root, err := html.Parse(strings.NewReader(page.HTML))
	if err == nil && c.Article {
		root, err = article(root, page.Base)
	}
	if err != nil {
		return "", nil, err
	}
	var buffer bytes.Buffer
	switch c.Format {
	case "markdown":
		if err := fitForMarkdown(root); err != nil {
			return "", nil, err
		}
		body, err = converter.NewConverter(converter.WithPlugins(
			base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), strikethrough.NewStrikethroughPlugin(),
			table.NewTablePlugin(table.WithHeaderPromotion(true), table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
		)).ConvertNode(root, converter.WithContext(ctx))
		return mediaMarkdown, body, err
	case "text":
		err = readability.Article{Node: root}.RenderText(&buffer)
		return mediaText, buffer.Bytes(), err
	default:
		err = html.Render(&buffer, root)
		return mediaHTML, buffer.Bytes(), err
	}
}

// article returns a page's main article under its title, or the page if it has none.
func article(page *html.Node, address string) (*html.Node, error) {
	base, err := url.Parse(address)
	if err != nil {
		base = new(url.URL) // the links are absolute already
	}
	found, err := readability.FromDocument(page, base)
	if err != nil || found.Node == nil {
		return page, err
	}
	if title := found.Title(); title != "" {
		heading := &html.Node{Type: html.ElementNode, Data: "h1", DataAtom: atom.H1}
		heading.AppendChild(&html.Node{Type: html.TextNode, Data: title})
		found.Node.InsertBefore(heading, found.Node.FirstChild)
	}
	return found.Node, nil
}
