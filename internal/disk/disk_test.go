package disk

import (
	"fmt"
	"io/fs"
	"math"
	"strings"
	"syscall"
	"testing"
)

func TestClientsStopBeforeTheReserveAndSavingGoesOnIntoIt(t *testing.T) {
	for _, test := range []struct {
		space                Space
		room, check, unspent bool
	}{
		{Space{Free: 160, Reserve: 100}, true, true, true},
		{Space{Free: 159, Reserve: 100}, false, true, true},
		{Space{Free: 99, Reserve: 100}, false, false, true},
		{Space{Free: 100 / ballastShare, Reserve: 100}, false, false, false},
		{Space{freeFiles: 150, reservedFiles: 100}, true, true, true},
		{Space{freeFiles: 149, reservedFiles: 100}, false, true, true},
		{Space{freeFiles: 99, reservedFiles: 100}, false, false, true},
		{Space{freeFiles: 49, reservedFiles: 100}, false, false, false},
		{Space{}, true, true, true},
	} {
		s := test.space
		if (s.Room(10) == nil) != test.room || (s.Check() == nil) != test.check || (s.Spent() == nil) != test.unspent {
			t.Errorf("%+v: %v; %v; %v", test, s.Room(10), s.Check(), s.Spent())
		}
	}
	if (Space{Free: 1000, Reserve: 100}).Room(math.MaxInt64) == nil {
		t.Error("there is room for the largest size")
	}
}

func TestAFolderThatIsYetToBeMadeHasItsParentsDisk(t *testing.T) {
	dir := t.TempDir()
	if got := Measure(dir + "/a/b").Reserve; got == 0 || got != Measure(dir).Reserve {
		t.Errorf("its reserve is %d", got)
	}
}

func TestTheFileSystemsRefusalsAreExplainedWithoutPaths(t *testing.T) {
	for _, errno := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		err := fmt.Errorf("save: %w", &fs.PathError{Op: "write", Path: "/secret", Err: errno})
		if told := Explain(err); !IsFull(err) || !IsFull(told) || strings.Contains(told.Error(), "/secret") {
			t.Errorf("%v is told as %v", err, told)
		}
	}
}
