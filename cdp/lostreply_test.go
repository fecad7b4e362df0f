package cdp

import (
	"bytes"
	"log/slog"
	"testing"
	"testing/synctest"
)

// forgetfulChrome never answers the first request for its cookies.
type forgetfulChrome struct {
	*fakeChrome
	forgot bool
}

func (c *forgetfulChrome) Write(messages [][]byte) error {
	if !c.forgot && bytes.Contains(messages[0], []byte("Storage.getCookies")) {
		c.forgot, messages = true, messages[1:]
	}
	return c.fakeChrome.Write(messages)
}

func TestCookiesAreReadThoughChromeDropsARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chrome := &forgetfulChrome{fakeChrome: newFakeChrome()}
		m := NewMux(chrome, Profile, slog.New(slog.DiscardHandler))
		go func() { _ = m.Run(t.Context()) }()
		if _, err := m.Cookies(t.Context()); err != nil || !chrome.forgot {
			t.Errorf("got %v; a request was dropped: %v", err, chrome.forgot)
		}
	})
}
