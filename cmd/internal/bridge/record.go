package bridge

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

// recordListVariable names a file to which each session adds a line, since most launchers hide a browser's standard error.
const recordListVariable = "BROWSERPOOL_RECORD_LIST"

// announceRecord tells the user where a session's record is. A server that keeps none gives no address.
func (s *Server) announceRecord(address string, labels []string) {
	if address == "" {
		return
	}
	line := operator.PlainLine("record " + address + " " + strings.Join(labels, " "))
	s.report("%s", line)
	if s.recordList != "" {
		if err := appendLine(s.recordList, line); err != nil {
			s.report("cannot add to %s: %v", recordListVariable, err)
		}
	}
}

// appendLine writes once, so that the lines of several workers don't mix. It does not wait for a named pipe's reader.
func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o644) //nolint:gosec // the user's own file, with no secret
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}
