package jobs

import (
	"fmt"
	"testing"

	"github.com/browserpool/browserpool/capture/internal/search"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

func TestAFewPagesAreFoundAmongThousands(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n, urls := newNode(t, fleet(), 0, succeed), make([]string, 3000)
		for i := range urls {
			urls[i] = fmt.Sprintf("https://example.com/item-%d/", i)
		}
		ref := n.submit("a", urls...)
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) {
			for _, i := range []int{7, 1500, 2999} {
				tx.Put(ref.pageKey(i), Page{Index: i, URL: urls[i], State: Failed, Error: fault.Unreachable.Errorf("no such host")})
			}
		})
		job, _ := n.Get(t.Context(), ref)
		for _, q := range []search.Query{{State: Failed}, {Words: search.Split("Host item")}} {
			pages, matching, err := n.FindPages(t.Context(), job, q, 2, 100)
			if matching != 3 || len(pages) != 1 || pages[0].Index != 2999 {
				t.Errorf("%+v has %d pages, and from the third %+v (%v)", q, matching, pages, err)
			}
		}
		if _, s, err := n.List(t.Context(), "a", search.Query{Words: search.Split("absent"), Limit: 1, Count: true}); err != nil || s.Counts.Read < len(urls) {
			t.Errorf("a count through every page is %+v (%v)", s.Counts, err)
		}
		for tenant, want := range map[string]int{"a": 1, "b": 0} {
			if found, _, err := n.List(t.Context(), tenant, search.Query{Words: search.Split("ITEM-2999/"), Limit: 1}); len(found) != want {
				t.Errorf("tenant %s finds %d jobs by the last page (%v)", tenant, len(found), err)
			}
		}
	})
}
