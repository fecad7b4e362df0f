package cdp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/storage"

	"github.com/browserpool/browserpool/internal/wait"
)

// A Cookie is as Chrome reports it, and its JSON is the protocol's.
type Cookie struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Domain begins with a dot if the cookie is for subdomains too.
	Domain string `json:"domain"`
	Path   string `json:"path"`
	// Expires is in seconds since 1970. Zero means when the browser closes.
	Expires      float64         `json:"expires,omitzero"`
	HTTPOnly     bool            `json:"httpOnly,omitzero"`
	Secure       bool            `json:"secure,omitzero"`
	SameSite     string          `json:"sameSite,omitzero"`
	Priority     string          `json:"priority,omitzero"`
	SourceScheme string          `json:"sourceScheme,omitzero"`
	SourcePort   int             `json:"sourcePort,omitzero"`
	Partition    CookiePartition `json:"partitionKey,omitzero"`
}

// A CookiePartition is the site under which a partitioned cookie is kept. Other cookies have the zero value.
type CookiePartition struct {
	TopLevelSite      string `json:"topLevelSite"`
	CrossSiteAncestor bool   `json:"hasCrossSiteAncestor"`
}

// Cookies returns those of the session's default context, apart from any that belong to an opaque
// origin. It works until the session is closed, even after its client has closed the browser.
func (s *Session) Cookies(ctx context.Context) ([]Cookie, error) {
	return s.mux.readCookies(ctx, s.main)
}

// SetCookies writes to the session's default context. A cookie that has expired deletes
// its namesake. One that Chrome will not take is left out, and the rest are written.
// So is one that a client has written since the last [Session.TakeCookieWrites].
func (s *Session) SetCookies(ctx context.Context, cookies []Cookie) error {
	return s.mux.writeCookies(ctx, s.main, cookies)
}

// Cookies is [Session.Cookies] for Chrome's own default context.
func (m *Mux) Cookies(ctx context.Context) ([]Cookie, error) { return m.readCookies(ctx, nil) }

// SetCookies is [Session.SetCookies] for Chrome's own default context.
func (m *Mux) SetCookies(ctx context.Context, cookies []Cookie) error {
	return m.writeCookies(ctx, nil, cookies)
}

// CookieKeeper returns the id of the process that holds Chrome's cookies, or zero if Chrome names none.
// When it changes, the process has crashed, and the cookies that were only in its memory are gone.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) CookieKeeper(ctx context.Context) (int, error) { return s.mux.CookieKeeper(ctx) }

// CookieKeeper is [Session.CookieKeeper].
//
// Deprecated: only browserpool's own packages have a use for it.
func (m *Mux) CookieKeeper(ctx context.Context) (int, error) {
	list, err := roundTrip[struct {
		Processes []struct {
			Type string `json:"type"`
			ID   int    `json:"id"`
		} `json:"processInfo"`
	}](ctx, m, "SystemInfo.getProcessInfo", nil)
	if _, refused := errors.AsType[*protocolError](err); refused {
		return 0, nil // as by an upstream that keeps its processes to itself
	}
	for _, process := range list.Processes {
		if process.Type == "network.mojom.NetworkService" {
			return process.ID, nil
		}
	}
	return 0, err
}

// askForCookies asks again, less and less often, until any request is answered: Chrome (156)
// never answers one that it has passed to a network process that was crashing.
func (m *Mux) askForCookies(ctx context.Context, in *browserContext) (reply, error) {
	type outcome struct {
		reply
		err error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first := make(chan outcome, 1)
	for asked := 0; ; asked++ {
		asking.Go(func() {
			answer, err := m.callOnCookies(ctx, in, storage.CommandGetCookies, nil)
			select {
			case first <- outcome{answer, err}:
			default:
			}
		})
		select {
		case got := <-first:
			return got.reply, got.err
		case <-time.After(wait.Backoff(asked, 500*time.Millisecond, time.Hour)):
		}
	}
}

// A reportedPartition is an object, or from Chrome 126 and earlier only the site.
type reportedPartition CookiePartition

func (p *reportedPartition) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &p.TopLevelSite)
	}
	return json.Unmarshal(data, (*CookiePartition)(p))
}

func (m *Mux) readCookies(ctx context.Context, in *browserContext) ([]Cookie, error) {
	answer, err := m.askForCookies(ctx, in)
	if err != nil {
		return nil, err
	}
	read, err := result[struct {
		Cookies []struct {
			Cookie
			Key    reportedPartition `json:"partitionKey"`
			Opaque bool              `json:"partitionKeyOpaque"`
		} `json:"cookies"`
	}](answer)
	if err != nil {
		return nil, errors.New("read cookies: Chrome's answer is not a list of cookies") // the cause may quote one
	}
	cookies := make([]Cookie, 0, len(read.Cookies))
	for _, c := range read.Cookies {
		if c.Expires, c.Partition = max(c.Expires, 0), CookiePartition(c.Key); !c.Opaque {
			cookies = append(cookies, c.Cookie)
		}
	}
	return cookies, nil
}

// writeCookies halves a list until it has found what is wrong, since Chrome refuses all for the sake of one.
func (m *Mux) writeCookies(ctx context.Context, in *browserContext, cookies []Cookie) error {
	if len(cookies) == 0 {
		return nil
	}
	cookies = slices.Clone(cookies)
	for i, c := range cookies {
		if c.Secure {
			cookies[i].SourceScheme = "" // http://localhost may set one, but Chrome refuses to be told that it did
		}
	}
	_, err := m.callOnCookies(ctx, in, storage.CommandSetCookies, cookies)
	if refusal, ok := errors.AsType[*protocolError](err); !ok || refusal.Code != codeInvalidParams {
		return err
	}
	if len(cookies) == 1 {
		return nil
	}
	for half := range slices.Chunk(cookies, (len(cookies)+1)/2) {
		if err := m.writeCookies(ctx, in, half); err != nil {
			return err
		}
	}
	return nil
}

// callOnCookies goes by the root: a connection of its own would disturb the session's pages.
// A nil context is Chrome's own. Any other has an owner, which never changes.
func (m *Mux) callOnCookies(ctx context.Context, in *browserContext, method string, cookies []Cookie) (reply, error) {
	params := struct {
		Cookies []Cookie `json:"cookies,omitzero"`
		Context string   `json:"browserContextId,omitzero"`
	}{Cookies: cookies}
	var s *Session
	if in != nil {
		s = in.owner
	}
	answers := make(chan reply, 1)
	err := m.awaitFor(ctx, s, func(finish func(error)) {
		if s != nil && s.disposing {
			finish(ErrClosed)
			return
		}
		if s != nil && cookies != nil {
			if params.Cookies = in.withoutWritten(cookies); len(params.Cookies) == 0 {
				answers <- reply{}
				finish(nil)
				return
			}
		}
		if s != nil && !in.real {
			params.Context = in.id
		}
		m.call(m.root, method, params, func(r reply) {
			if answers <- r; r.Error != nil {
				finish(r.Error)
			} else {
				finish(nil)
			}
		})
	})
	if err != nil {
		return reply{}, fmt.Errorf("%s: %w", method, err)
	}
	return <-answers, nil
}
