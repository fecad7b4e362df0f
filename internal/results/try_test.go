package results

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

func TestATryWaitsBySizeAndThenLeavesTheBucketAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context) error {
			<-ctx.Done()
			return ErrUnavailable
		}
		for bytes, want := range map[int]time.Duration{0: 5 * time.Second, 8 << 20: 21 * time.Second} {
			var try Try
			began := time.Now()
			for range 500 {
				if err := try.call(t.Context(), true, bytes, hang); !errors.Is(err, ErrUnavailable) {
					t.Fatal(err)
				}
			}
			if took := time.Since(began); took != want {
				t.Errorf("calls of %d bytes took %v in all", bytes, took)
			}
			if err := try.call(t.Context(), false, bytes, func(context.Context) error { return nil }); err != nil {
				t.Errorf("a call that needs no bucket: %v", err)
			}
		}
	})
}

func TestADeadlineDoesNotHideTheBucketsAnswer(t *testing.T) {
	t.Parallel()
	s3 := s3test.Start(t)
	r := resultsAt(t, s3.Address())
	ref := put(t, r, large())
	r.bucket.(*bucket).firstPause = longestPause
	s3.Set(s3test.Refuse("", http.StatusServiceUnavailable, "SlowDown"))
	_, writing := r.Try().Put(t.Context(), "image/png", large())
	_, reading := r.Try().Read(t.Context(), ref)
	for _, err := range []error{writing, reading} {
		if !strings.Contains(fmt.Sprint(err), "throttling") {
			t.Errorf("got %v", err)
		}
	}
}
