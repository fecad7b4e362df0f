package cdp

import proto "github.com/chromedp/cdproto/target"

// isBackstage reports whether params ask for what chromedriver runs its BiDi mapper in: a blank page that nobody sees.
func isBackstage(params proto.CreateTargetParams) bool {
	return isTrue(params.Hidden) && params.URL == blankURL
}

// backstage reports whether t is such a page and is still blank, or is a porter's. A record leaves it out.
func (t *target) backstage() bool {
	return t.unseen() || t.hiddenBy != nil && (t.info.URL == blankURL || t.info.URL == "")
}

// sees keeps another's backstage page from an onlooker, to whom the headless shell would show it as any other.
// It keeps extensions from a joiner.
func (c *Conn) sees(t *target) bool {
	return (t.hiddenBy == nil || !c.watching && !t.unseen() || t.hiddenBy == c.principal()) && !t.isBarredTo(c)
}
