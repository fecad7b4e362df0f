package cdp

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAContextIsHiddenUntilItHasJoinedAndStaysUntilItHasLeft(t *testing.T) {
	for name, end := range map[string]func(*Session){
		"its connection": func(s *Session) {
			s.locked(func() {
				for conn := range s.conns {
					conn.end(ErrClosed)
				}
			})
		},
		"its session": func(s *Session) { go s.Close(context.Background()) },
	} {
		t.Run("it ends with "+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, chrome := startFake(t)
				c, proceed := connect(t, m, newTokens(1)), make(chan struct{})
				var id string
				c.session.JoinContexts(func(_ context.Context, cookies ContextCookies) (func(), error) {
					id = cookies.in.id
					<-proceed
					return func() { <-proceed }, nil
				})
				c.send("", "Target.createBrowserContext", object{"disposeOnDetach": true})
				for _, want := range []bool{false, true} {
					synctest.Wait()
					if list, _ := c.call("", "Target.getBrowserContexts", nil); strings.Contains(list.raw, id) != want {
						t.Errorf("listed is not %t: %s", want, list.raw)
					}
					if !want {
						proceed <- struct{}{}
					}
				}
				exists := func() bool {
					synctest.Wait()
					chrome.mu.Lock()
					defer chrome.mu.Unlock()
					return chrome.contexts[id]
				}
				if end(c.session); !exists() {
					t.Error("it was disposed of before it had left")
				}
				if close(proceed); exists() {
					t.Error("it was not disposed of")
				}
			})
		})
	}
}

func TestAContextThatJoinsAfterItsSessionClosedStillLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		c, proceed, left := connect(t, m, newTokens(1)), make(chan struct{}), false
		c.session.JoinContexts(func(context.Context, ContextCookies) (func(), error) {
			<-proceed
			return func() { left = true }, nil
		})
		c.send("", "Target.createBrowserContext", nil)
		synctest.Wait()
		if err := c.session.Close(t.Context()); err != nil {
			t.Error(err)
		}
		close(proceed)
		synctest.Wait()
		if contexts, _, _ := chrome.count(); contexts != 0 || !left {
			t.Errorf("%d contexts remain, and left is %t", contexts, left)
		}
	})
}
