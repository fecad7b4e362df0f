package disk

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) {
	const inside = "IN_MOUNT_NAMESPACE"
	if os.Getenv(inside) != "" {
		harness.Main(m)
		return
	}
	unshare, err := exec.LookPath("unshare")
	if err == nil {
		err = syscall.Exec(unshare, append([]string{unshare, "--map-root-user", "--mount"}, os.Args...), append(os.Environ(), inside+"=1"))
	}
	log.Fatalf("enter a mount namespace: %v", err)
}

// A volume has a reserve of a tenth of its size.
type volume struct {
	t   testing.TB
	dir string
}

const volumeBytes = 80 << 20

func mount(t testing.TB) volume { return mountAt(t, t.TempDir()) }

func mountAt(t testing.TB, dir string) volume {
	v := volume{t, dir}
	if err := errors.Join(os.MkdirAll(dir, 0o700), unix.Mount("none", dir, "tmpfs", 0, fmt.Sprint("size=", volumeBytes))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(v.dir, unix.MNT_DETACH) })
	return v
}

// start keeps full Chrome's own requests, which a profile's forward proxy would carry, on this machine.
func (v volume) start(flags ...string) *harness.Node {
	v.t.Helper()
	return harness.StartNode(v.t, append(flags, "--data-dir="+v.dir+"/data", "--warm-pages=0", "--egress-deny=*.com,*.net,*.org,*.goog")...)
}

// fill takes all the free space but for some bytes, at one stroke, as another program might. It may run on any goroutine.
func (v volume) fill(leave int64) {
	file, err := os.OpenFile(filepath.Join(v.dir, "filler"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		v.t.Error(err)
		return
	}
	defer file.Close()
	for {
		var stat unix.Statfs_t
		info, err := file.Stat()
		if err = errors.Join(err, unix.Statfs(v.dir, &stat)); err != nil {
			v.t.Error(err)
			return
		}
		// It fails if the node has written since the measurement.
		if more := int64(stat.Bavail)*stat.Bsize - leave; more <= 0 || unix.Fallocate(int(file.Fd()), 0, info.Size(), more) == nil {
			return
		}
	}
}

func (v volume) free() {
	if err := os.RemoveAll(filepath.Join(v.dir, "filler")); err != nil {
		v.t.Fatal(err)
	}
}

// startSite serves pages that store things. /read shows what they have stored.
func startSite(t testing.TB) *harness.Site {
	site := harness.StartSite(t)
	site.HandleFunc("/blank", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html><body>blank") })
	site.HandleFunc("/worker.js", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/javascript") })
	return site
}

const (
	withDatabase = `const done = r => new Promise((yes, no) => { r.onsuccess = r.oncomplete = () => yes(r.result); r.onerror = r.onabort = () => no(r.error) });
		const opening = indexedDB.open("d"); opening.onupgradeneeded = () => opening.result.createObjectStore("s");
		const store = (await done(opening)).transaction("s", "readwrite").objectStore("s");`
	// storeAll takes a name, which it puts in each kind of storage.
	storeAll = `(async name => { ` + withDatabase + `
		store.put(1, name); await done(store.transaction);
		localStorage[name] = 1; document.cookie = name + "=1";
		await navigator.serviceWorker.register("/worker.js"); await navigator.serviceWorker.ready;
	})(%q)`
	readAll = `(async () => { ` + withDatabase + `
		return [await done(store.getAllKeys()), Object.keys(localStorage).sort(), document.cookie.match(/\w+(?==)/g)?.sort(),
			(await navigator.serviceWorker.getRegistrations()).length].join("|");
	})()`
)

// stored is what readAll gives after storeAll of these names, in order.
func stored(names ...string) string { return strings.Repeat(strings.Join(names, ",")+"|", 3) + "1" }

// visit runs a script in a session of its own.
func visit(t testing.TB, address string, site *harness.Site, script string) string {
	t.Helper()
	conn := harness.Connect(t, address)
	defer conn.Close()
	return conn.NewPage(site.URL + "/blank").Eval(script)
}

func expectStored(t testing.TB, node *harness.Node, site *harness.Site, profile string, names ...string) {
	t.Helper()
	if got, want := visit(t, node.URL("profile="+profile), site, readAll), stored(names...); got != want {
		t.Errorf("the profile %s has %q in IndexedDB|localStorage|cookies|workers, want %q", profile, got, want)
	}
}

func waitClosed(t testing.TB, node *harness.Node, profile string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if status := node.Get("/profiles/" + profile); !strings.Contains(status, `"closed"`) {
			return errors.New(status)
		}
		return nil
	})
}

func send(t testing.TB, node *harness.Node, method, path, body string) harness.Response {
	t.Helper()
	return harness.Do(t, node.Request(method, path, strings.NewReader(body)))
}

func expectStatus(t testing.TB, got harness.Response, status int) harness.Response {
	t.Helper()
	if got.Status != status {
		t.Fatalf("got %d %.300s, want %d", got.Status, got.Body, status)
	}
	return got
}

func expectFull(t testing.TB, what string, got harness.Response) {
	t.Helper()
	if got.Status != http.StatusInsufficientStorage || !strings.Contains(got.Body, `"storage_full"`) || !strings.Contains(got.Body, "--data-dir") {
		t.Errorf("%s: %d %.300s, want 507 storage_full", what, got.Status, got.Body)
	}
}
