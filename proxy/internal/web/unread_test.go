package web

import (
	"bufio"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

// The caller is like Python's urllib, which sends all of a body before it reads.
func TestARefusalReachesACallerWhoIsStillSending(t *testing.T) {
	router := New(Config{Refused: func(string, string) {}}, tenant.NewRoster(nil), slog.New(slog.DiscardHandler))
	router.Handle("PUT /limited", func(w http.ResponseWriter, r *http.Request, _ string) error {
		r.Body = http.MaxBytesReader(w, r.Body, 1)
		_, err := r.Body.Read(make([]byte, 2))
		return fault.BadFile.Errorf("%v", err)
	})
	server := httptest.NewServer(router)
	defer server.Close()
	body := make([]byte, 16<<20) // more than the sockets' buffers hold
	for path, want := range map[string]int{"/nothing": http.StatusNotFound, "/limited": http.StatusBadRequest} {
		for _, connection := range []string{"close", "keep-alive"} {
			conn, err := net.Dial("tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: localhost\r\nConnection: %s\r\nContent-Length: %d\r\n\r\n", path, connection, len(body))
			if _, err := conn.Write(body); err != nil {
				t.Fatalf("%s, %s: %v", path, connection, err)
			}
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				t.Fatalf("%s, %s: %v", path, connection, err)
			}
			if response.Body.Close(); response.StatusCode != want {
				t.Errorf("%s, %s: got %d, want %d", path, connection, response.StatusCode, want)
			}
		}
	}
}
