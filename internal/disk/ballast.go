package disk

import (
	"errors"
	"os"
)

// ballastShare of the reserve is really set aside.
const ballastShare = 8

// A Ballast is space that other programs can't take, to be given up when they have taken the rest. It is a file
// with no name, so it goes with the process. The zero value holds none. It is not safe for concurrent use.
type Ballast struct {
	file  *os.File
	bytes int64
}

// Trim measures the disk of dir, counting the ballast as free. It holds the ballast if the disk has room, and otherwise drops it.
func (b *Ballast) Trim(dir string) Space {
	space := Measure(dir)
	space.Free += b.bytes
	if space.Check() != nil {
		b.Drop()
	} else if b.file == nil && space.Reserve > 0 {
		b.take(dir, space.Reserve/ballastShare)
	}
	return space
}

// take goes without on a file system that can't set space aside.
func (b *Ballast) take(dir string, bytes int64) {
	file, err := os.CreateTemp(dir, ".ballast-")
	if err != nil {
		return
	}
	b.file = file
	if errors.Join(os.Remove(file.Name()), allocate(file, bytes)) == nil {
		b.bytes = bytes
	}
}

// Drop frees the space.
func (b *Ballast) Drop() {
	if b.file != nil {
		_ = b.file.Truncate(0) // a child between fork and exec would keep the file
		_ = b.file.Close()
	}
	*b = Ballast{}
}
