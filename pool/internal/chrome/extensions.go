package chrome

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// IsShell goes by the program's name, or that of what it leads to.
func IsShell(path string) bool {
	program, _ := filepath.EvalSymlinks(unwrap(path))
	return strings.Contains(filepath.Base(path)+filepath.Base(program), "headless")
}

// ConfineExtensions keeps the extensions with these ids, in a Chrome that has yet to start on data, from the host's files.
// An unpacked one may read them by default, and any may open the chrome: pages on which that is changed.
// Outside Linux, Chrome discards settings for extensions that it has not signed.
func ConfineExtensions(data string, ids []string) error {
	type setting struct {
		Files bool `json:"newAllowFileAccess"`
	}
	var preferences struct {
		Extensions struct {
			Settings map[string]setting `json:"settings"`
		} `json:"extensions"`
		Policy struct {
			Blocked []string `json:"url_blocklist"`
		} `json:"policy"`
	}
	preferences.Policy.Blocked = []string{"chrome://*", "chrome-untrusted://*", "devtools://*", "file://*"}
	preferences.Extensions.Settings = map[string]setting{}
	for _, id := range ids {
		preferences.Extensions.Settings[id] = setting{}
	}
	encoded, err := json.Marshal(preferences)
	if err != nil {
		return err
	}
	profile := filepath.Join(data, "Default")
	if err := os.MkdirAll(profile, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(profile, "Preferences"), encoded, 0o600)
}
