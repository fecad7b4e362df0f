package results

import (
	"bytes"
	"crypto/rand"
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

// The server in this process checks no signature. One that does is given here.
var realBucket = flag.String("bucket", "", "test this bucket instead, written as for --results-bucket with KEY:SECRET@")

func TestMain(m *testing.M) {
	s3test.Isolate()
	m.Run()
}

func TestAResultLastsUntilItIsDropped(t *testing.T) {
	for name, places := range map[string]func(*testing.T, *store.Store) (near, bucket Place){
		"folder": func(t *testing.T, _ *store.Store) (Place, Place) { return InFolder(t.TempDir() + "/results"), nil },
		"store":  func(_ *testing.T, s *store.Store) (Place, Place) { return InStore(s), nil },
		"bucket": func(t *testing.T, s *store.Store) (Place, Place) {
			if *realBucket != "" {
				return InStore(s), bucketAt(t, *realBucket)
			}
			return InStore(s), bucketAt(t, s3test.Start(t).Address())
		},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
				cfg := node()
				near, bucket := places(t, cfg.Store)
				r := New(cfg, near, bucket)
				storetest.Go(t, r.Run)
				for _, size := range []int{0, maxSmall, 3 << 20} {
					content := make([]byte, size)
					rand.Read(content)
					ref, err := r.Put(t.Context(), "image/png", content)
					if err != nil {
						t.Fatal(err)
					}
					storetest.WaitCount(t, cfg.Store, discards.Prefix(), 1)
					storetest.Write(t, cfg.Store, func(tx *store.Tx) { err = Keep(tx, ref, nil) })
					storetest.WaitCount(t, cfg.Store, discards.Prefix(), 0)
					if got, failure := r.Read(t.Context(), *ref); !bytes.Equal(got, content) || errors.Join(err, failure) != nil {
						t.Fatalf("read %d of %d bytes: %v", len(got), size, errors.Join(err, failure))
					}
					if ref.InBucket != (bucket != nil && size > maxSmall) {
						t.Errorf("%d bytes: %+v", size, ref)
					}
					storetest.Write(t, cfg.Store, func(tx *store.Tx) { Drop(tx, nil, ref, ref, nil) })
					storetest.WaitCount(t, cfg.Store, "", 0)
					if _, err := r.Read(t.Context(), *ref); size > 0 && !errors.Is(err, ErrGone) {
						t.Errorf("after the drop: %v", err)
					}
				}
			})
		})
	}
}

func TestAResultThatNobodyKeepsIsOnTheListForDeletion(t *testing.T) {
	cfg := storetest.Kinds["file"](t)()
	ref, err := New(cfg, InFolder(t.TempDir()), nil).Put(t.Context(), "text/plain", []byte("lost in a crash"))
	if err != nil {
		t.Fatal(err)
	}
	listed, err := store.List[struct {
		At      time.Time
		Payload []Ref
	}](t.Context(), cfg.Store, store.Range{Prefix: discards.Prefix()})
	if err != nil || len(listed) != 1 || listed[0].Payload[0].Name != ref.Name || time.Until(listed[0].At) > unclaimedFor {
		t.Errorf("the list is %+v (%v)", listed, err)
	}
}
