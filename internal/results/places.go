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

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/whole"
)

// InFolder keeps each result as a file. The folder is made when it is first needed.
func InFolder(path string) Place { return folder(path) }

type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// put syncs the file and its folder, since the record that points to it will survive a power cut.
func (f folder) put(_ context.Context, name string, content []byte) error {
	err := disk.Measure(string(f)).Room(int64(len(content)))
	if err == nil {
		err = os.MkdirAll(string(f), 0o700)
	}
	if err == nil {
		err = os.WriteFile(f.path(name), content, 0o600)
	}
	if err == nil {
		err = errors.Join(whole.Sync(f.path(name)), whole.Sync(string(f)))
	}
	if err != nil {
		_ = os.Remove(f.path(name)) // it is on the list for deletion
	}
	if disk.IsFull(err) {
		return fmt.Errorf("%w: %w, or keep results in --results-bucket", store.ErrFull, disk.Explain(err))
	}
	return err
}

func (f folder) open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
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

func (r records) open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	content, err := r.store.Bytes(ctx, recordPrefix+name)
	if err == nil && content == nil {
		err = fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(content[min(offset, int64(len(content))):])), err
}

func (r records) remove(ctx context.Context, name string) error {
	return r.store.Update(ctx, func(tx *store.Tx) error {
		tx.Delete(recordPrefix + name)
		return nil
	})
}

// Under keeps results in a bucket under names that begin with prefix.
func Under(bucket Place, prefix string) Place { return prefixed{bucket, prefix} }

type prefixed struct {
	place  Place
	prefix string
}

func (p prefixed) put(ctx context.Context, name string, content []byte) error {
	return p.place.put(ctx, p.prefix+name, content)
}

func (p prefixed) open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return p.place.open(ctx, p.prefix+name, offset)
}

func (p prefixed) remove(ctx context.Context, name string) error {
	return p.place.remove(ctx, p.prefix+name)
}

// noBucket stands in on a node that lacks the bucket in which another put a result.
type noBucket struct{}

func (noBucket) put(context.Context, string, []byte) error                  { return errNoBucket }
func (noBucket) open(context.Context, string, int64) (io.ReadCloser, error) { return nil, errNoBucket }
func (noBucket) remove(context.Context, string) error                       { return errNoBucket }
