// Package seal encrypts what is stored, with the operator's keys.
//
// A sealed value is a mark, its key's id, a salt, and AES-256-GCM under a key made from that salt, so there is no limit on
// how many one key may seal. It opens only for the purpose that it was sealed for. Whatever lacks the mark is in the clear.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	// None stands for no encryption, both in place of a key and as an id.
	None = "none"

	// Anomaly is the name under which /health reports [ErrNoKey].
	Anomaly = "encryption_key_missing"

	minKeyLength = 16

	// All of these are part of the stored formats.
	mark            = "\x00sealed1"
	idLength        = 8
	saltLength      = 16
	documentVersion = 2
)

// ErrNoKey is wrapped by the error for a value whose key was not given.
var ErrNoKey = errors.New("this node's --encryption-key lacks")

var errDamaged = errors.New("it is sealed, and has been damaged or moved")

// Keys seal with the first of them, and open with any. With none, or with [None] first, they seal nothing.
type Keys []key

type key struct {
	id     string
	secret []byte
}

// Check reports a key that is too short to be safe.
func Check(texts []string) error {
	for i, text := range texts {
		if text != None && len(text) < minKeyLength {
			return fmt.Errorf("--encryption-key: key %d has fewer than %d characters (a space or a comma begins the next); make one with: openssl rand -base64 32", i+1, minKeyLength)
		}
	}
	return nil
}

// New takes keys that pass [Check].
func New(texts []string) (keys Keys) {
	for _, text := range texts {
		k := key{id: None}
		if text != None {
			k.secret = must(hkdf.Extract(sha256.New, []byte(text), []byte("browserpool")))
			k.id = hex.EncodeToString(must(hkdf.Expand(sha256.New, k.secret, "id", idLength/2)))
		}
		keys = append(keys, k)
	}
	return keys
}

// must is for calls that fail only on a length that is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (k key) cipher(salt []byte) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(must(hkdf.Expand(sha256.New, k.secret, string(salt), 32))))))
}

// Current is the id of the key that seals. An id is no secret.
func (keys Keys) Current() string {
	if len(keys) == 0 {
		return None
	}
	return keys[0].id
}

// Need fails unless what was sealed under this id can be opened.
func (keys Keys) Need(id string) error {
	if id != None && keys.index(id) < 0 {
		return fmt.Errorf("the key %q is needed, which %w; nothing is lost, so add that key", id, ErrNoKey)
	}
	return nil
}

func (keys Keys) index(id string) int {
	return slices.IndexFunc(keys, func(k key) bool { return k.id == id })
}

// Seal returns a value as it is to be stored.
func (keys Keys) Seal(purpose string, value []byte) []byte {
	if keys.Current() == None {
		return value
	}
	salt := make([]byte, saltLength)
	rand.Read(salt)
	return keys[0].cipher(salt).Seal(slices.Concat([]byte(mark+keys[0].id), salt), nil, value, []byte(purpose))
}

// Open returns a stored value in the clear.
func (keys Keys) Open(purpose string, stored []byte) ([]byte, error) {
	rest, marked := bytes.CutPrefix(stored, []byte(mark))
	if !marked {
		return stored, nil
	}
	if len(rest) < idLength+saltLength {
		return nil, errDamaged
	}
	id, salt := string(rest[:idLength]), rest[idLength:idLength+saltLength]
	if err := keys.Need(id); err != nil {
		return nil, err
	}
	value, err := keys[keys.index(id)].cipher(salt).Open(nil, nil, rest[idLength+saltLength:], []byte(purpose))
	if err != nil {
		return nil, errDamaged
	}
	return value, nil
}

// KeyOf is the id of the key that a stored value needs.
func KeyOf(stored []byte) string {
	if rest, marked := bytes.CutPrefix(stored, []byte(mark)); marked && len(rest) >= idLength {
		return string(rest[:idLength])
	}
	return None
}

// An envelope stands in for a JSON document that has a version, so that a release without encryption refuses it as newer.
type envelope struct {
	Version int    `json:"version"`
	Sealed  []byte `json:"sealed"`
}

// SealDocument is Seal for a JSON object with a version of 1.
func (keys Keys) SealDocument(purpose string, document []byte) []byte {
	if keys.Current() == None {
		return document
	}
	return must(json.Marshal(envelope{documentVersion, keys.Seal(purpose, document)}))
}

// OpenDocument leaves it to the caller to refuse a document that is damaged, or of a later version.
func (keys Keys) OpenDocument(purpose string, stored []byte) ([]byte, error) {
	if sealed := unwrap(stored); sealed != nil {
		return keys.Open(purpose, sealed)
	}
	return stored, nil
}

// KeyOfDocument is KeyOf for a document.
func KeyOfDocument(stored []byte) string { return KeyOf(unwrap(stored)) }

func unwrap(stored []byte) []byte {
	var e envelope
	if !bytes.Contains(stored, []byte(`"sealed"`)) || json.Unmarshal(stored, &e) != nil || e.Version != documentVersion || KeyOf(e.Sealed) == None {
		return nil
	}
	return e.Sealed
}
