package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, bytes int64) error {
	return unix.FcntlFstore(file.Fd(), unix.F_PREALLOCATE, &unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: bytes})
}
