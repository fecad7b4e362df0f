package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/browserpool/browserpool/cdp"
)

var errNoPipes = errors.New("--remote-debugging-pipe needs pipes on descriptors 3 and 4, or in --remote-debugging-io-pipes; start this program from a tool that launches Chrome")

// openPipe returns the transport to the launcher. chromedriver names two handles, and Node passes descriptors.
func openPipe(line commandLine) (cdp.Transport, error) {
	var commands, replies windows.Handle
	if line.handles == "" {
		commands, replies = inherited(3), inherited(4)
	} else if _, err := fmt.Sscanf(line.handles, "%d,%d", &commands, &replies); err != nil {
		return nil, errNoPipes
	}
	for _, handle := range []windows.Handle{commands, replies} {
		if kind, err := windows.GetFileType(handle); err != nil || kind != windows.FILE_TYPE_PIPE {
			return nil, errNoPipes
		}
	}
	return cdp.NewPipe(os.NewFile(uintptr(commands), "commands"), os.NewFile(uintptr(replies), "replies")), nil
}

// startupInfo is STARTUPINFO with the two members that the C runtime passes descriptors in, which package windows leaves unnamed.
type startupInfo struct {
	_           uint32
	_           [3]*uint16
	_           [8]uint32
	_           uint16
	size        uint16
	descriptors *byte
	_           [3]windows.Handle
}

// inherited returns a descriptor's handle, or 0. The table is a count, a byte of flags for each, and then a handle for each.
func inherited(descriptor int) windows.Handle {
	const countBytes, handleBytes = 4, int(unsafe.Sizeof(windows.Handle(0)))
	var info startupInfo
	_ = windows.GetStartupInfo((*windows.StartupInfo)(unsafe.Pointer(&info))) // it cannot fail
	if info.descriptors == nil || info.size < countBytes {
		return 0
	}
	table := unsafe.Slice(info.descriptors, info.size)
	count := int(binary.LittleEndian.Uint32(table))
	if descriptor >= count || countBytes+count*(1+handleBytes) > len(table) {
		return 0
	}
	// Only the low 32 bits of a handle count.
	return windows.Handle(binary.LittleEndian.Uint32(table[countBytes+count+descriptor*handleBytes:]))
}
