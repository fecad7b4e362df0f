package record

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/proxy/internal/session"
)

func TestAPanicInTheVideosCostsOnlyThem(t *testing.T) {
	r := newRecorder(&session.Hosted{Log: slog.New(slog.DiscardHandler), Arrived: time.Now()}, "node", Level{Logs: true, Video: true}, nil)
	r.tap.Camera.Begin(func(context.Context) { panic("a fault") })
	if files, gaps := r.collect(true); len(files) != 2 || len(gaps) != 1 || !strings.HasPrefix(gaps[0], "The videos were lost") {
		t.Errorf("%d files were kept, and the gaps are %q", len(files), gaps)
	}
}
