package harness

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// LastRelease is the commit that today's code must work beside. After changing it, run make record-release.
const LastRelease = "91ff70a"

// A Starter is [StartNode] or [StartReleasedNode].
type Starter func(t testing.TB, flags ...string) *Node

var unpackRelease = sync.OnceValues(func() (string, error) {
	source := Path("bin/releases/" + LastRelease)
	if _, err := os.Stat(source); err == nil {
		return source, nil
	}
	// It gets its name only once it is whole.
	partial, archive := source+".partial", source+".tar"
	defer os.Remove(archive)
	if err := errors.Join(os.MkdirAll(partial, 0o755), run(root, "git", "archive", "-o", archive, LastRelease)); err != nil {
		return "", err
	}
	if err := run(partial, "tar", "-xf", archive); err != nil {
		return "", err
	}
	return source, os.Rename(partial, source)
})

// ReleasedSource is the folder of the last release's files. It needs git's history, which CI may lack.
func ReleasedSource(t testing.TB) string {
	t.Helper()
	source, err := unpackRelease()
	if err != nil {
		t.Fatalf("unpack commit %s (a shallow clone needs git fetch --unshallow): %v", LastRelease, err)
	}
	return source
}

// ReleasedBinary is [Binary] for the last release.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	return build(t, filepath.Join(ReleasedSource(t), mainProgram), filepath.Join(binDir, LastRelease, mainProgram), "-buildvcs=false")
}

// StartReleasedNode is [StartNode] for the last release.
func StartReleasedNode(t testing.TB, flags ...string) *Node {
	t.Helper()
	cmd := ServeCommand(t, flags...)
	cmd.Path = ReleasedBinary(t)
	cmd.Args[0] = cmd.Path
	return StartNodeBy(t, cmd)
}
