package bridge

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

const testID = "00000000-0000-4000-8000-000000000000"

// A rig is a session between a client and a server that a test plays.
type rig struct {
	t              *testing.T
	client, server Transport
	puts           atomic.Int32
	serveFile      chan string // the content of the next file that is fetched; "" is a failure
}

func newRig(t *testing.T) *rig {
	r, sockets := &rig{t: t, serveFile: make(chan string, 1)}, make(chan Transport)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.URL.Path == "/":
			sockets <- accept(w, request)
		case request.Method == http.MethodPut:
			r.puts.Add(1)
		case request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/files/"):
			content := <-r.serveFile
			w.Header().Set("Content-Length", fmt.Sprint(max(len(content), 1)))
			fmt.Fprint(w, content)
		}
	}))
	t.Cleanup(web.Close)
	server, err := NewServer("--url", web.URL, "", t.Logf)
	if err != nil {
		t.Fatal(err)
	}
	fromClient, toBridge := io.Pipe()
	fromBridge, toClient := io.Pipe()
	session, ended := server.NewSession(), make(chan error, 2)
	go func() { ended <- session.Run(t.Context(), Config{}) }()
	go func() { session.Serve(cdp.NewPipe(fromClient, toClient)); ended <- nil }()
	r.client, r.server = cdp.NewPipe(fromBridge, toBridge), <-sockets
	t.Cleanup(func() { _, _, _, _ = r.client.Close(), <-ended, <-ended, r.server.Close() })
	r.answer()
	// A client hears events only once it is served, which a reply shows.
	r.write(r.client, `{"id":1,"method":"A.b"}`)
	r.answer()
	r.read(r.client)
	return r
}

func (r *rig) write(to Transport, format string, args ...any) {
	r.t.Helper()
	if err := to.Write([][]byte{fmt.Appendf(nil, format, args...)}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) read(from Transport) string {
	r.t.Helper()
	data, err := from.Read()
	if err != nil {
		r.t.Fatal(err)
	}
	return string(data)
}

// answer has the server answer a command with its own parameters, which it returns.
func (r *rig) answer() string {
	r.t.Helper()
	var command message
	if err := decode([]byte(r.read(r.server)), &command); err != nil {
		r.t.Fatal(err)
	}
	if command.Params == nil {
		command.Params = []byte("{}")
	}
	r.write(r.server, `{"id":%d,"result":%s}`, *command.ID, command.Params)
	return string(command.Params)
}

func (r *rig) allowDownloads(behavior, folder string) {
	r.write(r.client, `{"id":1,"method":"Browser.setDownloadBehavior","params":{"behavior":%q,"downloadPath":%q}}`, behavior, folder)
	if sent := r.answer(); strings.Contains(sent, folder) {
		r.t.Errorf("the server is told a local path: %s", sent)
	}
	r.read(r.client)
}

func (r *rig) endDownload(id, file, name string) {
	r.write(r.server, `{"method":"Browserpool.downloadEnded","params":{"guid":%q,"file":%q,"suggestedFilename":%q}}`, id, file, name)
	r.write(r.server, `{"method":"Browser.downloadProgress","params":{"guid":%q,"state":"completed","filePath":"/server"}}`, id)
}

func (r *rig) expect(parts ...string) {
	r.t.Helper()
	got := r.read(r.client)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.t.Errorf("the client hears %s, want %s", got, part)
		}
	}
}

func expectFiles(t *testing.T, folder string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(folder); err != nil || len(entries) != want {
		t.Errorf("the folder holds %v (%v), want %d files", entries, err, want)
	}
}

func TestBodiesAndIDsPassUnchanged(t *testing.T) {
	r := newRig(t)
	const body = `{"text":"\ud800<\u00e9", "n":12345678901234567890}`
	r.write(r.client, `{"params":%s,"method":"A.b","id":0}`, body)
	r.answer()
	r.expect(`{"id":0,"result":` + body + `}`)
	r.write(r.client, `not JSON`)
	r.expect(`"code":-32700`)
	r.write(r.client, `{"id":5,"method":"A.b","sessionId":"another's"}`)
	r.expect(`"id":5`, `"code":-32001`)
}

func TestADownloadEndsForItsClientOnlyOnceItsFileIsThere(t *testing.T) {
	r, folder := newRig(t), t.TempDir()
	r.allowDownloads("allow", folder)
	r.endDownload(testID, "downloads/1/"+testID, "a.csv")
	r.write(r.server, `{"method":"Page.loadEventFired","params":{}}`)
	r.expect("Page.loadEventFired")
	r.serveFile <- "a,b"
	r.expect(`"completed"`, filepath.Join(folder, "a.csv"))
	if got, err := os.ReadFile(filepath.Join(folder, "a.csv")); string(got) != "a,b" {
		t.Errorf("the file holds %q (%v)", got, err)
	}

	other := strings.Replace(testID, "0", "1", 1)
	r.endDownload(other, "downloads/1/"+other, "cut.csv")
	r.serveFile <- ""
	r.expect(`"canceled"`)
	expectFiles(t, folder, 1)
}

func TestADownloadGoesOnlyWhereItsClientSaid(t *testing.T) {
	for name, test := range map[string]struct{ behavior, id, file, name string }{
		"a name with a folder":  {"allow", testID, "downloads/1/" + testID, "x/../../a"},
		"an absolute name":      {"allow", testID, "downloads/1/" + testID, "/a"},
		"a hidden name":         {"allow", testID, "downloads/1/" + testID, ".profile"},
		"no name":               {"allow", testID, "downloads/1/" + testID, ""},
		"an id that is a path":  {"allowAndName", "../a", "downloads/a", "a"},
		"a folder nobody named": {"allow", testID, "downloads/2/" + testID, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			r, parent := newRig(t), t.TempDir()
			r.serveFile <- "content"
			r.allowDownloads(test.behavior, filepath.Join(parent, "downloads"))
			r.endDownload(test.id, test.file, test.name)
			r.expect(`"canceled"`)
			expectFiles(t, parent, 0)
		})
	}
}

func TestOnlyAClientsCommandSendsAFileAndOnlyOnce(t *testing.T) {
	r, file := newRig(t), filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const upload = `"method":"DOM.setFileInputFiles","params":{"files":[%q]}}`
	r.write(r.server, `{`+upload, file)
	r.expect("DOM.setFileInputFiles")
	if r.puts.Load() != 0 {
		t.Error("a message from the server had a file sent")
	}
	var names []string
	for _, content := range []string{"one", "one", "two"} { // of one size and date
		if err := errors.Join(os.WriteFile(file, []byte(content), 0o600), os.Chtimes(file, time.Time{}, time.Unix(1, 0))); err != nil {
			t.Fatal(err)
		}
		r.write(r.client, `{"id":1,`+upload, file)
		names = append(names, r.answer())
		r.expect(`{"files":["uploads/`, `/a.csv"]}`)
	}
	if names[0] != names[1] || names[1] == names[2] {
		t.Errorf("a file, the same again and a changed one are named %v", names)
	}
	for path, want := range map[string]string{os.DevNull: "neither a file nor a folder", t.TempDir(): "holds no files", "": "empty"} {
		r.write(r.client, `{"id":1,`+upload, path)
		r.expect(`"error"`, want)
	}
	if got := r.puts.Load(); got != 2 {
		t.Errorf("%d files were sent, want 2", got)
	}
}
