package cdp

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json"
)

// heapChrome is a fake Chrome whose pages have a heap of some size. It counts the searches of them.
type heapChrome struct {
	*fakeChrome
	heap     object
	searches atomic.Int64
}

func (h *heapChrome) Write(messages [][]byte) error {
	for _, message := range messages {
		var c fakeCommand
		if err := json.Unmarshal(message, &c); err != nil {
			return err
		}
		if c.Method == "Runtime.queryObjects" {
			h.searches.Add(1)
		}
		if c.Method == "Runtime.getHeapUsage" {
			h.send(c.Session, object{"id": c.ID, "result": h.heap})
		} else if err := h.fakeChrome.Write([][]byte{message}); err != nil {
			return err
		}
	}
	return nil
}

func TestBlobsAreNotCountedWhereThatWouldBeNoticed(t *testing.T) {
	for name, test := range map[string]struct {
		method   string
		heap     object
		searches int64
	}{
		"plain":        {"Runtime.enable", object{"usedSize": maxSearchedHeap}, 1},
		"many objects": {"Runtime.enable", object{"usedSize": maxSearchedHeap + 1}, 0},
		"many nodes":   {"Runtime.enable", object{"embedderHeapUsedSize": maxSearchedHeap + 1}, 0},
		"debugged":     {"Debugger.enable", object{}, 0},
		"profiled":     {"Profiler.enable", object{}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				chrome := &heapChrome{fakeChrome: newFakeChrome(), heap: test.heap}
				m := startOn(t, chrome)
				c := connect(t, m, newTokens(1))
				_, page := c.openPage("http://a.test")
				c.call(page, test.method, nil)
				c.session.Renderers(t.Context(), func(int) bool { return true }, func(func() error) int { return 1 })
				c.session.StoredBytes(t.Context())
				if got := chrome.searches.Load(); got != test.searches {
					t.Errorf("the heap was searched %d times, want %d", got, test.searches)
				}
			})
		})
	}
}
