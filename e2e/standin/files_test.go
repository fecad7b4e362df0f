package standin

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const quota = 2 << 20

// bytesOf is text that differs along its whole length.
func bytesOf(size int) string { return longText()[:size] }

var longText = sync.OnceValue(func() string {
	var text []byte
	for i := int64(0); len(text) < 4*quota; i++ {
		text = append(strconv.AppendInt(text, i, 10), 0, 0xff)
	}
	return string(text)
})

// startFileSite adds /file?size=N, which with &hold never ends and gives no length.
func startFileSite(t *testing.T) *harness.Site {
	site := harness.StartSite(t)
	site.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		w.Header().Set("Content-Disposition", `attachment; filename="data 1.bin"`)
		if !r.Form.Has("hold") {
			w.Header().Set("Content-Length", strconv.Itoa(size))
		}
		_, _ = io.WriteString(w, bytesOf(size))
		if r.Form.Has("hold") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	return site
}

// A session is a tenant's, with a page on the site.
type session struct {
	t      *testing.T
	node   *harness.Node
	name   string
	conn   *harness.Conn
	page   *harness.Page
	nEnded int
}

func openSession(t *testing.T, node *harness.Node, site *harness.Site, name string, options ...string) *session {
	t.Helper()
	conn := harness.Connect(t, node.URL(append(options, "session="+name)...))
	return &session{t: t, node: node, name: name, conn: conn, page: conn.NewPage(site.URL)}
}

func (s *session) expect(status int, method, file string, body io.Reader) string {
	s.t.Helper()
	response := harness.Do(s.t, s.node.Request(method, "/sessions/"+s.name+"/files/"+file, body))
	if response.Status != status {
		s.t.Fatalf("%s %s: %d %.300s, want %d", method, file, response.Status, response.Body, status)
	}
	return response.Body
}

// upload returns what the page reads of the file at path.
func (s *session) upload(path string) (string, error) {
	var input struct{ Result struct{ ObjectID string } }
	s.conn.Must(s.page.SessionID, "Runtime.evaluate", harness.Params{"expression": "picker = Object.assign(document.createElement('input'), {type: 'file'})"}, &input)
	if err := s.conn.Call(s.page.SessionID, "DOM.setFileInputFiles", harness.Params{"objectId": input.Result.ObjectID, "files": []string{path}}, nil); err != nil {
		return "", err
	}
	return s.page.Eval("picker.files[0].text().then(text => picker.files[0].name + ': ' + text)"), nil
}

func (s *session) allowDownloads(behavior, path string) {
	s.conn.Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": behavior, "downloadPath": path, "eventsEnabled": true}, nil)
}

func (s *session) startDownload(query string) {
	s.page.Eval("Object.assign(document.createElement('a'), {href: '/file?" + query + "', download: ''}).click(), 0")
}

type progress struct{ GUID, State, FilePath string }

// download returns the download's last event.
func (s *session) download(query string) progress {
	s.t.Helper()
	s.startDownload(query)
	var ended []progress
	harness.Eventually(s.t, func() error {
		ended = nil
		for _, event := range s.conn.Events("Browser.downloadProgress") {
			if p := harness.Decode[progress](s.t, string(event.Params)); p.State != "inProgress" {
				ended = append(ended, p)
			}
		}
		if len(ended) <= s.nEnded {
			return errors.New("the download has not ended")
		}
		return nil
	})
	if s.nEnded++; len(ended) != s.nEnded {
		s.t.Fatalf("%d downloads have these ends: %v", s.nEnded, ended)
	}
	return ended[s.nEnded-1]
}

// awaitEmpty waits until the whole quota is free, and nothing is on disk.
func (s *session) awaitEmpty() {
	s.t.Helper()
	var stored harness.Response
	harness.Eventually(s.t, func() error {
		if stored = harness.Do(s.t, s.node.Request("PUT", "/sessions/"+s.name+"/files/all", strings.NewReader(bytesOf(quota)))); stored.Status != 201 {
			return errors.New(stored.Body)
		}
		return nil
	})
	s.expect(204, "DELETE", "all", nil)
	folder := filepath.Dir(harness.Decode[struct{ Path string }](s.t, stored.Body).Path)
	harness.Eventually(s.t, func() error {
		return filepath.WalkDir(folder, func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				err = errors.New(path + " is left")
			}
			return err
		})
	})
}

func TestSessionFolders(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := startFileSite(t)
		f := startFarm(t, "--chrome="+chrome, "--session-quota=2MiB")
		web := f.as("web")

		t.Run("an upload arrives whole, and any other path is an error", func(t *testing.T) {
			s, neighbour := openSession(t, web, site, "up"), openSession(t, web, site, "neighbour")
			const name = "in/Résumé 100% #1?.txt"
			escaped := (&url.URL{Path: name}).EscapedPath()
			stored := harness.Decode[struct{ Name, Path string }](t, s.expect(201, "PUT", escaped, strings.NewReader("a,b\r\n")))
			for _, path := range []string{stored.Path, name} {
				if got, err := s.upload(path); got != filepath.Base(name)+": a,b\r\n" {
					t.Errorf("from %s the page reads %q (%v)", path, got, err)
				}
			}
			outside := filepath.Join(t.TempDir(), "outside.txt")
			write(t, outside, "the host's")
			for _, path := range []string{outside, stored.Path, "absent.txt", name} {
				if got, err := neighbour.upload(path); err == nil || !strings.Contains(err.Error(), "PUT /sessions/") {
					t.Errorf("from %s another session reads %q (%v)", path, got, err)
				}
			}
			s.expect(400, "PUT", "in", strings.NewReader("x"))
			s.expect(400, "PUT", escaped+"/below", strings.NewReader("x"))
			s.expect(400, "PUT", "a%00b", strings.NewReader("x"))
			s.expect(400, "PUT", "a?modified=today", strings.NewReader("x"))

			s.conn.Close()
			harness.Eventually(t, func() error {
				if _, err := os.Stat(strings.TrimSuffix(stored.Path, name)); !errors.Is(err, os.ErrNotExist) {
					return errors.New("the folder has outlived its session")
				}
				return nil
			})
			s.expect(404, "GET", escaped, nil)
		})

		t.Run("a download is its tenant's alone", func(t *testing.T) {
			s := openSession(t, web, site, "down")
			s.allowDownloads("allow", "/home/me/Downloads")
			if end := s.download("size=1500000"); end.State != "completed" {
				t.Fatalf("the download is %s", end.State)
			}
			if s.expect(200, "GET", "data%201.bin", nil) != bytesOf(1500000) {
				t.Error("the download's bytes differ")
			}
			if list := s.expect(200, "GET", "", nil); !strings.Contains(list, `{"name":"data 1.bin",`) || !strings.Contains(list, `"bytes":1500000}]`) {
				t.Errorf("the folder lists %s", list)
			}
			stranger := &session{t: t, node: f.as("api"), name: s.name}
			stranger.expect(404, "GET", "data%201.bin", nil)
			stranger.expect(404, "GET", "", nil)
			stranger.expect(404, "DELETE", "data%201.bin", nil)
			stranger.expect(404, "PUT", "data%201.bin", strings.NewReader("x"))
			s.expect(204, "DELETE", "data%201.bin", nil)
			s.awaitEmpty()
		})

		t.Run("uploads and downloads share the quota", func(t *testing.T) {
			s := openSession(t, web, site, "full")
			s.allowDownloads("allowAndName", "got")
			s.expect(201, "PUT", "most", strings.NewReader(bytesOf(quota-100)))
			if said := s.expect(413, "PUT", "more", strings.NewReader(bytesOf(101))); !strings.Contains(said, "--session-quota") {
				t.Errorf("the refusal is %s", said)
			}
			s.expect(413, "PUT", "more", io.MultiReader(strings.NewReader(bytesOf(101)))) // of no stated length
			for query, want := range map[string]string{"size=101": "canceled", "size=3000000": "canceled", "size=300000&hold": "canceled", "size=100": "completed"} {
				end := s.download(query)
				if end.State != want {
					t.Errorf("with 100 bytes left, the download %s is %s", query, end.State)
				}
				if want == "completed" {
					s.expect(204, "DELETE", "got/"+end.GUID, nil)
				}
			}
			s.expect(204, "DELETE", "most", nil)
			s.awaitEmpty()
		})

		t.Run("a download that nobody listens to is bounded too", func(t *testing.T) {
			s := openSession(t, web, site, "deaf", "mode=dedicated")
			s.conn.Must(s.page.SessionID, "Page.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": "."}, nil)
			s.startDownload("size=3000000&hold")
			harness.Eventually(t, func() error {
				for _, record := range f.host.Logs("download cancelled") {
					if record.Text("session") == "deaf" {
						return nil
					}
				}
				return errors.New("the download goes on")
			})
			s.awaitEmpty()
		})

		t.Run("so is one from a frame of a page that reports nothing", func(t *testing.T) {
			cancelled := make(chan struct{})
			site.HandleFunc("/stray", func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Disposition", "attachment")
				_, _ = w.Write(make([]byte, 17<<20))
				<-r.Context().Done()
				close(cancelled)
			})
			s := openSession(t, web, site, "stray")
			s.allowDownloads("allow", ".")
			s.conn.Must(s.page.SessionID, "Page.disable", nil, nil)
			s.page.Eval(`for (const src of ["/report.txt", "/stray"]) document.body.append(Object.assign(document.createElement("iframe"), {src})); 0`)
			select {
			case <-cancelled:
			case <-time.After(harness.Patience):
				t.Fatal("the download goes on")
			}
			harness.Eventually(t, func() error {
				if got := harness.Do(t, web.Request("DELETE", "/sessions/stray/files/report.txt", nil)); got.Status != 204 {
					return errors.New(got.Body)
				}
				return nil
			})
			s.awaitEmpty()
		})

		t.Run("a context's end gives back its downloads' room", func(t *testing.T) {
			s := openSession(t, web, site, "gone")
			var made struct{ BrowserContextID string }
			s.conn.Must("", "Target.createBrowserContext", nil, &made)
			s.conn.Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": ".", "eventsEnabled": true, "browserContextId": made.BrowserContextID}, nil)
			s.conn.Must("", "Target.createTarget", harness.Params{"url": site.URL + "/file?size=300000&hold", "browserContextId": made.BrowserContextID}, nil)
			harness.Eventually(t, func() error {
				for _, event := range s.conn.Events("Browser.downloadProgress") {
					if harness.Decode[struct{ ReceivedBytes float64 }](t, string(event.Params)).ReceivedBytes > 0 {
						return nil
					}
				}
				return errors.New("nothing has been downloaded")
			})
			s.conn.Must("", "Target.disposeBrowserContext", harness.Params{"browserContextId": made.BrowserContextID}, nil)
			s.awaitEmpty()
		})

		t.Run("through the stand-in, downloads leave the folder as they end", func(t *testing.T) {
			chrome, local := launch(t, web.URL("session=bridged")), t.TempDir()
			conn := harness.Connect(t, chrome.socket.String())
			s := &session{t: t, node: web, name: "bridged", conn: conn, page: conn.NewPage(site.URL)}
			s.allowDownloads("allow", local)
			for size := quota - 1; size <= quota; size++ {
				end := s.download(fmt.Sprint("size=", size))
				if got, err := os.ReadFile(end.FilePath); end.FilePath != filepath.Join(local, "data 1.bin") || string(got) != bytesOf(size) {
					t.Errorf("after %+v there are %d bytes (%v), want %d", end, len(got), err, size)
				}
			}
			if end := s.download(fmt.Sprint("size=", quota+1)); end.State != "canceled" {
				t.Errorf("a download over the quota is %s", end.State)
			}
			chrome.awaitLine(`"data 1.bin" is cancelled.*--session-quota`)
			large := filepath.Join(local, "large")
			write(t, large, bytesOf(4*quota))
			if _, err := s.upload(large); err == nil || !strings.Contains(err.Error(), "--session-quota") {
				t.Errorf("an upload over the quota gets %v", err)
			}
			s.awaitEmpty()
		})
	})
}
