package deploy

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestDoctorNamesWhatWouldFailAfterAStart(t *testing.T) {
	t.Parallel()
	public, key, keyErr := ed25519.GenerateKey(nil)
	ended := &x509.Certificate{NotAfter: time.Date(2020, 2, 3, 0, 0, 0, 0, time.UTC)}
	certDER, certErr := x509.CreateCertificate(rand.Reader, ended, ended, public, key)
	keyDER, derErr := x509.MarshalPKCS8PrivateKey(key)
	file := filepath.Join(t.TempDir(), "pair.pem")
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)
	if err := errors.Join(keyErr, certErr, derErr, os.WriteFile(file, pair, 0o600)); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(harness.Binary(t), "doctor", "--tls-cert="+file, "--tls-key="+file, "--data-dir="+file,
		"--redis="+testenv.StartRedis(t, "--maxmemory-policy", "allkeys-lru").URL())
	command.Env = []string{"PATH=" + t.TempDir()}
	doctor := harness.Start(t, command)
	if code := doctor.Wait(); code != 1 {
		t.Errorf("doctor exited with %d", code)
	}
	for _, want := range []string{`FAIL +certificate.*2020-02-03`, `FAIL +data folder.*--data-dir`, `warn +video.*ffmpeg`, `warn +redis.*noeviction`} {
		if !regexp.MustCompile(want).MatchString(doctor.Stdout()) {
			t.Errorf("doctor printed nothing like %q:\n%s", want, doctor.Stdout())
		}
	}
}

func expectDoctor(t *testing.T, flags []string, wants ...string) {
	t.Helper()
	doctor := harness.Start(t, exec.Command(harness.Binary(t), append([]string{"doctor", "--data-dir=" + t.TempDir()}, flags...)...))
	doctor.Wait()
	for _, want := range wants {
		if !regexp.MustCompile(want).MatchString(doctor.Stdout()) {
			t.Errorf("doctor %v printed nothing like %q:\n%s%s", flags, want, doctor.Stdout(), doctor.Stderr())
		}
	}
}

func TestDoctorCallsNoCheckOKThatCouldNotRun(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/redis.md")
	if err != nil {
		t.Fatal(err)
	}
	rules := regexp.MustCompile(`ACL SETUSER pool (.*)`).FindSubmatch(manual)[1]
	as := func(policy string, more ...string) []string {
		args := slices.Concat([]string{"--maxmemory-policy", policy, "--user", "pool"}, strings.Fields(string(rules)), more)
		return []string{"--capacity=0", "--redis=redis://pool:PASSWORD@" + testenv.StartRedis(t, args...).Addr}
	}
	expectDoctor(t, as("noeviction"), `ok +redis.*noeviction`)
	expectDoctor(t, as("allkeys-lru"), `warn +redis +it may evict`)
	expectDoctor(t, as("allkeys-lru", "-info"), `warn +redis.*not checked.*NOPERM.*\+info`)
	expectDoctor(t, as("noeviction", "--maxmemory", "1"), `FAIL +redis.*maxmemory`)
	expectDoctor(t, []string{"--capacity=0", "--redis=http://127.0.0.1", "--tls-cert=/dev/null", "--tls-key=/dev/null"},
		`FAIL +settings`, `warn +redis +not checked`, `warn +certificate +not checked`)
}

// startChromeNamed puts a real Chrome behind an address at which it gives another version.
func startChromeNamed(t *testing.T, chrome, product string) string {
	version := regexp.MustCompile(`"product":"[^"]*"`)
	carry := func(to, from *websocket.Conn) {
		defer to.Close()
		for {
			kind, message, err := from.ReadMessage()
			if err != nil || to.WriteMessage(kind, version.ReplaceAll(message, []byte(`"product":"`+product+`"`))) != nil {
				return
			}
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/json/version" {
			fmt.Fprintf(w, `{"Browser": %q, "webSocketDebuggerUrl": "ws://%s/devtools/browser/any"}`, product, r.Host)
			return
		}
		client, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer client.Close()
		if browser, answer, err := (&websocket.Dialer{WriteBufferSize: 1 << 20}).Dial(chrome, nil); err == nil {
			defer answer.Body.Close()
			go carry(client, browser)
			carry(browser, client)
		}
	}))
	t.Cleanup(server.Close)
	return "--upstream=" + server.URL
}

func TestAChromeThatIsTooOldIsNamedAtTheStartAndByDoctor(t *testing.T) {
	t.Parallel()
	chrome := harness.StartBareChrome(t, harness.HeadlessShell(t))
	old := startChromeNamed(t, chrome, "HeadlessChrome/126.0.6478.182")
	expectDoctor(t, []string{startChromeNamed(t, chrome, "Chrome/127.0.6533.88"), old, startChromeNamed(t, chrome, "Other")},
		`ok +chrome +upstream 1: Chrome/127`, `warn +chrome +upstream 2: HeadlessChrome/126.*oldest supported Chrome is 127`,
		`warn +chrome +upstream 3: .*names no version`)

	node := harness.StartNode(t, old, startChromeNamed(t, chrome, "HeadlessChrome/126.0.6478.182"), "--warm-pages=0")
	harness.Eventually(t, func() error {
		if started := node.Logs("browser started"); len(started) != 2 {
			return fmt.Errorf("%d upstreams have been reached", len(started))
		}
		return nil
	})
	if warnings := node.Logs("this Chrome is too old"); len(warnings) != 1 || !strings.Contains(warnings[0].Text("error"), "is 127") {
		t.Errorf("the node logged:\n%s", node.Stderr())
	}
}

// Not parallel, since it runs what it has just written.
func TestDoctorHoldsTheDriverAgainstChrome(t *testing.T) {
	chrome := "--chrome=" + harness.HeadlessShell(t)
	expectDoctor(t, []string{chrome, "--egress=public", "--chromedriver=" + harness.Chromedriver(t)}, `ok +chromedriver .*drives this Chrome`)
	expectDoctor(t, []string{chrome, "--chromedriver=off"}, `ok +chromedriver +off`)

	old := filepath.Join(t.TempDir(), "chromedriver")
	if err := os.WriteFile(old, []byte("#!/bin/sh\necho ChromeDriver 99.0.1.2\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	expectDoctor(t, []string{chrome, "--chromedriver=" + old}, `FAIL +chromedriver .*version 99.*install chromedriver 1\d\d`)
	t.Setenv("PATH", filepath.Dir(old)+string(os.PathListSeparator)+os.Getenv("PATH"))
	expectDoctor(t, []string{chrome}, `warn +chromedriver .*no WebDriver session.*version 99`)
}
