package reader

import (
	"math"
	"testing"

	"github.com/chromedp/cdproto/cdp"
)

func TestForgottenRefsAreNotGivenAgain(t *testing.T) {
	var refs Refs
	in := &document{mark: "a"}
	kept, forgotten := refs.name(in, 1), refs.name(in, 2)
	given := map[string]bool{kept: true, forgotten: true}
	for node := range cdp.BackendNodeID(2 * maxRefs) {
		name := refs.name(&document{mark: "b"}, node)
		if given[name] || refs.name(in, 1) != kept {
			t.Fatalf("%s was given twice, or %s was lost while in use", name, kept)
		}
		given[name] = true
	}
	if len(refs.byName) > maxRefs || len(refs.byNode) > maxRefs || refs.byName[forgotten] != nil || given[refs.name(in, 2)] {
		t.Errorf("%d refs are remembered, and %s is %v", len(refs.byName), forgotten, refs.byName[forgotten])
	}
}

func TestProjectionMeetsItsCornersAndComesBack(t *testing.T) {
	quad := []float64{10, 20, 300, -40, 280, 260, 30, 150}
	there := onto(quad)
	near := func(a, b Point) bool { return math.Hypot(a.X-b.X, a.Y-b.Y) < 1e-6 }
	for i, corner := range []Point{{0, 0}, {1, 0}, {1, 1}, {0, 1}} {
		if got := there.apply(corner); !near(got, Point{quad[2*i], quad[2*i+1]}) || !near(there.then(there.inverse()).apply(corner), corner) {
			t.Errorf("%v goes to %v", corner, got)
		}
	}
}
