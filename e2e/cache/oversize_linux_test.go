package cache

import (
	"fmt"
	"net/http"
	"os"
	"testing"
)

func TestAnOversizeBodyOfUnknownLengthStopsPassingThroughTheNode(t *testing.T) {
	t.Parallel()
	const pieces, piece = 64, 1 << 20
	node, o, next := startNode(t, "--cache-size=1MiB"), startOrigin(t), make(chan struct{}, pieces)
	o.HandleFunc("/long.wasm", func(w http.ResponseWriter, r *http.Request) {
		for o.serveFile(w, r); http.NewResponseController(w).Flush() == nil; {
			select {
			case <-next:
				_, _ = w.Write(make([]byte, piece))
			case <-r.Context().Done():
				return
			}
		}
	})
	bytesRead := func() (count int) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", node.PID()))
		if _, err := fmt.Sscanf(string(text), "rchar: %d", &count); err != nil {
			t.Fatal(err)
		}
		return count
	}
	b := open(t, node.URL(shared), o.URL+"/")
	b.Eval(`fetch("/long.wasm").then(r => { self.reader = r.body.getReader(); return self.count = 0 })`)
	before := bytesRead()
	for i := range pieces {
		next <- struct{}{}
		b.Eval(fmt.Sprintf(`(async () => { while (count < %d) count += (await reader.read()).value.length; return 0 })()`, (i+1)*piece))
	}
	if passed := bytesRead() - before; passed > pieces*piece/2 {
		t.Errorf("the node read %d MiB of a body of %d", passed>>20, pieces)
	}
	b.expect("/after.js", "1")
	b.leave(node)
	visit(t, node, o.URL+"/", "/after.js", "1", shared)
}
