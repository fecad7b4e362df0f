package cache

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func keep(s *store, r *request, header string, bytes int) {
	e := scriptEntry(r, "Cache-Control: max-age=600|"+header, time.Now())
	e.body = make([]byte, bytes)
	s.put(s.find(r, false).shelf, r, e)
}

func has(s *store, r *request) bool { return s.find(r, false).entry != nil }

func TestTheTenantThatHoldsMostLosesItsLeastUsed(t *testing.T) {
	s, small, used := newStore(1<<20), scriptRequest("small", "/", ""), scriptRequest("large", "/used", "")
	keep(s, small, "", 100<<10)
	keep(s, used, "", 100<<10)
	for i := range 50 {
		keep(s, scriptRequest("large", fmt.Sprint("/", i), ""), "", 100<<10)
		if held, _ := s.totals(); held.Bytes > s.limit || !has(s, used) {
			t.Fatalf("after %d the store holds %v", i, held)
		}
	}
	if !has(s, small) || has(s, scriptRequest("large", "/0", "")) {
		t.Error("the wrong entries have gone")
	}
	s.keepOnly([]string{"small"})
	s.invalidate("small", small.url)
	if held, _ := s.totals(); held != (amount{}) || len(s.shelves["small"].byURL) > 0 {
		t.Errorf("an empty store holds %v", held)
	}
}

func TestVariantsAreToldApartAndBounded(t *testing.T) {
	s, agent := newStore(1<<20), func(i int) *request { return scriptRequest("a", "/", fmt.Sprint("User-Agent: ", i)) }
	for i := range maxVariants + 1 {
		keep(s, agent(i), "Vary: User-Agent", 1)
		keep(s, agent(i), "Vary: User-Agent", 1)
	}
	if held, _ := s.totals(); held.Entries > maxVariants || has(s, agent(0)) || !has(s, agent(maxVariants-1)) || has(s, agent(99)) {
		t.Errorf("the store holds %v", held)
	}
}

func TestWhatWasAskedForBeforeAnEmptyingIsNotKept(t *testing.T) {
	s, r := newStore(1<<20), scriptRequest("a", "/", "")
	before := s.find(r, false)
	s.empty("a")
	if s.put(before.shelf, r, scriptEntry(r, "Cache-Control: max-age=600", time.Now())); has(s, r) {
		t.Error("it was kept")
	}
}

func TestNobodyWaitsForAFetchThatIsLateOrHopeless(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, r := newStore(1<<20), scriptRequest("a", "/", "")
		late := s.find(r, true).own
		if late == nil || s.find(r, true).others != late || s.find(scriptRequest("b", "/", ""), true).own == nil {
			t.Fatal("only the same tenant's second request should wait")
		}
		time.Sleep(maxWait)
		next := s.find(r, true).own
		if s.land(late, abandoned); next == nil || s.find(r, true).others != next {
			t.Fatal("a late fetch was not replaced")
		}
		s.land(next, unstorable)
		if found := s.find(r, true); found.own != nil || found.others != nil {
			t.Error("a hopeless fetch has a flight")
		}
		if time.Sleep(hopeless); s.find(r, true).own == nil {
			t.Error("it is hopeless for good")
		}
	})
}
