package webdriver

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestCapabilitiesBecomeTheSessionsOptions(t *testing.T) {
	t.Parallel()
	node, site := harness.StartNode(t, "--allow-chrome-arg=--disable-web-security"), harness.StartSite(t)

	t.Run("certificates", func(t *testing.T) {
		secure := httptest.NewUnstartedServer(site)
		secure.Config.ErrorLog = log.New(io.Discard, "", 0)
		secure.StartTLS()
		defer secure.Close()
		if strict := begin(t, node, ""); strict.send(http.MethodPost, "/url", fmt.Sprintf(`{"url": %q}`, secure.URL)).Status == http.StatusOK {
			strict.expect("document.title === 'Fixture'", "false")
		}
		for _, members := range []string{`"acceptInsecureCerts": true`, `"webSocketUrl": true, "goog:chromeOptions": {"args": ["ignore-certificate-errors"]}`} {
			v := begin(t, node, members)
			v.open(secure.URL)
			v.expect("document.title", `"Fixture"`)
		}
	})
	t.Run("proxy", func(t *testing.T) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "<title>%s by proxy</title>", r.Host)
		}))
		defer proxy.Close()
		v := begin(t, node, fmt.Sprintf(`"proxy": {"proxyType": "manual", "httpProxy": %q, "sslProxy": %[1]q}`, proxy.Listener.Addr()))
		v.open("http://shop.test/")
		v.expect("document.title", `"shop.test by proxy"`)

		secureOnly := begin(t, node, `"proxy": {"proxyType": "manual", "sslProxy": "proxy.test:3128"}`)
		secureOnly.open(site.URL)
		secureOnly.expect("document.title", `"Fixture"`)
		onRunner := alwaysMatch(`"proxy": {"proxyType": "manual", "httpProxy": "localhost:3128"}`)
		send(t, node, http.MethodPost, "/session", onRunner).expectFailure(t, http.StatusBadRequest, "invalid argument", "browserpool-chrome")
	})
	t.Run("flags", func(t *testing.T) {
		v := begin(t, node, `"goog:chromeOptions": {"args": ["--disable-web-security", "--user-agent=Ours"]}`)
		v.open(site.URL)
		v.expect("navigator.userAgent", `"Ours"`)
		v.expect(fmt.Sprintf("fetch('%s/cacheable').then((r) => r.text())", harness.StartSite(t).URL), `"cacheable"`)
		v.must(http.MethodDelete, "", "")
		if record := v.record(); record.Mode != "dedicated" {
			t.Errorf("the record is %+v", record)
		}
		strict := alwaysMatch(`"goog:chromeOptions": {"args": ["--use-fake-device-for-media-stream"]}, "browserpool:options": {"strictFlags": true}`)
		send(t, node, http.MethodPost, "/session", strict).expectFailure(t, http.StatusForbidden, "session not created", "--use-fake-device-for-media-stream")
	})
	t.Run("the record", func(t *testing.T) {
		v := begin(t, node, `"se:name": "pays\nby card", "se:recordVideo": true, "goog:chromeOptions": {"args": ["--enable-lcd-text"]},
			"selenoid:options": {"enableLog": true, "labels": {"build": "812"}, "screenResolution": "1000x600x24", "env": ["A=b"]},
			"browserpool:options": {"label": ["team:web"], "mode": "exclusive"}`)
		v.open(site.URL)
		v.expect("outerWidth", "1000")
		for _, command := range []string{"/window/maximize", "/window/fullscreen"} {
			v.must(http.MethodPost, "/window/rect", `{"width": 600, "height": 500}`)
			if rect := v.must(http.MethodPost, command, "{}"); !strings.Contains(rect, `"width":1000`) {
				t.Errorf("after %s, the window is %s", command, rect)
			}
		}
		v.must(http.MethodPost, "/goog/cdp/execute", `{"cmd": "Browserpool.markFailed", "params": {"message": "no receipt"}}`)
		v.must(http.MethodDelete, "", "")
		record := v.record()
		labels := []string{"name:pays by card", "build:812", "team:web", "ignored:--enable-lcd-text selenoid:options.env"}
		if !slices.Equal(record.Labels, labels) || record.Recording != "logs,video" || record.Mode != "exclusive" || !record.Failed {
			t.Errorf("the record is %+v", record)
		}
		if ignored := v.Capabilities.Session.Ignored; !strings.Contains(ignored, "--enable-lcd-text") {
			t.Errorf("the client is told %q", ignored)
		}
	})
}

// zipped is the body of an upload of names and contents, given in turn.
func zipped(t *testing.T, files ...string) string {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for file := range slices.Chunk(files, 2) {
		entry, err := archive.Create(file[0])
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(entry, file[1])
	}
	archive.Close()
	return fmt.Sprintf(`{"file": %q}`, base64.StdEncoding.EncodeToString(packed.Bytes()))
}

func TestFilesStayInTheSessionsFolderAndItsQuota(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node, site := harness.StartNode(t, "--chrome="+chrome, "--session-quota=1MB"), harness.StartSite(t)
		v := begin(t, node, `"goog:chromeOptions": {"prefs": {"download": {"default_directory": "/home/runner/out"}}}`)
		first, second := v.must(http.MethodPost, "/se/file", zipped(t, "../../a.txt", "1")), v.must(http.MethodPost, "/file", zipped(t, "a.txt", "2"))
		if !strings.HasPrefix(first, `"`+node.DataDir) || !strings.HasSuffix(first, `/a.txt"`) || first == second {
			t.Errorf("the uploads are at %s and %s", first, second)
		}
		for body, want := range map[string]string{
			zipped(t, "a", "", "b", ""): "2 files", zipped(t): "0 files", zipped(t, "..", ""): "cannot be a file's name",
			`{"file": "bm90IGEgemlw"}`: "zip archive", `{"file": "%"}`: "base64", `{"file": 1}`: "JSON",
		} {
			v.send(http.MethodPost, "/se/file", body).expectFailure(t, http.StatusBadRequest, "invalid argument", want)
		}
		bomb := zipped(t, "zeros", strings.Repeat("0", 20<<20))
		v.send(http.MethodPost, "/se/file", bomb).expectFailure(t, http.StatusRequestEntityTooLarge, "unknown error", "--session-quota")

		v.open(site.URL)
		v.expect("download.click()", "null")
		harness.Eventually(t, func() error {
			if list := v.must(http.MethodGet, "/se/files", ""); !strings.Contains(list, `"names":["report.txt"]`) {
				return fmt.Errorf("the downloads are %s", list)
			}
			return nil
		})
		if content := node.Get("/session/" + v.ID + "/se/files/report.txt"); content != harness.SiteDownload {
			t.Errorf("the download is %q", content)
		}
		v.send(http.MethodPost, "/se/files", `{"name": "../../../../etc/hostname"}`).expectFailure(t, http.StatusBadRequest, "invalid argument", "has not downloaded")
		v.must(http.MethodDelete, "/se/files", "")
		if list, all := v.must(http.MethodGet, "/se/files", ""), node.Get("/sessions/"+v.Capabilities.Session.Name+"/files"); list != `{"names":[],"files":[]}` || strings.Count(all, `"name"`) != 2 {
			t.Errorf("after deleting the downloads, they are %s, and the folder has %s", list, all)
		}
	})
}
