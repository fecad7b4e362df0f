package jar

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/internal/whole"
)

const (
	jarSuffix  = ".json"
	originFile = "origin"
	lockPause  = 5 * time.Millisecond
)

// fileNames keeps names apart on a file system that ignores case.
var fileNames = base32.HexEncoding.WithPadding(base32.NoPadding)

type folderStore struct {
	dir     string
	maxJars int
}

// InFolder returns a store with a folder for each tenant under dir, which other processes may use too.
func InFolder(dir string) Store { return &folderStore{dir, maxJars} }

func (s *folderStore) folder(tenant string) string {
	digest := sha256.Sum256([]byte(tenant))
	return filepath.Join(s.dir, fileNames.EncodeToString(digest[:20]))
}

func (s *folderStore) file(id ID) string {
	return filepath.Join(s.folder(id.Tenant), fileNames.EncodeToString([]byte(id.Name))+jarSuffix)
}

func (s *folderStore) load(_ context.Context, id ID, known string) (record, error) {
	document, err := readIfThere(s.file(id))
	origin, originErr := readIfThere(filepath.Join(s.folder(id.Tenant), originFile))
	if err := errors.Join(err, originErr); err != nil {
		return record{}, folderFailed(err)
	}
	r := record{origin: string(origin), stamp: stampOf(document)}
	if r.stamp != known {
		r.document = document
	}
	return r, nil
}

func (s *folderStore) swap(ctx context.Context, id ID, old string, document []byte) (record, error) {
	folder, err := lockFolder(ctx, s.folder(id.Tenant))
	if err != nil {
		return record{}, folderFailed(err)
	}
	defer folder.Close()
	r, err := s.load(ctx, id, old)
	if err != nil {
		return record{}, err
	}
	if r.stamp != old {
		return record{}, errOutdated
	}
	if old == "" && document != nil {
		if names, _ := s.names(ctx, id.Tenant); len(names) >= s.maxJars { // a folder that cannot be read fails below
			return record{}, errTooManyJars
		}
	}
	if r.origin == "" {
		r.origin = rand.Text()
		err = replaceFile(filepath.Join(folder.Name(), originFile), []byte(r.origin))
	}
	switch {
	case err != nil:
	case document != nil:
		err = replaceFile(s.file(id), document)
	case old != "":
		err = os.Remove(s.file(id))
	}
	if err = errors.Join(err, folder.Sync()); err != nil {
		return record{}, folderFailed(err)
	}
	return record{origin: r.origin, stamp: stampOf(document)}, nil
}

func (s *folderStore) names(_ context.Context, tenant string) (names []string, err error) {
	files, err := os.ReadDir(s.folder(tenant))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, folderFailed(err)
	}
	for _, file := range files {
		encoded, isJar := strings.CutSuffix(file.Name(), jarSuffix)
		if name, err := fileNames.DecodeString(encoded); isJar && err == nil {
			names = append(names, string(name))
		}
	}
	return names, nil
}

func (s *folderStore) labels(ctx context.Context, tenant string) (map[string]string, error) {
	names, err := s.names(ctx, tenant)
	labels := map[string]string{}
	for _, name := range names {
		file, err := os.Open(s.file(ID{tenant, name}))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, folderFailed(err)
		}
		start, err := io.ReadAll(io.LimitReader(file, maxLabelBytes))
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, folderFailed(err)
		}
		labels[name] = string(labelOf(start))
	}
	return labels, err
}

// listen leaves other processes' changes to the poll.
func (s *folderStore) listen(context.Context, func(ID)) {}

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// lockFolder makes a folder if need be, and holds it until the result is closed.
func lockFolder(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for {
		if err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return folder, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || wait.Sleep(ctx, lockPause) != nil {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), folder.Close())
		}
	}
}

// replaceFile leaves the old content or the new after a crash. The caller holds the folder's lock.
func replaceFile(path string, content []byte) error {
	return whole.File{Path: path, Staging: "next", Sync: true}.Write(bytes.NewReader(content))
}

func folderFailed(err error) error {
	return fmt.Errorf("cannot use the data folder (%w); check --data-dir", err)
}
