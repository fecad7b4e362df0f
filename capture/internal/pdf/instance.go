package pdf

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"sync"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

// docs/reading.md states these.
const (
	maxMemoryBytes = 512 << 20
	atOnce         = 2
)

const wasmPageBytes = 64 << 10

var (
	places = make(chan struct{}, atOnce)

	starting sync.Mutex
	next     memory // for the instance that is starting
)

// engines takes seconds to compile, so it waits for the first PDF.
var engines = sync.OnceValues(func() (pdfium.Pool, error) {
	defer debug.FreeOSMemory()
	ctx := experimental.WithCompilationWorkers(context.Background(), atOnce)
	ctx = experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return next }))
	return webassembly.Init(webassembly.Config{
		Context: ctx, MaxTotal: atOnce, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		RuntimeConfig: wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithCloseOnContextDone(true).WithMemoryLimitPages(maxMemoryBytes / wasmPageBytes),
	})
})

// A memory is an instance's, mapped outside Go's heap. There each growth would copy it, and the copies would stay until a collection.
type memory []byte

func (m memory) Reallocate(size uint64) []byte { return m[:size] }

// Free does nothing: an instance that is killed may run a moment longer.
func (memory) Free() {}

// withInstance passes a new PDFium to work, and stops it if ctx ends. It waits while the node runs as many as it does at once.
func withInstance(ctx context.Context, work func(pdfium.Pdfium) error) error {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	pool, err := engines()
	if err != nil {
		return fmt.Errorf("compile PDFium: %w", err)
	}
	mapped, err := unix.Mmap(-1, 0, maxMemoryBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("map memory for PDFium: %w", err)
	}
	defer func() { _ = unix.Munmap(mapped) }() // it fails only for an address that was not mapped
	instance, err := start(ctx, pool, mapped)
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("start PDFium: %w", err))
	}
	discard := sync.OnceFunc(func() { _ = instance.Kill() })
	defer discard()
	defer context.AfterFunc(ctx, discard)()
	return work(instance)
}

func start(ctx context.Context, pool pdfium.Pool, m memory) (pdfium.Pdfium, error) {
	starting.Lock()
	defer starting.Unlock()
	next = m
	// An instance that began to start must not be left in the pool, with memory that is about to go.
	return pool.GetInstanceWithContext(context.WithoutCancel(ctx))
}
