package chrome

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/browserpool/browserpool/internal/whole"
)

// What a browser's scratch folder holds.
const (
	profileName   = "profile"
	crashesName   = "crashes"
	downloadsName = "downloads"
	tempLink      = "tmp" // a link to the browser's TMPDIR
)

const (
	tempPrefix = "browserpool-"
	// Full Chrome binds a Unix socket some 46 bytes below TMPDIR, and aborts if
	// the path passes the 104 or 108 bytes that a socket's address can hold.
	longestTemp = 56
)

// makeScratch creates a browser's folder and its TMPDIR, which lies elsewhere in order to be short.
func makeScratch(dir string) (temp string, err error) {
	name := tempPrefix + randomName()
	temp = filepath.Join(os.TempDir(), name)
	if len(temp) > longestTemp || !filepath.IsAbs(temp) {
		temp = filepath.Join("/tmp", name)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	// The link comes first, so that no TMPDIR ever exists that a sweep can't find.
	if err := os.Symlink(temp, filepath.Join(dir, tempLink)); err != nil {
		return "", err
	}
	return temp, os.Mkdir(temp, 0o700)
}

// writePreferences gives the profile a download folder inside the browser's own.
// Full Chrome would otherwise save to the user's Downloads or home folder whenever
// a client sets no download behaviour. It also names no dictionary, which full
// Chrome would fetch from Google as soon as a page has text to check.
func writePreferences(dir, data string) error {
	type folder struct {
		Path string `json:"default_directory"`
	}
	downloads, profile := folder{filepath.Join(dir, downloadsName)}, filepath.Join(data, "Default")
	file := filepath.Join(profile, "Preferences")
	// A lasting profile keeps its other preferences. Chrome too starts afresh if it can't read them.
	var all map[string]json.RawMessage
	if old, err := os.ReadFile(file); err != nil || json.Unmarshal(old, &all) != nil || all == nil {
		all = map[string]json.RawMessage{}
	}
	setting, err := json.Marshal(downloads)
	if err != nil {
		return err
	}
	all["download"], all["savefile"] = setting, setting
	if all["spellcheck"] == nil {
		all["spellcheck"] = json.RawMessage(`{"dictionary":"","dictionaries":[]}`)
	}
	preferences, err := json.Marshal(all)
	if err != nil {
		return err
	}
	for _, path := range []string{downloads.Path, profile} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
	}
	return whole.File{Path: file, Staging: "Preferences+next"}.Write(bytes.NewReader(preferences))
}

func removeScratch(dir string) error {
	temp, err := os.Readlink(filepath.Join(dir, tempLink))
	if err == nil && filepath.IsAbs(temp) && strings.HasPrefix(filepath.Base(temp), tempPrefix) {
		if err := os.RemoveAll(temp); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}
