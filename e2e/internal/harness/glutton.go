package harness

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
)

// Glutton serves a page that fetches 640 MiB of zeros, compressed, and then shows the word "full". It returns the page's URL.
func (s *Site) Glutton() string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(make([]byte, 16<<20))
	_ = packer.Close()
	s.HandleFunc("/glutton/zeros", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = w.Write(packed.Bytes())
	})
	s.HandleFunc("/glutton", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<body><script>(async () => {
			for (let i = 0; i < 40; i++) await (await fetch("/glutton/zeros")).body.pipeTo(new WritableStream());
			document.body.innerHTML = "<p>full";
		})()</script>`)
	})
	return s.URL + "/glutton"
}
