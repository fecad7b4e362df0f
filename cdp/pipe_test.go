package cdp

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"
)

func TestAWriteThatMayNotWaitIsWholeOrNotAtAll(t *testing.T) {
	chrome, ours, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer chrome.Close()
	p, _ := NewPipe(io.NopCloser(nil), ours).(*pipe)
	if p.writeNow(make([]byte, atomicWrite)) {
		t.Error("a message that the pipe could cut was written")
	}
	var want []byte
	for i := 0; ; i++ { // until the pipe is full
		message := fmt.Appendf(nil, `{"id":%0333d}`, i)
		if !p.writeNow(message) {
			break
		}
		want = append(append(want, message...), 0)
	}
	ours.Fd() // this makes it a pipe whose writes block
	if blocking, _ := NewPipe(io.NopCloser(nil), ours).(*pipe); blocking.raw != nil {
		t.Error("a pipe that blocks would be written under the lock")
	}
	ours.Close()
	if got, err := io.ReadAll(chrome); err != nil || len(want) == 0 || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes of %d: %v", len(got), len(want), err)
	}
}
