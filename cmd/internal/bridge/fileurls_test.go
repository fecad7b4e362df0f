package bridge

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// inFolderWithFiles makes the working folder one with some files, beside the file outside.txt, and returns its URL.
func inFolderWithFiles(t *testing.T) string {
	top := t.TempDir()
	for _, name := range []string{"work/page.html", "work/a.css", "work/.env", "work/.git/config", "work/.store/page.html", "work/.store/a.css", "work/key.pem", "work/a b.csv", "work/listed/data.json", "outside.txt"} {
		path := filepath.Join(top, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("content"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(top, "work"))
	t.Setenv(foldersVariable, "listed")
	links := []byte(`<a href="a%20b.csv?x">key.pem</a><a href=.env></a>`)
	if err := errors.Join(os.Symlink("../outside.txt", "link.css"), os.WriteFile("links.html", links, 0o600)); err != nil {
		t.Fatal(err)
	}
	return FileURL(".")
}

// reply has the server answer its next command, which must be of that method.
func (r *rig) reply(method, result string) (params string) {
	r.t.Helper()
	var command message
	if err := decode([]byte(r.read(r.server)), &command); err != nil || command.Method != method {
		r.t.Fatalf("the server is sent %s (%v), want %s", command.Method, err, method)
	}
	r.write(r.server, `{"id":%d,"result":%s}`, *command.ID, result)
	return string(command.Params)
}

const paused = `{"method":"Fetch.requestPaused","sessionId":"page","params":{"requestId":"1","frameId":"T","resourceType":%q,"request":{"url":%q,"headers":{"Referer":%q}}}}`

func TestServerIsGivenFilesOnlyAfterAClientAsksAndOnlyFromTheFolders(t *testing.T) {
	work, r := inFolderWithFiles(t), newRig(t)
	r.write(r.server, `{"method":"Target.attachedToTarget","params":{"sessionId":"page","targetInfo":{"targetId":"T"}}}`)
	r.write(r.server, paused, "Document", work+"/page.html", work+"/page.html")
	r.expect("Target.attachedToTarget")
	r.expect("Fetch.requestPaused")

	for _, name := range []string{"/../outside.txt", "/../absent.txt", "/link.css", "/%2e%2e/outside.txt"} {
		r.write(r.client, `{"id":1,"method":"Page.navigate","params":{"url":%q}}`, work+name)
		r.expect(`"error"`, foldersVariable)
	}
	r.write(r.client, `{"id":1,"method":"Page.navigate","params":{"url":%q}}`, " "+strings.Replace(work, "file", "FILE", 1)+"/.store/page.html")
	r.reply("Target.attachToBrowserTarget", `{"sessionId":"browser"}`) // so the server's first request had no answer
	r.reply("Target.setAutoAttach", `{}`)
	r.reply("Target.getTargetInfo", `{"targetInfo":{"targetId":"T","type":"page"}}`)
	r.write(r.server, `{"method":"Target.attachedToTarget","sessionId":"browser","params":{"sessionId":"page","targetInfo":{"targetId":"T"}}}`)
	for _, method := range []string{"Fetch.enable", "Log.enable", "Runtime.runIfWaitingForDebugger"} {
		r.reply(method, `{}`)
	}
	if sent := r.answer(); strings.Contains(strings.ToLower(sent), "file:") {
		t.Errorf("Chrome is given a file: URL: %s", sent)
	}
	r.expect(work + "/.store/page.html")

	for _, test := range []struct {
		kind, name, referrer string
		served               bool
	}{
		{"Document", "/.store/page.html", "", true},
		{"Document", "/.store/page.html", "https://site.test/", false},
		{"Document", "/page.html", "", false},
		{"Document", "/page.html", work + "/", true},
		{"Stylesheet", "/a.css", work + "/", true},
		{"Stylesheet", "/.store/a.css", work + "/", true},
		{"XHR", "/a.css", work + "/", false},
		{"Other", "/a.css", work + "/", false},
		{"Document", "/a%20b.csv", work + "/page.html", false},
		{"Document", "/a%20b.csv", work + "/links.html", true},
		{"Document", "/key.pem", work + "/links.html", false},
		{"Script", "/key.pem", work + "/key.pem", false},
		{"Document", "/.env", work + "/links.html", false},
		{"Document", "/listed/data.json", work + "/", true},
		{"Document", "/.env", work + "/", false},
		{"Script", "/.git/config", work + "/", false},
		{"Script", "/.store/../.env", work + "/", false},
		{"Script", "/link.css", work + "/", false},
		{"Script", "/..%2foutside.txt", work + "/", false},
		{"Script", "/", work + "/", false},
	} {
		r.write(r.server, paused, test.kind, work+test.name, test.referrer)
		if sent := r.answer(); strings.Contains(sent, base64.StdEncoding.EncodeToString([]byte("content"))) != test.served {
			t.Errorf("%+v is answered with %s", test, sent)
		}
	}
}

func TestWholeDiskIsNoWorkingFolder(t *testing.T) {
	t.Chdir("/")
	if served, err := servedFolders(""); len(served) != 0 || err != nil {
		t.Errorf("the folders are %v (%v)", served, err)
	}
}
