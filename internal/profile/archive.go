package profile

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/whole"
)

// docs/profiles.md states these.
const (
	maxArchiveBytes   = 4 << 30 // unpacked, with what is skipped
	maxArchiveEntries = 500_000
)

const (
	importPrefix = ".+staged"
	// Older nodes take no hold on their staging folders, so only age shows that one was left.
	unheldPrefix, staleImport = ".+import", 24 * time.Hour
)

// ErrBadArchive is wrapped by the error for an archive that can't be imported.
var ErrBadArchive = errors.New("the archive cannot be imported")

// siteData is all that an archive carries. The rest of a user-data-dir is caches, or else settings,
// extensions and components, by which an archive could run a program on the node.
var siteData = []string{
	cookieFile, "Default/Cookies", "Default/Cookies-journal", "Default/Network/Cookies", "Default/Network/Cookies-journal",
	"Default/File System", "Default/IndexedDB", "Default/Local Storage", "Default/Service Worker", "Default/WebStorage",
}

func isSiteData(name string) bool {
	return slices.ContainsFunc(siteData, func(kept string) bool { return name == kept || strings.HasPrefix(name, kept+"/") })
}

// Export writes what sites have stored in the profile, as a .tar.gz. Nothing in it is sealed, so it opens on any node.
func (f Folder) Export(keys seal.Keys, w io.Writer) error {
	_, cookies, err := f.readDocument(keys)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	packed := gzip.NewWriter(w)
	archive := tar.NewWriter(packed)
	if err := archive.WriteHeader(&tar.Header{Name: "Default/", Typeflag: tar.TypeDir, Mode: 0o700, ModTime: time.Now()}); err != nil {
		return err
	}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !isSiteData(name) {
			return err
		}
		if name != cookieFile {
			return pack(archive, root, name)
		}
		if err = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(cookies)), Mode: 0o600, ModTime: time.Now()}); err == nil {
			_, err = archive.Write(cookies)
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), packed.Close())
}

func pack(archive *tar.Writer, root *os.Root, name string) error {
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()})
	}
	if err == nil {
		_, err = io.Copy(archive, file)
	}
	return err
}

// An Import is an archive that has been unpacked beside the profile that it is for.
type Import struct {
	staged, folder Folder
	hold           *os.File
}

// Unpack reads a .tar.gz of a user-data-dir, or of a folder that holds one. It needs no lock.
// The caller must Discard the result.
func (f Folder) Unpack(keys seal.Keys, r io.Reader) (*Import, error) {
	parent := filepath.Dir(string(f))
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	sweepImports(parent)
	staged, err := os.MkdirTemp(parent, importPrefix)
	if err != nil {
		return nil, err
	}
	i := &Import{staged: Folder(staged), folder: f}
	if i.hold, err = holdImport(staged); err != nil {
		return nil, errors.Join(err, os.Remove(staged))
	}
	if err = i.unpack(r); err == nil {
		_, err = i.staged.readCookies(keys)
	}
	if err == nil {
		err = i.staged.Reseal(keys)
	}
	if err == nil {
		return i, nil
	}
	i.Discard()
	if disk.IsFull(err) {
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", ErrBadArchive, err)
}

func (i *Import) unpack(r io.Reader) error {
	root, err := os.OpenRoot(string(i.staged))
	if err != nil {
		return err
	}
	defer root.Close()
	packed, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("it is not a .tar.gz (%w); send what profile export wrote", err)
	}
	content := &io.LimitedReader{R: packed, N: maxArchiveBytes}
	archive, isProfile, size := tar.NewReader(content), false, int64(0)
	sources := map[string]bool{} // the folders around site data
	for range maxArchiveEntries {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, content) // gzip's checksum comes last
		} else if err == nil {
			size += min(header.Size, maxArchiveBytes+1) // a sparse file is larger than its entry
		}
		switch {
		case content.N == 0 || size > maxArchiveBytes:
			return fmt.Errorf("it holds more than %d GiB; leave out Chrome's caches", maxArchiveBytes>>30)
		case err != nil:
			return fmt.Errorf("it is cut short or damaged (%w); send it again", err)
		case header == nil && !isProfile:
			return errors.New("it has no folder named Default; pack a whole user-data-dir")
		case header == nil:
			return nil
		case !filepath.IsLocal(header.Name):
			return fmt.Errorf("its entry %.100q leads out of the profile; pack it with relative paths", header.Name)
		}
		around, name := withinProfile(header.Name)
		if isSiteData(name) {
			if sources[around] = true; len(sources) > 1 {
				return fmt.Errorf("it holds a second profile, at %.100q; pack one user-data-dir", around)
			}
		}
		isProfile = isProfile || strings.HasPrefix(name+"/", "Default/")
		if err := unpackEntry(root, name, header, archive); err != nil {
			return err
		}
	}
	return fmt.Errorf("it has more than %d entries; leave out Chrome's caches", maxArchiveEntries)
}

// withinProfile splits off the folders that "tar czf shop.tar.gz data/shop" puts in front. The name is empty if it can't be site data.
func withinProfile(entry string) (around, name string) {
	parts := strings.Split(path.Clean(entry), "/")
	i := slices.IndexFunc(parts, func(part string) bool { return part == "Default" || part == cookieFile })
	if i < 0 {
		return "", ""
	}
	return path.Join(parts[:i]...), path.Join(parts[i:]...)
}

func unpackEntry(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	switch {
	case !isSiteData(name), header.Typeflag == tar.TypeDir, strings.HasPrefix(path.Base(name), "._"): // macOS's tar adds the last
		return nil
	case header.Typeflag != tar.TypeReg:
		return fmt.Errorf("its entry %.100q is a link or a device; pack only files and folders", header.Name)
	}
	if err := disk.Measure(root.Name()).Room(header.Size); err != nil {
		return err
	}
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(disk.Within(root.Name(), file), content); errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut short; send it again")
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// Install puts the import in the place of the profile. The caller holds the lock.
func (i *Import) Install() error {
	if i.folder.Exists() {
		if err := os.Rename(string(i.folder), i.folder.beside(replaced)); err != nil {
			return err
		}
	}
	return errors.Join(os.Rename(string(i.staged), string(i.folder)), i.folder.settle(), whole.Sync(filepath.Dir(string(i.folder))))
}

// Discard removes an import that was not installed.
func (i *Import) Discard() {
	_ = os.RemoveAll(string(i.staged))
	_ = i.hold.Close()
}

// holdImport keeps a staging folder from being swept, until the result is closed or this process dies.
func holdImport(staged string) (*os.File, error) {
	folder, err := os.Open(staged)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// sweepImports removes the staging folders of dead nodes. One that is empty may be about to be held.
func sweepImports(parent string) {
	unheld, _ := fs.Glob(os.DirFS(parent), unheldPrefix+"*")
	for _, name := range unheld {
		if info, err := os.Stat(filepath.Join(parent, name)); err == nil && time.Since(info.ModTime()) > staleImport {
			_ = os.RemoveAll(filepath.Join(parent, name)) // the next sweep tries again
		}
	}
	names, _ := fs.Glob(os.DirFS(parent), importPrefix+"*/*")
	for _, name := range names {
		staged := filepath.Join(parent, path.Dir(name))
		if hold, err := holdImport(staged); err == nil {
			(&Import{staged: Folder(staged), hold: hold}).Discard()
		}
	}
}
