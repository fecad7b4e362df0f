package results

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/capture/internal/store"
)

// diskReserve is what results leave free, or a tenth of a small disk. The browsers, the profiles
// and the records of jobs share that disk, and even deleting a job writes to it.
const diskReserve = 256 << 20

// InFolder keeps each result as a file. The folder is made when it is first needed.
func InFolder(path string) Place { return folder(path) }

type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// put syncs the file and its folder, since the record that points to it will survive a power cut.
func (f folder) put(_ context.Context, name string, content []byte) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	if err := f.checkRoom(uint64(len(content))); err != nil {
		return err
	}
	if err := os.WriteFile(f.path(name), content, 0o600); err != nil {
		return errors.Join(err, os.Remove(f.path(name)))
	}
	return errors.Join(syncPath(f.path(name)), syncPath(string(f)))
}

func (f folder) checkRoom(size uint64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(f), &disk); err != nil {
		return fmt.Errorf("measure the disk of %s: %w", f, err)
	}
	// A file system that knows no size, as some network ones, reports no blocks at all.
	free, whole := disk.Bavail*uint64(disk.Bsize), disk.Blocks*uint64(disk.Bsize)
	if whole > 0 && free < size+min(diskReserve, whole/10) {
		return fmt.Errorf("%w: the disk of --data-dir is nearly full; free some, keep results in --results-bucket, or delete some", store.ErrFull)
	}
	return nil
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (f folder) open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

func (f folder) remove(_ context.Context, name string) error { return os.RemoveAll(f.path(name)) }

// InStore keeps each result as a record, so that every node that shares the store can serve it.
func InStore(s *store.Store) Place { return records{s} }

type records struct{ store *store.Store }

const recordPrefix = "result/"

func (r records) put(ctx context.Context, name string, content []byte) error {
	return r.store.Update(ctx, func(tx *store.Tx) error {
		tx.NeedRoom()
		tx.PutBytes(recordPrefix+name, content)
		return nil
	})
}

func (r records) open(ctx context.Context, name string) (io.ReadCloser, error) {
	content, err := r.store.Bytes(ctx, recordPrefix+name)
	if err == nil && content == nil {
		err = fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(content)), err
}

func (r records) remove(ctx context.Context, name string) error {
	return r.store.Update(ctx, func(tx *store.Tx) error {
		tx.Delete(recordPrefix + name)
		return nil
	})
}

// noBucket stands in on a node that lacks the bucket in which another put a result.
type noBucket struct{}

func (noBucket) put(context.Context, string, []byte) error           { return errNoBucket }
func (noBucket) open(context.Context, string) (io.ReadCloser, error) { return nil, errNoBucket }
func (noBucket) remove(context.Context, string) error                { return errNoBucket }
