package buffered

import (
	"slices"
	"sync"
	"testing"
)

func TestTheLargestHolderGoesFirst(t *testing.T) {
	b := New(10_000)
	var cut []string
	open := func(name string) *Account { return b.Open(func() { cut = append(cut, name) }) }
	small, large, quick := open("small"), open("large"), open("quick")
	small.Hold(3000)
	large.Hold(6000)
	for range 100 {
		quick.Hold(500)
		quick.Release(1, 500)
	}
	if len(cut) > 0 {
		t.Fatalf("within the limit, %v were cut off", cut)
	}
	quick.Hold(2000)
	large.Hold(9000)
	large.Release(1, 6000)
	if want := int64(5000 + 2*messageOverhead); !slices.Equal(cut, []string{"large"}) || b.Bytes() != want {
		t.Errorf("%v were cut off and %d bytes are held, want large and %d", cut, b.Bytes(), want)
	}
}

func TestZeroIsNoLimit(t *testing.T) {
	New(0).Open(func() { t.Error("cut off") }).Hold(1 << 30)
}

func TestNothingIsLeftOnceAllHaveClosed(t *testing.T) {
	b := New(50_000)
	var readers sync.WaitGroup
	for i := range 50 {
		a := b.Open(func() {})
		readers.Go(func() {
			for n := range 1000 {
				if a.Hold(n); n%(i+2) != 0 {
					a.Release(1, n)
				}
			}
			a.Close()
		})
		if i%3 == 0 {
			readers.Go(a.Close)
		}
	}
	readers.Wait()
	if b.Bytes() != 0 || len(b.accounts) != 0 {
		t.Errorf("%d bytes and %d accounts are left", b.Bytes(), len(b.accounts))
	}
}
