//go:build release

package compat

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var record = flag.Bool("record", false, "write the files that the last release's folder in testdata lacks")

// perMachine matches the texts that mean nothing outside the run that recorded them.
var perMachine = regexp.MustCompile(`"(node|path|` + strings.Join(perRun, "|") + `)":"[^"]+"`)

// expectRecorded returns one of the last release's files. With -record it first writes it, if there is none.
func expectRecorded(t *testing.T, name, content string) string {
	path := filepath.Join("testdata", harness.LastRelease, name)
	if _, err := os.Stat(path); *record && os.IsNotExist(err) && !t.Failed() {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		write(t, path, content)
	}
	return read(t, path)
}

func TestRecordOfTheLastReleaseHasItsAPI(t *testing.T) {
	t.Parallel()
	source := harness.ReleasedSource(t)
	imports := importerOf(t, source)
	api := apiOf(t, source, imports)
	for _, change := range breakingChanges(t, imports, api, expectRecorded(t, apiFile, api)) {
		t.Errorf("in the record, %s", change)
	}
}

func TestRecordOfTheLastReleaseHasItsNames(t *testing.T) {
	t.Parallel()
	expectListed(t, namesOf(t, product{harness.ReleasedSource(t), harness.ReleasedBinary(t), harness.StartReleasedNode}, listedNames(t)))
}

func TestRecordOfTheLastReleaseHasItsMessages(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	said := map[string]object{}
	// Its nodes have stopped, and so said their last, when the subtest returns.
	t.Run("conversation", func(t *testing.T) {
		converse(t, harness.StartReleasedNode, harness.StartReleasedNode, func(key string, message object) object {
			mu.Lock()
			defer mu.Unlock()
			if said[key] == nil {
				said[key] = harness.Decode[object](t, perMachine.ReplaceAllString(string(encode(message)), `"$1":"*"`))
			}
			return message
		})
	})
	mu.Lock()
	defer mu.Unlock()
	content, err := json.MarshalIndent(said, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	recorded := harness.Decode[map[string]object](t, expectRecorded(t, fleetFile, string(content)+"\n"))
	for key := range said {
		if recorded[key] == nil {
			t.Errorf("the record lacks %s", key)
		}
	}
}
