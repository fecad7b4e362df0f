package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, bytes int64) error {
	for {
		if err := unix.Fallocate(int(file.Fd()), 0, 0, bytes); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
