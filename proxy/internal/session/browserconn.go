package session

import "github.com/browserpool/browserpool/cdp"

// Browser returns the connection as a command's handler knows it, or nil if the browser is on another node.
func (c *Conn) Browser() *cdp.Conn {
	if local, ok := c.Channel.(*localConn); ok {
		return local.browser
	}
	return nil
}
