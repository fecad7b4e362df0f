package jobs

import (
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

func (n node) lose(prefix string) {
	n.t.Helper()
	storetest.Write(n.t, n.cfg.Store, func(tx *store.Tx) {
		keys := tx.Keys(store.Range{Prefix: prefix})
		if len(keys) == 0 {
			n.t.Errorf("no key begins with %s", prefix)
		}
		for _, key := range keys {
			tx.Delete(key)
		}
	})
}

func TestAJobIsDeletedWhicheverPartIsLost(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 0, succeed)
		for _, part := range []string{"page/", "request/", "ready/", "idempotency/"} {
			job, err := n.Submit(t.Context(), order("a", "1", "2"), "key", "body")
			if err != nil {
				t.Fatal(err)
			}
			n.lose(part)
			if err := n.Delete(t.Context(), job.Ref); err != nil {
				t.Fatalf("without %s: %v", part, err)
			}
			storetest.WaitCount(t, n.cfg.Store, "", 0)
		}
	})
}

func TestALostPageKeepsItsPlaceAndSaysSo(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 2, succeed)
		n.start()
		ref := n.submit("a", "0", "1", "2")
		n.expect(ref, "done: done/1 done/1 done/1")
		n.lose(ref.pageKey(1))
		job, _ := n.Get(t.Context(), ref)
		if pages, err := n.Pages(t.Context(), job, 1, 1); err != nil || len(pages) != 1 || pages[0].Index != 1 || pages[0].Result != nil {
			t.Fatalf("page 1 is %+v (%v)", pages, err)
		}
		n.expect(ref, "done: done/1 failed/0/internal done/1")
	})
}

func TestWhatALostJobLeavesExpires(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 2, succeed)
		n.start()
		ref := n.submit("a", "0", "1")
		n.expect(ref, "done: done/1 done/1")
		if err := n.Delete(t.Context(), Ref{Tenant: "b", ID: ref.ID}); !fault.NotFound.Is(err) {
			t.Errorf("another tenant got %v", err)
		}
		n.expect(ref, "done: done/1 done/1")
		n.lose(ref.key())
		n.lose(expiries.Prefix())
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) { n.Expire(tx, ref) })
		storetest.WaitCount(t, n.cfg.Store, "", 0)
	})
}
