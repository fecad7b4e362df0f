package watches

import (
	"errors"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/pool"
)

func TestAnEditCannotGrowAWatchPastTheRoomInRedis(t *testing.T) {
	client := storetest.Client(t, testenv.StartRedis(t).Addr)
	n := newNode(t, storetest.Node(t, store.Jobs.InRedis(client, "test", 5000, nil, storetest.Log)))
	watch := n.create(Definition{URL: "page"})
	_, err := n.Edit(t.Context(), tenant, watch.ID, pool.Egress{}, func(d Definition) (Definition, error) {
		d.Include = List{strings.Repeat("p", 5000)}
		return d, nil
	})
	if !errors.Is(err, store.ErrFull) || n.get(watch.ID).Include != nil {
		t.Errorf("got %v", err)
	}
}
