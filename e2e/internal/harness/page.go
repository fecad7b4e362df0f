package harness

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Page is a page that a Conn has opened and attached to.
type Page struct {
	conn      *Conn
	TargetID  string
	SessionID string
}

// NewPage opens a page and waits for it to load url. It is TryNewPage for a page that must open.
func (c *Conn) NewPage(url string) *Page {
	c.t.Helper()
	page, err := c.TryNewPage(url)
	if err != nil {
		c.t.Fatal(err)
	}
	return page
}

// TryNewPage opens a page and waits for it to load url.
func (c *Conn) TryNewPage(url string) (*Page, error) {
	page, err := c.createPage("about:blank")
	if err != nil {
		return nil, err
	}
	return page, page.Navigate(url)
}

// OpenPage is NewPage for a page that is created at url, with no navigation of ours.
func (c *Conn) OpenPage(url string) *Page {
	c.t.Helper()
	page, err := c.createPage(url)
	if err == nil {
		err = page.AwaitLoad(url)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return page
}

func (c *Conn) createPage(url string) (*Page, error) {
	page := &Page{conn: c}
	if err := c.Call("", "Target.createTarget", Params{"url": url}, page); err != nil {
		return nil, err
	}
	return page, c.Call("", "Target.attachToTarget", Params{"targetId": page.TargetID, "flatten": true}, page)
}

type pageInfo struct{ Type, URL, TargetID string }

func (c *Conn) pageInfos() []pageInfo {
	c.t.Helper()
	var result struct{ TargetInfos []pageInfo }
	c.Must("", "Target.getTargets", nil, &result)
	return slices.DeleteFunc(result.TargetInfos, func(target pageInfo) bool { return target.Type != "page" })
}

// PageURLs lists the pages that the connection can see.
func (c *Conn) PageURLs() (urls []string) {
	c.t.Helper()
	for _, page := range c.pageInfos() {
		urls = append(urls, page.URL)
	}
	return urls
}

// Pages attaches to each of the pages that PageURLs lists.
func (c *Conn) Pages() (pages []*Page) {
	c.t.Helper()
	for _, info := range c.pageInfos() {
		page := &Page{conn: c, TargetID: info.TargetID}
		c.Must("", "Target.attachToTarget", Params{"targetId": page.TargetID, "flatten": true}, page)
		pages = append(pages, page)
	}
	return pages
}

// Navigate loads url, which must not redirect, and waits for its load event.
func (p *Page) Navigate(url string) error {
	var result struct{ ErrorText string }
	if err := p.conn.Call(p.SessionID, "Page.navigate", Params{"url": url}, &result); err != nil {
		return err
	}
	if result.ErrorText != "" {
		return fmt.Errorf("navigate to %s: %s", url, result.ErrorText)
	}
	return p.AwaitLoad(url)
}

// AwaitLoad waits until the page has loaded url, or its connection has closed.
func (p *Page) AwaitLoad(url string) (err error) {
	_ = poll(func() error {
		var state string
		state, err = p.TryEval(fmt.Sprintf("location.href === new URL(%q).href && document.readyState", url))
		if err == nil && state != "complete" {
			err = fmt.Errorf("%s has not loaded", url)
		}
		select {
		case <-p.conn.closed:
			return nil
		default:
			return err
		}
	})
	return err
}

// Eval is TryEval for an expression that must succeed.
func (p *Page) Eval(expression string) string {
	p.conn.t.Helper()
	value, err := p.TryEval(expression)
	if err != nil {
		p.conn.t.Fatal(err)
	}
	return value
}

// TryEval runs JavaScript as if on a click, and awaits it. It returns a string as it is, and any other value as JSON.
func (p *Page) TryEval(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	params := Params{"expression": expression, "returnByValue": true, "awaitPromise": true, "userGesture": true}
	if err := p.conn.Call(p.SessionID, "Runtime.evaluate", params, &reply); err != nil {
		return "", err
	}
	if reply.ExceptionDetails != nil {
		return "", fmt.Errorf("evaluate %s: %s", expression, reply.ExceptionDetails)
	}
	text := string(reply.Result.Value)
	_ = json.Unmarshal(reply.Result.Value, &text) // Leaves text alone unless the value is a string.
	return text, nil
}

// ExpectTitle fails the test unless the page answers, with this title.
func (p *Page) ExpectTitle(want string) {
	p.conn.t.Helper()
	if got := p.Eval("document.title"); got != want {
		p.conn.t.Fatalf("title = %q, want %q", got, want)
	}
}

// Close closes the page.
func (p *Page) Close() {
	p.conn.t.Helper()
	p.conn.Must("", "Target.closeTarget", Params{"targetId": p.TargetID}, nil)
}
