package harness

// NewPageIn is NewPage in a browser context.
func (c *Conn) NewPageIn(context, url string) *Page {
	c.t.Helper()
	page := &Page{conn: c}
	c.Must("", "Target.createTarget", Params{"url": "about:blank", "browserContextId": context}, page)
	c.Must("", "Target.attachToTarget", Params{"targetId": page.TargetID, "flatten": true}, page)
	if err := page.Navigate(url); err != nil {
		c.t.Fatal(err)
	}
	return page
}
