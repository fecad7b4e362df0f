package bridge

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/webfile"
)

// foldersVariable lists, as PATH does, the folders besides the working one whose files may be opened as file: URLs.
const foldersVariable = "BROWSERPOOL_FILE_FOLDERS"

// maxPageFileBytes fits, in base64, in one message to the server.
const maxPageFileBytes = 64 << 20

var errOutside = errors.New("it is outside the working folder; add its folder to " + foldersVariable + " to have it served from this machine")

// A folder is one whose files may be served.
type folder struct {
	named  string // absolute, as the user spells it
	real   string // with no link in it
	listed bool   // in the variable, and not just the working one
}

type folders []folder

// servedFolders leaves out a working folder that is the whole disk, as it is in many containers.
func servedFolders(list string) (served folders, err error) {
	names := filepath.SplitList(list)
	listed := len(names)
	if working, err := os.Getwd(); err == nil && filepath.Dir(working) != working {
		names = append(names, working)
	}
	for i, name := range names {
		if name == "" {
			continue
		}
		f := folder{listed: i < listed}
		if f.named, err = filepath.Abs(name); err == nil {
			f.real, err = filepath.EvalSymlinks(f.named)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", foldersVariable, err)
		}
		served = append(served, f)
	}
	return served, nil
}

// within returns a path's name below a folder, if it is there.
func within(folder, path string) (name string, ok bool) {
	name, err := filepath.Rel(folder, path)
	return name, err == nil && filepath.IsLocal(name)
}

// lists reports whether the user has named a folder that a path is in.
func (served folders) lists(path string) bool {
	return slices.ContainsFunc(served, func(f folder) bool { return f.listed && f.spells(path) })
}

func (f folder) spells(path string) bool {
	_, named := within(f.named, path)
	_, direct := within(f.real, path)
	return named || direct
}

// find returns the folder that a file is really in, and its name there. Outside them, it does not say what exists.
func (served folders) find(path string) (root, name string, err error) {
	resolved, err := filepath.EvalSymlinks(path)
	for _, f := range served {
		name, inside := within(f.real, resolved)
		switch {
		case err != nil && f.spells(path):
			return "", "", fs.ErrNotExist
		case err == nil && inside:
			return f.real, name, checkServable(resolved)
		}
	}
	return "", "", errOutside
}

func checkServable(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return errors.New("it is not a plain file, and folders are not listed")
	case info.Size() > maxPageFileBytes:
		return errTooLarge
	}
	return nil
}

var errTooLarge = fmt.Errorf("it has more than %d MiB; serve it on localhost", maxPageFileBytes>>20)

// read opens the file through its folder, so that a link made since it was found cannot lead out.
func (served folders) read(path string) ([]byte, error) {
	root, name, err := served.find(path)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenInRoot(root, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPageFileBytes+1))
	if len(content) > maxPageFileBytes {
		return nil, errTooLarge
	}
	return content, err
}

// lastHidden returns a path as far as its last name that begins with a dot, or "" if it has none.
func lastHidden(path string) string {
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		if strings.HasPrefix(filepath.Base(path), ".") {
			return path
		}
	}
	return ""
}

// pathOf returns the clean, absolute path that a file: URL names.
func pathOf(address string) (string, error) {
	u := webfile.Resolve(new(url.URL), strings.TrimFunc(address, func(r rune) bool { return r <= ' ' }))
	if len(u.Host) == len("C:") && u.Host[1] == ':' { // file://C:/, as scripts on Windows write it
		u.Host, u.Path = "", "/"+u.Host+u.Path
	}
	path := filepath.FromSlash(u.Path)
	if len(path) > 1 && filepath.VolumeName(path[1:]) != "" { // /C:/ on Windows
		path = path[1:]
	}
	if u.Scheme != "file" || u.Host != "" && !strings.EqualFold(u.Host, "localhost") || !filepath.IsAbs(path) || len(filepath.VolumeName(path)) > len("C:") {
		return "", errors.New("it is not a path on this machine; write it as file:///folder/name")
	}
	return filepath.Clean(path), nil
}

// FileURL returns the URL of the file at a path, as Chrome takes one on its command line. Anything else comes back as it is.
func FileURL(argument string) string {
	path, err := filepath.Abs(argument)
	if _, missing := os.Stat(path); err != nil || missing != nil {
		return argument
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}
