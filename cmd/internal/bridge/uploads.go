package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// maxFolderFiles is what a session's folder holds.
const maxFolderFiles = 10_000

// uploads remembers what has been sent. Files stay for the session's life, since a page may read one at any time.
type uploads struct {
	mu   sync.Mutex
	sent map[string]bool // by folder on the server
}

// A localFile is one to send, and its name below its upload's folder.
type localFile struct {
	path, name string
	modified   time.Time
}

// upload sends what the member "files" names, and makes it name the copies.
func (s *Session) upload(ctx context.Context, params members) error {
	var paths []string
	if readable := decode(params["files"], &paths) == nil; !readable || len(paths) == 0 {
		return nil
	}
	for i, local := range paths {
		var err error
		if paths[i], err = s.uploadPath(ctx, local); err != nil {
			return fmt.Errorf("upload %.500q: %w", local, err)
		}
	}
	params["files"] = encode(paths)
	return nil
}

// uploadPath sends a file or a folder into a folder of its own, so that it keeps its name.
func (s *Session) uploadPath(ctx context.Context, local string) (string, error) {
	if local == "" {
		return "", errors.New("the path is empty")
	}
	local, err := filepath.Abs(local)
	if err != nil {
		return "", err
	}
	files, err := listFiles(local)
	if err != nil {
		return "", err
	}
	digest, err := digestOf(files)
	if err != nil {
		return "", err
	}
	// So named, it can't be mixed with what an earlier connection to a sticky session sent.
	u, folder := &s.uploads, "uploads/"+digest
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.sent[folder] {
		for _, file := range files {
			if err := s.putFile(ctx, path.Join(folder, file.name), file); err != nil {
				s.removeFile(folder)
				return "", err
			}
		}
		u.sent[folder] = true
	}
	return path.Join(folder, filepath.Base(local)), nil
}

// digestOf covers all that a page can tell of files. It reads them, since one can change and keep its size and date.
func digestOf(files []localFile) (string, error) {
	digest := sha256.New()
	for _, file := range files {
		content, err := os.Open(file.path)
		if err != nil {
			return "", err
		}
		size, err := io.Copy(digest, content)
		if content.Close(); err != nil {
			return "", err
		}
		fmt.Fprintf(digest, "\x00%s\x00%d %d\x00", file.name, size, file.modified.UnixMilli())
	}
	return hex.EncodeToString(digest.Sum(nil)[:12]), nil
}

// listFiles returns the file at top, or those below it. It follows a link to a file, and to a folder only at the top.
func listFiles(top string) (files []localFile, err error) {
	add := func(local string, info fs.FileInfo) {
		name := filepath.Base(top) + filepath.ToSlash(strings.TrimPrefix(local, top))
		files = append(files, localFile{local, name, info.ModTime()})
	}
	switch info, err := os.Stat(top); {
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.Mode().IsRegular():
		add(top, info)
		return files, nil
	case !info.IsDir():
		return nil, errors.New("it is neither a file nor a folder")
	}
	err = filepath.WalkDir(top+string(filepath.Separator), func(local string, _ fs.DirEntry, err error) error {
		if info, err := os.Stat(local); err == nil && info.Mode().IsRegular() {
			add(local, info)
		}
		if len(files) > maxFolderFiles {
			return fmt.Errorf("it holds more than %d files", maxFolderFiles)
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = errors.New("it holds no files")
	}
	return files, err
}

func (s *Session) fileRoute(name string) string {
	return (&url.URL{Path: "/sessions/" + s.name + "/files/" + name}).EscapedPath()
}

func (s *Session) putFile(ctx context.Context, name string, file localFile) error {
	content, err := os.Open(file.path)
	if err != nil {
		return err
	}
	defer content.Close()
	route := s.fileRoute(name) + "?modified=" + strconv.FormatInt(file.modified.UnixMilli(), 10)
	response, err := s.server.api.Do(ctx, http.MethodPut, route, "application/octet-stream", content)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// removeFile makes room on the server. If it fails, the file goes with the session.
func (s *Session) removeFile(name string) {
	if response, err := s.server.api.Do(s.ctx, http.MethodDelete, s.fileRoute(name), "", nil); err == nil {
		response.Body.Close()
	}
}
