package watches

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/pool"
)

// Users have records like the one in testdata/added-1.txt, so that file is never rewritten.
func TestAStoredIdempotencyKeyStillFindsItsWatch(t *testing.T) {
	n := newNode(t, storetest.Kinds["file"](t)())
	d := Definition{Name: "Kettle", URL: "page"}
	id := n.create(d).ID
	text, err := os.ReadFile("testdata/added-1.txt")
	n.must(err)
	key, value, _ := strings.Cut(strings.Replace(string(text), "WATCH", id, 1), " ")
	storetest.Write(t, n.cfg.Store, func(tx *store.Tx) { tx.Put(key, json.RawMessage(value)) })
	if again, err := n.Create(t.Context(), tenant, pool.Egress{}, d, "order-7"); err != nil || again.ID != id {
		t.Errorf("got the watch %q (%v), want %q", again.ID, err, id)
	}
}
