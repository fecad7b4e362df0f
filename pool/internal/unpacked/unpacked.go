// Package unpacked reads and copies the folders of unpacked extensions.
package unpacked

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const manifestName = "manifest.json"

// A Manifest is what we need to know of an extension.
type Manifest struct {
	ID, Name, Version string
	// Permissions include those that it may ask for later.
	Permissions []string
}

// Snapshot copies an extension to a new folder. Chrome derives the id of one that has no key from
// its path, so the copy is given a key made from name, and has the same id wherever it is.
func Snapshot(name, from, to string) (Manifest, error) {
	var members map[string]json.RawMessage
	var manifest struct {
		Name, Version, Key string
		Permissions        []json.RawMessage
		Optional           []json.RawMessage `json:"optional_permissions"`
		Locale             string            `json:"default_locale"`
	}
	if err := readJSON(filepath.Join(from, manifestName), &members, &manifest); err != nil {
		return Manifest{}, err
	}
	if members == nil {
		return Manifest{}, errors.New(manifestName + " holds no object")
	}
	if manifest.Key == "" {
		manifest.Key = base64.StdEncoding.EncodeToString([]byte("browserpool extension " + name))
		members["key"] = json.RawMessage(`"` + manifest.Key + `"`)
	}
	id, err := idOf(manifest.Key)
	if err != nil {
		return Manifest{}, err
	}
	keyed, err := json.Marshal(members)
	if err == nil {
		err = Copy(from, to)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(to, manifestName), keyed, 0o600)
	}
	m := Manifest{ID: id, Name: translate(manifest.Name, filepath.Join(to, "_locales", manifest.Locale)), Version: manifest.Version}
	for _, raw := range slices.Concat(manifest.Permissions, manifest.Optional) {
		var permission string
		if json.Unmarshal(raw, &permission) == nil { // a few are objects
			m.Permissions = append(m.Permissions, permission)
		}
	}
	return m, err
}

var stringOrComment = regexp.MustCompile(`"(?:\\.|[^"\\])*"|//.*|/\*(?s:.*?)\*/`)

// readJSON decodes a file into each of values. Like Chrome, it passes over comments and a byte order mark.
func readJSON(path string, values ...any) error {
	if info, err := os.Stat(path); err != nil {
		return fmt.Errorf("%w; name the folder that has the manifest, and unzip a .zip or .crx first", err)
	} else if !info.Mode().IsRegular() || info.Size() > maxBytes {
		return fmt.Errorf("%s is not a file of up to %d MiB", path, maxBytes>>20)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := stringOrComment.ReplaceAllStringFunc(strings.TrimPrefix(string(content), "\ufeff"), func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " "
	})
	for _, value := range values {
		if err := json.Unmarshal([]byte(text), value); err != nil {
			return fmt.Errorf("%s is malformed: %w", path, err)
		}
	}
	return nil
}

var pemFrame = regexp.MustCompile(`-----[A-Z ]+-----|\s`)

// idOf spells the first half of a key's hash with the letters a to p.
func idOf(key string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(pemFrame.ReplaceAllString(key, ""))
	if err != nil {
		return "", fmt.Errorf("the key in %s is not base64: %w", manifestName, err)
	}
	sum := sha256.Sum256(decoded)
	var id []byte
	for _, b := range sum[:16] {
		id = append(id, 'a'+b>>4, 'a'+b&15)
	}
	return string(id), nil
}

var placeholder = regexp.MustCompile(`__MSG_(\w+?)__`)

// translate fills in text from a locale's folder. A fault in that is Chrome's to report.
func translate(text, locale string) string {
	var messages map[string]struct{ Message string }
	_ = readJSON(filepath.Join(locale, "messages.json"), &messages)
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		for key, m := range messages {
			if strings.EqualFold("__MSG_"+key+"__", match) {
				return m.Message
			}
		}
		return match
	})
}
