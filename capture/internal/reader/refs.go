package reader

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strconv"

	"github.com/chromedp/cdproto/cdp"

	"github.com/browserpool/browserpool/capture/internal/engine"
)

// maxRefs is how many refs a session remembers. Past it, the half that snapshots showed longest ago goes.
const maxRefs = 100_000

// Refs are the names that one browser's snapshots have given to elements. The zero value is ready, for one goroutine.
//
// They count up from a random number of nine digits, so that one from another browser names nothing in this one.
type Refs struct {
	last   int // the latest number given
	clock  int // counts the times that any was shown
	byName map[string]*ref
	byNode map[nodeKey]*ref
}

type ref struct {
	name  string
	in    *document
	node  cdp.BackendNodeID
	shown int
}

// A nodeKey has the document's mark, since each of Chrome's processes numbers its nodes from one.
type nodeKey struct {
	mark string
	node cdp.BackendNodeID
}

// A document is one that a snapshot has read, with the way to it.
type document struct {
	tab    cdp.FrameID
	mark   string
	parent *document         // nil in the main frame
	holder cdp.BackendNodeID // in parent
}

// markOf returns a name that a frame's document keeps for life, and that the page cannot see.
func markOf(ctx context.Context, frame engine.Frame) (mark string, err error) {
	err = frame.Run(ctx, `(fresh) => globalThis.mark ??= fresh`, &mark, rand.Text())
	return mark, err
}

func (all *Refs) name(in *document, node cdp.BackendNodeID) string {
	if all.byName == nil {
		all.last, all.byName, all.byNode = 100_000_000+mathrand.IntN(800_000_000), map[string]*ref{}, map[nodeKey]*ref{}
	}
	key := nodeKey{in.mark, node}
	r := all.byNode[key]
	if r == nil {
		all.makeRoom()
		all.last++
		r = &ref{name: "e" + strconv.Itoa(all.last), node: node}
		all.byName[r.name], all.byNode[key] = r, r
	}
	all.clock++
	r.in, r.shown = in, all.clock
	return r.name
}

func (all *Refs) makeRoom() {
	if len(all.byName) < maxRefs {
		return
	}
	byAge := slices.SortedFunc(maps.Values(all.byName), func(a, b *ref) int { return cmp.Compare(a.shown, b.shown) })
	for _, r := range byAge[:maxRefs/2] {
		delete(all.byName, r.name)
		delete(all.byNode, nodeKey{r.in.mark, r.node})
	}
}
