package cdp

import (
	"fmt"
	"slices"
	"time"

	protocdp "github.com/chromedp/cdproto/cdp"
	proto "github.com/chromedp/cdproto/target"
)

// browserContext is one of Chrome's browser contexts. A context serves one
// session and is then disposed of, never reused.
type browserContext struct {
	id       string
	real     bool     // Chrome's own default context, which only a dedicated session gets whole
	share    bool     // it is one session's part of that: see commons
	owner    *Session // nil while it is in stock
	endsWith *Conn    // the connection that made it with disposeOnDetach
	unroute  func()   // tells the owner's Unroute, unless it is nil
	inlet    Inlet    // its proxy, if it was stocked with one
	ownProxy string   // the client's proxyServer and bypass list, if it gave the first

	targets  map[*target]struct{}
	newTab   *target    // a tab whose page Chrome is about to announce
	expected []*newPage // pages asked of Chrome, in order
	spare    *target    // a blank page that the client hasn't been shown

	namesDownloads bool // it has had the download behaviour "allow"
	usualDownloads *usualDownloads

	cookies cookieWatch
	joining bool   // its owner's JoinFunc is running, and no client may learn its id
	leave   func() // what that returned, until it has been called

	reminder  *time.Timer // for its workers' regional settings
	evictions int         // under way; a reminder would take back what they have freed
}

// contextOptions are the parts of Target.createBrowserContext that a client may choose.
type contextOptions struct {
	proxyServer, proxyBypassList string
}

// allThrough sends everything to a proxy. Unless told otherwise, Chrome goes round one for loopback addresses.
func allThrough(proxy string) contextOptions {
	return contextOptions{proxyServer: proxy, proxyBypassList: "<-loopback>"}
}

// createContext makes a context that nobody owns. In a dedicated Chrome, the one
// that will be the session's default is Chrome's own if it can be.
func (m *Mux) createContext(options contextOptions, main bool, then func(*browserContext, error)) {
	add := func(id string, real bool) {
		c := &browserContext{id: id, real: real, targets: map[*target]struct{}{}}
		m.contexts[id] = c
		then(c, nil)
	}
	if main && m.mode == Dedicated && options == (contextOptions{}) && m.realDefault != "" && m.contexts[m.realDefault] == nil {
		add(m.realDefault, true)
		return
	}
	// On the root, disposeOnDetach cleans up a Chrome that outlives our connection to it.
	params := proto.CreateBrowserContextParams{
		DisposeOnDetach: new(true),
		ProxyServer:     options.proxyServer,
		ProxyBypassList: options.proxyBypassList,
	}
	m.call(m.root, proto.CommandCreateBrowserContext, params, func(r reply) {
		created, err := result[proto.CreateBrowserContextResult](r)
		if err != nil {
			then(nil, err)
			return
		}
		add(string(created.BrowserContextID), false)
	})
}

// newContext gives the session one more context, from the stock if it can.
func (s *Session) newContext(options contextOptions, main bool, then func(*browserContext, error)) {
	m := s.mux
	if main && m.commons != nil {
		then(s.newShare(), nil)
		return
	}
	var ownProxy string
	if options.proxyServer != "" {
		ownProxy = options.proxyServer + "\n" + options.proxyBypassList
	}
	if s.config.Route != nil && (!main || len(s.config.Extensions) == 0) {
		proxy, err := s.config.Route(options.proxyServer)
		if err != nil {
			then(nil, err)
			return
		}
		if proxy != options.proxyServer {
			options = allThrough(proxy)
		}
	}
	adopt := func(c *browserContext, err error) {
		s.newContexts--
		unroute := func() {
			if s.config.Unroute != nil {
				s.config.Unroute(options.proxyServer)
			}
		}
		switch {
		case err != nil:
			unroute()
			then(nil, err)
		case s.ended():
			unroute()
			m.dispose(c, nil)
			then(nil, s.Err())
		default:
			c.owner, c.unroute, c.ownProxy = s, unroute, ownProxy
			s.contexts = append(s.contexts, c)
			then(c, nil)
		}
	}
	s.newContexts++
	if s.config.WindowWidth == 0 {
		if c := m.takeFromStock(options, main); c != nil {
			adopt(c, nil)
			return
		}
	}
	m.createContext(options, main, adopt)
}

// dispose closes a context with all that is in it. From now on no command can name it.
func (m *Mux) dispose(c *browserContext, then func(reply)) {
	if s := c.owner; s != nil {
		s.contexts = remove(s.contexts, c)
	}
	for t := range c.targets {
		t.abandonErrands()
	}
	if c.leave != nil {
		c.owner.leaveAndDispose(c, then)
		return
	}
	disposed := func(r reply) {
		// Chrome announces the end of some targets only after this reply.
		for t := range c.targets {
			m.removeTarget(t)
		}
		if !c.share {
			delete(m.contexts, c.id)
		}
		if c.unroute != nil {
			c.unroute()
		}
		if c.inlet != nil {
			c.inlet.Close()
		}
		if then != nil {
			then(r)
		}
	}
	closeAll := func() {
		switch {
		case c.share:
			m.leaveCommons(c, func() { disposed(reply{}) })
		case c.real:
			disposed(reply{})
		default:
			m.leaveWorkers(c)
			params := proto.DisposeBrowserContextParams{BrowserContextID: protocdp.BrowserContextID(c.id)}
			m.call(m.root, proto.CommandDisposeBrowserContext, params, disposed)
		}
	}
	m.whenNamed(c, func() {
		afterLastLooks(c.films(), func() {
			c.owner.whenSettled(func() { m.beRidOfDialogs(c.dialogHolders(), closeAll) })
		})
	})
}

// leaveWorkers ends clients' attachments to a context's shared and service workers. Chrome (156) keeps
// those beyond the context, and dies when one that was tracking storage is used or ended.
func (m *Mux) leaveWorkers(c *browserContext) {
	for t := range c.targets {
		if t.info.Type == "shared_worker" || t.info.Type == "service_worker" {
			for _, ts := range slices.Clone(t.clients) {
				m.detach(ts)
			}
			if t.keeper != nil {
				m.detach(t.keeper)
			}
			if t.deputy != nil {
				m.detach(t.deputy)
			}
		}
	}
}

// scopeContext returns the context that a command names, or the session's
// default, and makes sure that Chrome will act on that one.
func scopeContext(cmd *command) (*browserContext, error) {
	id, err := param[string](cmd, "browserContextId")
	if err != nil {
		return nil, err
	}
	s := cmd.conn.session
	c := s.main
	if id != "" && id != c.id {
		if c = cmd.conn.mux.contexts[id]; !slices.Contains(s.contexts, c) {
			return nil, errNoContext(id)
		}
	}
	if c.real {
		delete(cmd.members, "browserContextId")
	} else {
		cmd.set("browserContextId", c.id)
	}
	return c, nil
}

func createBrowserContext(cmd *command) error {
	params, err := allParams[proto.CreateBrowserContextParams](cmd)
	if err != nil {
		return err
	}
	conn, s := cmd.conn, cmd.conn.session
	if len(s.contexts)+s.newContexts > maxContexts {
		return fmt.Errorf("this session already has %d browser contexts, which is the limit; dispose of some", maxContexts)
	}
	s.newJoinedContext(contextOptions{params.ProxyServer, params.ProxyBypassList}, func(c *browserContext, err error) {
		if err != nil {
			cmd.fail(err)
			return
		}
		if conn.err != nil {
			s.mux.dispose(c, nil) // no client has learnt its id
			return
		}
		if isTrue(params.DisposeOnDetach) {
			c.endsWith = conn
		}
		var applied group
		s.applySetup(c, nil, &applied)
		applied.finally(func() {
			cmd.answer(proto.CreateBrowserContextResult{BrowserContextID: protocdp.BrowserContextID(c.id)})
		})
	})
	return nil
}

func disposeBrowserContext(cmd *command) error {
	id, err := param[string](cmd, "browserContextId")
	if err != nil {
		return err
	}
	s := cmd.conn.session
	c := s.mux.contexts[id]
	if c == s.main || !slices.Contains(s.contexts, c) {
		return errorf(codeServer, "Failed to find context with id %.200s", id)
	}
	s.mux.dispose(c, cmd.relay)
	return nil
}

// getBrowserContexts leaves the default context out of the list, as Chrome does;
// Puppeteer would take it for a second one.
func getBrowserContexts(cmd *command) error {
	s := cmd.conn.session
	var list struct {
		IDs     []string `json:"browserContextIds"`
		Default string   `json:"defaultBrowserContextId"`
	}
	list.Default = s.main.id
	for _, c := range s.contexts {
		if c != s.main && !c.joining {
			list.IDs = append(list.IDs, c.id)
		}
	}
	cmd.answer(list)
	return nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// remove returns list without item.
func remove[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
