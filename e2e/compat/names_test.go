package compat

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/fault"
)

// namesFile has every name that a user may have written down, one to a line, after its kind. It may only grow.
const namesFile = "testdata/names.txt"

var update = flag.Bool("update", false, "add today's new names to "+namesFile)

type names map[string]bool

func (n names) add(format string, args ...any) { n[fmt.Sprintf(format, args...)] = true }

// without lists, in order, the names that others lacks.
func (n names) without(others names) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(n)), func(name string) bool { return others[name] })
}

func listedNames(t *testing.T) names {
	listed := names{}
	for line := range strings.Lines(read(t, namesFile)) {
		listed[strings.TrimSpace(line)] = true
	}
	return listed
}

func TestNamesOnlyGrow(t *testing.T) {
	t.Parallel()
	listed := listedNames(t)
	today := namesOf(t, product{harness.Path("."), harness.Binary(t), harness.StartNode}, listed)
	for _, code := range fault.Codes() {
		today.add("error %s %d", code.Name, code.Status)
	}
	for _, ending := range fault.Endings() {
		today.add("ending %s %d", ending.Reason, ending.CloseCode)
	}
	if gone := listed.without(today); len(gone) > 0 {
		t.Errorf("users rely on these, and they are gone; put them back:\n%s", strings.Join(gone, "\n"))
	}
	expectListed(t, today)
}

// expectListed fails the test if the list lacks any of found, or with -update adds them.
func expectListed(t *testing.T, found names) {
	t.Helper()
	listed := listedNames(t)
	switch added := found.without(listed); {
	case len(added) == 0:
	case *update:
		maps.Copy(listed, found)
		write(t, namesFile, strings.Join(listed.without(nil), "\n")+"\n")
	default:
		t.Errorf("these are new; if they are here to stay, run make record-names:\n%s", strings.Join(added, "\n"))
	}
}
