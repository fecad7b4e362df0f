package disk

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

const oneCookie = `[{"name": "a", "value": "1", "domain": "shop.example", "path": "/"}]`

func TestAFullDiskRefusesWhatNeedsItAndSaysSo(t *testing.T) {
	t.Parallel()
	v, site := mount(t), startSite(t)
	node := v.start("--idle-profile-ttl=0")
	visit(t, node.URL("profile=shop"), site, fmt.Sprintf(storeAll, "a"))
	archive := node.Get("/profiles/shop/archive")
	page := fmt.Sprintf(`{"url": %q}`, site.URL+"/blank")
	job := harness.Decode[struct{ ID string }](t, expectStatus(t, send(t, node, http.MethodPost, "/jobs", page), http.StatusAccepted).Body)
	expectStatus(t, send(t, node, http.MethodPut, "/jars/old", oneCookie), http.StatusOK)

	v.fill(0)
	for _, option := range []string{"profile=shop", "profile=new", "mode=dedicated", "cookies=old"} {
		expectFull(t, option, harness.Do(t, node.Handshake("/?"+option)))
	}
	if health := send(t, node, http.MethodGet, "/health", ""); health.Status != http.StatusServiceUnavailable || !strings.Contains(health.Body, `"storage_full"`) {
		t.Errorf("/health says %d %s", health.Status, health.Body)
	}
	if full, free, reserve := node.Metric("browserpool_disk_full"), node.Metric("browserpool_disk_free_bytes"), node.Metric("browserpool_disk_reserve_bytes"); full != 1 || free >= reserve || reserve != volumeBytes/10 {
		t.Errorf("the metrics say full %v, free %v and reserve %v", full, free, reserve)
	}
	report, _ := exec.Command(harness.Binary(t), "doctor", "--data-dir="+node.DataDir, "--capacity=0").Output()
	if !strings.Contains(string(report), "too full") {
		t.Errorf("doctor says:\n%s", report)
	}
	conn := harness.Connect(t, node.URL("session=plain"))
	conn.NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	for _, call := range [][3]string{
		{http.MethodPut, "/sessions/plain/files/a.txt", "a"}, {http.MethodPut, "/profiles/copy/archive", archive},
		{http.MethodPost, "/profiles/shop/reservation", ""}, {http.MethodPost, "/content?profile=shop", page},
		{http.MethodPost, "/jobs", page}, {http.MethodPost, "/watches", page}, {http.MethodPut, "/jars/new", oneCookie},
	} {
		expectFull(t, call[1], send(t, node, call[0], call[1], call[2]))
	}
	conn.Close()
	// What is stored can still be taken away.
	node.Get("/profiles/shop/archive")
	node.Get("/jars/old")
	for _, path := range []string{"/jobs/" + job.ID, "/jars/old"} {
		expectStatus(t, send(t, node, http.MethodDelete, path, ""), http.StatusNoContent)
	}
	expectStatus(t, send(t, node, http.MethodGet, "/profiles/new", ""), http.StatusNotFound)

	v.free()
	expectStored(t, node, site, "shop", "a")
	node.Get("/health")
}

func TestAClientsFilesStopShortOfTheReserve(t *testing.T) {
	t.Parallel()
	v, site := mount(t), startSite(t)
	huge := func() io.Reader { return io.LimitReader(zeros{}, 2*volumeBytes) }
	site.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=huge")
		w.Header().Set("Content-Length", fmt.Sprint(2*volumeBytes))
		_, _ = io.Copy(w, io.LimitReader(zeros{}, 1<<20))
		_ = http.NewResponseController(w).Flush()
		<-t.Context().Done()
	})
	node := v.start()
	neighbour := harness.Connect(t, node.URL("profile=shop")).NewPage(site.URL)
	conn := harness.Connect(t, node.URL("session=greedy"))

	expectFull(t, "an upload of unknown length", harness.Do(t, node.Request(http.MethodPut, "/sessions/greedy/files/huge", huge())))
	var got harness.Response
	for i := 0; got.Status <= http.StatusCreated; i++ {
		got = send(t, node, http.MethodPut, fmt.Sprint("/sessions/greedy/files/", i), strings.Repeat("x", 200<<10))
	}
	expectFull(t, "many small uploads", got)

	conn.Must("", "Browserpool.enableFiles", nil, nil)
	conn.Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": "."}, nil)
	conn.NewPage(site.URL).Eval(`location = "/huge"`)
	if report := string(conn.WaitEvent("Browserpool.downloadEnded").Params); !strings.Contains(report, "--data-dir") {
		t.Errorf("the download ended with %s", report)
	}
	neighbour.ExpectTitle(harness.SiteTitle)
	node.Get("/health")
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAnOpenProfileIsSavedWhenAnotherProgramFillsTheDisk(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		v, site := mount(t), startSite(t)
		node := v.start("--chrome="+chrome, "--idle-pool-ttl=1ms")
		conn := harness.Connect(t, node.URL("profile=shop"))
		conn.NewPage(site.URL + "/blank").Eval(fmt.Sprintf(storeAll, "a")) // Chrome writes local storage down seconds later
		v.fill(0)
		if err := conn.WaitClosed(); !strings.Contains(fmt.Sprint(err), "storage_full") {
			t.Errorf("the session ended with %v", err)
		}
		waitClosed(t, node, "shop")
		v.free()
		expectStored(t, node, site, "shop", "a")
		if crashes := node.Metric("browserpool_browser_crashes_total"); crashes != 0 {
			t.Errorf("%v crashes were counted", crashes)
		}
	})
}

// A profile's own look at the disk and the node's are both due when a stopped node wakes, and either may come first.
func TestAProfileIsSavedWhicheverLookFindsTheDiskFull(t *testing.T) {
	t.Parallel()
	v, site := mount(t), startSite(t)
	node := v.start()
	names := []string{"a", "b", "c"}
	for _, name := range names {
		conn := harness.Connect(t, node.URL("profile=shop"))
		conn.NewPage(site.URL + "/blank").Eval(fmt.Sprintf(storeAll, name))
		node.Signal(syscall.SIGSTOP)
		time.Sleep(2 * time.Second) // from one save to the next
		v.fill(0)
		node.Signal(syscall.SIGCONT)
		if err := conn.WaitClosed(); !strings.Contains(fmt.Sprint(err), "storage_full") {
			t.Errorf("the session ended with %v", err)
		}
		waitClosed(t, node, "shop")
		v.free()
	}
	expectStored(t, node, site, "shop", names...)
}

func TestASessionIsToldThatItsProfilesOwnDiskIsFull(t *testing.T) {
	t.Parallel()
	data := mount(t)
	profiles := mountAt(t, filepath.Join(data.dir, "data", "profiles"))
	node := data.start()
	conn := harness.Connect(t, node.URL("profile=shop"))
	profiles.fill(1 << 20)
	if err := conn.WaitClosed(); !strings.Contains(fmt.Sprint(err), "storage_full") {
		t.Errorf("the session ended with %v", err)
	}
}

// A Chrome can meet a full disk before its node does. This one's script sees to that: it stops the node, and then fills the disk.
func TestWhatChromeDeletesOnAFullDiskIsPutBack(t *testing.T) {
	t.Parallel()
	for name, fate := range map[string]syscall.Signal{"the node wakes": syscall.SIGCONT, "the node dies": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v, site, scripts := mount(t), startSite(t), t.TempDir()
			script := fmt.Sprintf(`#!/bin/sh
case "$*" in */profiles/*) rm %[1]q/armed && kill -STOP $PPID && cat /dev/zero >%[2]q/filler ;; esac 2>/dev/null
exec %[3]q "$@"`, scripts, v.dir, harness.BareChrome(t, harness.HeadlessShell(t)))
			if err := os.WriteFile(scripts+"/chrome", []byte(script), 0o700); err != nil {
				t.Fatal(err)
			}
			node := v.start("--chrome="+scripts+"/chrome", "--idle-profile-ttl=0", "--idle-pool-ttl=1ms")
			visit(t, node.URL("profile=shop"), site, fmt.Sprintf(storeAll, "a"))
			waitClosed(t, node, "shop")
			locks, _ := filepath.Glob(v.dir + "/data/profiles/v1/*/shop/Default/Local Storage/leveldb/LOCK")
			before, err := os.Stat(strings.Join(locks, ""))
			if err = errors.Join(err, os.WriteFile(scripts+"/armed", nil, 0o600)); err != nil {
				t.Fatal(err)
			}

			refused := make(chan error)
			go func() { _, err := harness.Dial(t, node.URL("profile=shop")); refused <- err }()
			harness.Eventually(t, func() error {
				if now, err := os.Stat(locks[0]); err == nil && os.SameFile(before, now) {
					return errors.New("Chrome has not deleted the local storage")
				}
				return nil
			})
			tree := harness.ProcessesUnder(t, node.PID())
			node.Signal(fate)
			<-refused
			if fate == syscall.SIGKILL {
				tree.WaitGone(t)
				v.free()
				node = v.start()
			} else {
				waitClosed(t, node, "shop")
				v.free()
			}
			expectStored(t, node, site, "shop", "a")
			node.WaitLog("put back what Chrome had deleted from a profile")
		})
	}
}

func TestAFleetWorksAroundAFullDisk(t *testing.T) {
	t.Parallel()
	v, site, redis := mount(t), startSite(t), "--redis="+testenv.StartRedis(t).URL()
	full, other := v.start(redis, "--lease=1s"), mount(t).start(redis, "--lease=1s")
	visit(t, full.URL("profile=shop"), site, fmt.Sprintf(storeAll, "a"))
	v.fill(0)

	for _, option := range []string{"mode=dedicated", "profile=new"} {
		visit(t, full.URL(option), site, "1")
	}
	expectStatus(t, send(t, full, http.MethodGet, "/readyz", ""), http.StatusServiceUnavailable)
	for _, node := range []*harness.Node{full, other} {
		expectFull(t, "the full node's profile", harness.Do(t, node.Handshake("/?profile=shop")))
	}
	waitClosed(t, full, "shop")
	v.free()
	expectStored(t, other, site, "shop", "a")
}
