package render

import (
	"bytes"
	"context"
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

	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
)

// maxConverted limits the markup that is parsed here, for Markdown or an article.
const maxConverted = 8_000_000

const (
	mediaHTML     = "text/html; charset=utf-8"
	mediaText     = "text/plain; charset=utf-8"
	mediaMarkdown = "text/markdown; charset=utf-8"
)

// Reading is the part of a request that says how a page's text is read.
type Reading struct {
	Frames reader.Frames `json:"frames,omitzero" enum:"all,same-site,none" default:"all" doc:"Which of the page's frames are read."`
}

// Content asks for a page's HTML, text or Markdown.
type Content struct {
	Load
	Reading
	Format  string `json:"format,omitzero" enum:"html,text,markdown" default:"html" doc:"Text and Markdown have only what is visible."`
	Article bool   `json:"article,omitzero" doc:"Only the main article, without menus, banners and footers."`
}

func (c *Content) capture(ctx context.Context, tab *Tab, out *output) error {
	var media string
	var body []byte
	err := tab.withReader(ctx, c.Frames, func(r *reader.Reader) (err error) {
		media, body, err = c.read(ctx, r)
		return err
	})
	if err != nil {
		return err
	}
	return out.write(ctx, media, body)
}

func (c *Content) read(ctx context.Context, r *reader.Reader) (media string, body []byte, err error) {
	switch file, err := r.File(ctx); {
	case err != nil:
		return "", nil, err
	case file == nil:
	case c.Format == "text":
		return mediaText, []byte(file.Text), nil
	case c.Format == "markdown":
		return mediaMarkdown, []byte(file.Text), nil
	case file.MediaType != pdf.MediaType:
		return file.MediaType + "; charset=utf-8", []byte(file.Text), nil
	}
	switch {
	case c.Article || c.Format == "markdown":
		page, err := r.Markup(ctx, maxConverted)
		if err != nil {
			return "", nil, err
		}
		if media, body, err = c.convert(ctx, page); err != nil {
			return "", nil, fault.TooLarge.Errorf("the page cannot be converted (%.200v); ask for its html or text", err)
		}
		return media, body, nil
	case c.Format == "text":
		page, err := r.Text(ctx, reader.Wish{})
		return mediaText, []byte(page.Text), err
	default:
		page, err := r.HTML(ctx)
		return mediaHTML, []byte(page), err
	}
}

func (c *Content) convert(ctx context.Context, page reader.Markup) (media string, body []byte, err error) {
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
			table.NewTablePlugin(table.WithHeaderPromotion(true), table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
				table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
		)).ConvertNode(root, converter.WithContext(ctx))
		return mediaMarkdown, bytes.ReplaceAll(body, []byte("  <br />"), []byte("<br>")), err
	case "text":
		err = readability.Article{Node: root}.RenderText(&buffer)
		return mediaText, buffer.Bytes(), err
	default:
		err = html.Render(&buffer, root)
		return mediaHTML, []byte(reader.DeclareUTF8(buffer.String())), err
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
