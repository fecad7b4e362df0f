package main

import "github.com/browserpool/browserpool/cmd/internal/render"

type renderCommand struct {
	renderFlags
	anyNodeFlags
}

// renderFlags has the fields of [render.Request].
type renderFlags struct {
	Page string `arg:"" name:"url" help:"The page: a URL, an HTML file with the files that it refers to, or - for HTML on standard input."`

	Output   string   `short:"o" placeholder:"FILE" help:"Where to write. Default: standard output."`
	Format   string   `short:"f" placeholder:"NAME" help:"html, text, markdown, png, jpeg, webp, pdf or json. Default: by the file's extension, or html."`
	Article  bool     `help:"Only the main article, as html, text or markdown."`
	FullPage bool     `help:"The whole page, in one image or on one sheet."`
	Selector []string `sep:"none" placeholder:"CSS" help:"The element for an image, or those for json. Repeatable."`
	Device   string   `placeholder:"NAME" help:"A phone or tablet, such as 'iPhone 15'."`
	Viewport string   `placeholder:"WxH" help:"Size of the window, such as 1280x720."`
	WaitFor  string   `placeholder:"CSS" help:"Wait for this element, not for the network to go quiet."`
	Body     string   `placeholder:"FILE" help:"JSON file with further fields of the request."`
	Root     string   `placeholder:"DIR" help:"The folder from which a local page's files may be sent. Default: the page's own."`
}

func (c *renderCommand) Run() error {
	send, err := render.Request(c.renderFlags).Prepare()
	if err != nil {
		return err
	}
	return c.withNode(send)
}
