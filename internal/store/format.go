package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/seal"
)

// A format is the version of all that is stored, results included. Every call to a backend names the one that
// it expects, and fails with [otherFormat] if the store has another.
//
// Format 1 is in the clear. Format 2 has the same records, some or all of them sealed, and is spelt with the id of each
// key that one may be under. So a node that lacks a key, or a release that knows of none, leaves the whole store alone.
type format struct {
	keys []string
	// settling is set while all records are brought under one key. A node that writes under another clears it.
	settling, pass string
}

const plainFormat, sealedFormat, settlingWord = "1", "2", "settling"

// otherFormat is the format that a store turned out to have.
type otherFormat string

func (found otherFormat) Error() string {
	return fmt.Sprintf("they are stored in format %s, which this release cannot read; upgrade this node", string(found))
}

func parseFormat(text string) (f format, err error) {
	if text == plainFormat {
		return format{keys: []string{seal.None}}, nil
	}
	text, settling, _ := strings.Cut(text, " "+settlingWord+" ")
	words := strings.Fields(text)
	if len(words) < 2 || words[0] != sealedFormat {
		return f, otherFormat(text)
	}
	f.keys = words[1:]
	f.settling, f.pass, _ = strings.Cut(settling, " ")
	return f, nil
}

func (f format) String() string {
	words := append([]string{sealedFormat}, f.keys...)
	switch {
	case f.isUnder(seal.None):
		return plainFormat
	case f.settling != "":
		words = append(words, settlingWord, f.settling, f.pass)
	}
	return strings.Join(words, " ")
}

func (f format) isUnder(key string) bool { return len(f.keys) == 1 && f.keys[0] == key }

func (f format) needsOtherThan(key string) bool {
	return slices.ContainsFunc(f.keys, func(other string) bool { return other != key && other != seal.None })
}

// writing is the format that a write under this key leaves.
func (f format) writing(key string) format {
	if !slices.Contains(f.keys, key) {
		f.keys = append(slices.Clone(f.keys), key)
	}
	if f.settling != key {
		f.settling, f.pass = "", ""
	}
	return f
}
