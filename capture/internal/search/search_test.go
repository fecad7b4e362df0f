package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

type thing struct {
	N    int
	Text string `json:",omitempty"`
}

// fill stores things numbered from 0, the oldest.
func fill(t *testing.T, s *store.Store, count int, text func(n int) string) List[thing, int] {
	for from := 0; from < count; from += 1000 {
		storetest.Write(t, s, func(tx *store.Tx) {
			for n := from; n < min(from+1000, count); n++ {
				tx.Put(fmt.Sprintf("thing/%06d", n), thing{n, text(n)})
			}
		})
	}
	states := []string{"even", "odd"}
	return List[thing, int]{Store: s, Prefix: "thing/", States: states, Describe: func(one *thing) Entry[int] {
		return Entry[int]{View: one.N, States: []string{states[one.N%2]}, Texts: []string{one.Text}}
	}}
}

// follow goes on from each answer to the next, and returns how many were cut short.
func follow(t *testing.T, l List[thing, int], q Query) (all []int, cuts int) {
	for {
		found, s, err := l.Find(t.Context(), q)
		if err != nil {
			t.Fatal(err)
		}
		if s.CutShort {
			cuts++
		}
		if all, q.After = append(all, found...), s.Next; s.Next == "" {
			return all, cuts
		}
	}
}

func TestWordsAreFoundInAnyOrderCaseAndEscaping(t *testing.T) {
	texts := []string{"ΟΔΟΣ Straße", "https://example.com/caf%C3%A9?off=50%25", "100% [a.b]", "Zu\u0308rich İzmir", "https://example.com/5%/%E6%9D%B1%E4%BA%AC"}
	for asked, want := range map[string]bool{
		"οδος": true, "EXAMPLE straße": true, "CAFÉ": true, "caf%c3%a9": true, "100% [A.B]": true, " ": true,
		"cafe": true, "zürich izmir": true, "STRASSE": true, "οδός": true, "東京": true,
		"example kettle": false, "a.*": false, "straßehttps": false,
	} {
		if lacking := Split(asked).Without(texts...); len(lacking) == 0 != want {
			t.Errorf("%q lacks %q", asked, lacking)
		}
	}
}

func TestAShortWordIsNotLookedForInIDs(t *testing.T) {
	t.Parallel()
	l := fill(t, storetest.Kinds["file"](t)().Store, 50, func(n int) string { return map[int]string{7: "Shop 42"}[n] })
	for asked, want := range map[string]int{"42": 7, "000042": 42} {
		if all, _ := follow(t, l, Query{Words: Split(asked), Limit: 10}); !slices.Equal(all, []int{want}) {
			t.Errorf("%q finds %v, want %d", asked, all, want)
		}
	}
}

func TestASearchPastItsLimitSaysSoAndMissesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		const total = maxRecords + 3*batch
		// They lie at both ends, and on both sides of the cut.
		needles := []int{total - 1, total - maxRecords, total - maxRecords - 1, 0}
		s := node().Store
		l := fill(t, s, total, func(n int) string {
			if slices.Contains(needles, n) {
				return "A Needle"
			}
			return ""
		})
		q := Query{Words: Split("needle"), Limit: 10}
		if all, cuts := follow(t, l, q); !slices.Equal(all, needles) || cuts != 1 {
			t.Errorf("found %v with %d cuts, want %v with one", all, cuts, needles)
		}

		q.Count, q.State = true, "odd"
		_, before := s.Cost()
		_, stretch, err := l.Find(t.Context(), q)
		if _, after := s.Cost(); err != nil || after-before > 2*(maxRecords+batch) {
			t.Fatalf("it read %d records (%v)", after-before, err)
		}
		if c := stretch.Counts; !c.CutShort || c.Total != total || c.Searched != maxRecords || c.Matching != 1 || c.States["even"] != 1 {
			t.Errorf("the counts are %+v", c)
		}
	})
}

func TestLargeRecordsCutASearchShortButNotAPlainList(t *testing.T) {
	t.Parallel()
	const total = 40
	l := fill(t, storetest.Kinds["file"](t)().Store, total, func(int) string { return strings.Repeat("x", 1<<20) })
	if all, cuts := follow(t, l, Query{State: "odd", Limit: total}); len(all) != total/2 || cuts != 1 {
		t.Errorf("the search found %v with %d cuts", all, cuts)
	}
	if all, s, err := l.Find(t.Context(), Query{Limit: total}); len(all) != total || s != (Stretch{}) {
		t.Errorf("the list has %v, and %+v (%v)", all, s, err)
	}
}
