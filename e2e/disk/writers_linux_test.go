package disk

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/wait"
)

// try gives the body of an answer that acknowledges.
func (r *round) try(method, path, body string) (string, bool) {
	answer, err := http.DefaultClient.Do(r.node.Request(method, path, strings.NewReader(body)))
	if err != nil {
		return "", false
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	if answer.StatusCode == http.StatusInternalServerError {
		r.t.Errorf("%s %s: %s", method, path, content)
	}
	return string(content), err == nil && answer.StatusCode < http.StatusMultipleChoices
}

// A register is one stored thing, which each write replaces with a new version or deletes.
type register struct {
	name   string
	put    func(r *round, version string) bool
	remove func(r *round) bool // nil if it is never deleted
	// read gives the version of each of its parts, or none if it is absent.
	read  func(testing.TB, *harness.Node) []string
	parts int

	writes  int
	allowed []string // the last version that was acknowledged, and those tried since; "" is its absence
}

func (g *register) write(r *round, random *rand.Rand) {
	g.writes++
	version := fmt.Sprint("v", g.writes)
	var acknowledged bool
	if g.remove != nil && g.writes > 1 && random.IntN(10) == 0 {
		version, acknowledged = "", g.remove(r)
	} else {
		acknowledged = g.put(r, version)
	}
	if acknowledged {
		g.allowed = nil
	}
	g.allowed = append(g.allowed, version)
}

func (g *register) check(t testing.TB, node *harness.Node) {
	parts, found := g.read(t, node), ""
	if len(parts) > 0 {
		if found = parts[0]; !slices.Equal(parts, slices.Repeat(parts[:1], g.parts)) {
			t.Errorf("the %s is not whole: %q", g.name, parts)
		}
	}
	if !slices.Contains(g.allowed, found) {
		t.Errorf("the %s is %q, want one of %q", g.name, found, g.allowed)
	}
	g.allowed = []string{found}
}

// getIfThere waits out the lease of the node that was killed.
func getIfThere(t testing.TB, node *harness.Node, path string) (body string, there bool) {
	var got harness.Response
	harness.Eventually(t, func() error {
		if got = send(t, node, http.MethodGet, path, ""); got.Status == http.StatusBadGateway || got.Status == http.StatusServiceUnavailable {
			return fmt.Errorf("%s: %s", path, got.Body)
		}
		return nil
	})
	if got.Status == http.StatusNotFound {
		return "", false
	}
	return expectStatus(t, got, http.StatusOK).Body, true
}

func deleting(path string) func(*round) bool {
	return func(r *round) bool { _, ok := r.try(http.MethodDelete, path, ""); return ok }
}

func jarWriter() *register {
	const cookies = 100
	return &register{name: "jar", parts: cookies, remove: deleting("/jars/j"), put: func(r *round, version string) bool {
		var list []string
		for i := range cookies {
			list = append(list, fmt.Sprintf(`{"name": "c%d", "value": %q, "domain": "shop.example", "path": "/"}`, i, version))
		}
		_, ok := r.try(http.MethodPut, "/jars/j", "["+strings.Join(list, ",")+"]")
		return ok
	}, read: func(t testing.TB, node *harness.Node) (parts []string) {
		if body, there := getIfThere(t, node, "/jars/j"); there {
			for _, cookie := range harness.Decode[struct{ Cookies []struct{ Value string } }](t, body).Cookies {
				parts = append(parts, cookie.Value)
			}
		}
		return parts
	}}
}

func archiveWriter() *register {
	const files = 8
	return &register{name: "imported profile", parts: files, remove: deleting("/profiles/imported"), put: func(r *round, version string) bool {
		var body bytes.Buffer
		packed := gzip.NewWriter(&body)
		archive, content := tar.NewWriter(packed), fmt.Appendf(nil, "%20000s", version)
		for i := range files {
			_ = archive.WriteHeader(&tar.Header{Name: fmt.Sprint("Default/IndexedDB/", i), Size: int64(len(content))})
			_, _ = archive.Write(content)
		}
		_, _ = archive.Close(), packed.Close()
		_, ok := r.try(http.MethodPut, "/profiles/imported/archive?replace=true", body.String())
		return ok
	}, read: func(t testing.TB, node *harness.Node) (parts []string) {
		body, there := getIfThere(t, node, "/profiles/imported/archive")
		if !there {
			return nil
		}
		packed, err := gzip.NewReader(strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		for archive := tar.NewReader(packed); ; {
			if _, err := archive.Next(); errors.Is(err, io.EOF) {
				return parts[1:] // after the folder's entry
			} else if err != nil {
				t.Fatal(err)
			}
			content, _ := io.ReadAll(archive)
			parts = append(parts, strings.TrimSpace(string(content)))
		}
	}}
}

func watchWriter() *register {
	const pages = 200
	var path string
	return &register{name: "watch", parts: pages, put: func(r *round, version string) bool {
		var urls []string
		for i := range pages {
			urls = append(urls, fmt.Sprintf(`"http://127.0.0.1:9/%d?%s"`, i, version))
		}
		body := `{"paused": true, "urls": [` + strings.Join(urls, ",") + `]}`
		if path != "" {
			_, ok := r.try(http.MethodPatch, path, body)
			return ok
		}
		made, ok := r.try(http.MethodPost, "/watches", body)
		path = "/watches/" + idIn(made)
		return ok
	}, read: func(t testing.TB, node *harness.Node) (parts []string) {
		for _, address := range harness.Decode[struct{ URLs []string }](t, node.Get(path)).URLs {
			parts = append(parts, address[strings.Index(address, "?")+1:])
		}
		return parts
	}}
}

func idIn(body string) string {
	var made struct{ ID string }
	_ = json.Unmarshal([]byte(body), &made) // a refusal has none
	return made.ID
}

// A jobWriter keeps a few jobs going, and deletes some that have ended.
type jobWriter struct {
	made    int
	jobs    []*job
	deleted []string
}

type job struct {
	path, text string
	state      string // as last seen
}

func (j *job) isOver() bool { return j.state == "done" || j.state == "failed" }

func (j *job) look(body string) {
	var seen struct{ State string }
	if json.Unmarshal([]byte(body), &seen) == nil && seen.State != "" {
		j.state = seen.State
	}
}

func (w *jobWriter) write(r *round, random *rand.Rand) {
	if open := slices.DeleteFunc(slices.Clone(w.jobs), (*job).isOver); len(open) >= 2 {
		j := open[random.IntN(len(open))]
		body, _ := r.try(http.MethodGet, j.path, "")
		j.look(body)
		return
	}
	if len(w.jobs) > 5 && w.jobs[0].isOver() {
		if deleting(w.jobs[0].path)(r) {
			w.deleted = append(w.deleted, w.jobs[0].path)
		}
		w.jobs = w.jobs[1:]
	}
	w.made++
	text := strings.TrimSpace(strings.Repeat(fmt.Sprintf("job%d ", w.made), 5000))
	if body, ok := r.try(http.MethodPost, "/jobs", fmt.Sprintf(`{"html": %q, "format": "text"}`, text)); ok {
		w.jobs = append(w.jobs, &job{path: "/jobs/" + idIn(body), text: text})
	}
}

func (w *jobWriter) check(t testing.TB, node *harness.Node) {
	for _, j := range w.jobs {
		before, body := *j, ""
		harness.Eventually(t, func() error {
			body = node.Get(j.path)
			if j.look(body); !j.isOver() {
				return errors.New(body)
			}
			return nil
		})
		switch {
		case before.isOver() && before.state != j.state, j.state == "failed" && !strings.Contains(body, `"storage_full"`):
			t.Errorf("a job that was %q is %s", before.state, body)
		case j.state == "done" && strings.TrimSpace(node.Get(j.path+"/result")) != j.text:
			t.Errorf("the result of %s is not whole", j.path)
		}
	}
	for _, path := range w.deleted {
		expectStatus(t, send(t, node, http.MethodGet, path, ""), http.StatusNotFound)
	}
	w.deleted = nil
}

// A profileWriter has a page store a new name in a profile. Chrome acknowledges nothing of
// local storage, so a name counts once the profile has closed on a disk with room.
type profileWriter struct {
	site  *harness.Site
	made  int
	names []string
}

func (w *profileWriter) write(r *round, _ *rand.Rand) {
	conn, err := harness.Dial(r.t, r.node.URL("profile=used"))
	if err != nil {
		return
	}
	w.made++
	name := fmt.Sprint("n", w.made)
	page, err := conn.TryNewPage(w.site.URL + "/blank")
	if err == nil {
		_, err = page.TryEval(fmt.Sprintf(storeAll, name))
	}
	conn.Close()
	for ok := err == nil; ok && !r.filled.Load(); {
		var status string
		if status, ok = r.try(http.MethodGet, "/profiles/used", ""); strings.Contains(status, `"closed"`) && !r.filled.Load() {
			w.names = append(w.names, name)
			return
		}
		_ = wait.Sleep(r.t.Context(), 10*time.Millisecond)
	}
}

func (w *profileWriter) check(t testing.TB, node *harness.Node) {
	getIfThere(t, node, "/profiles/used/archive")
	stores := strings.Split(visit(t, node.URL("profile=used"), w.site, readAll), "|")
	if len(w.names) == 0 || stores[3] != "1" {
		t.Errorf("after storing %q, the profile has %s service workers", w.names, stores[3])
	}
	for i, store := range []string{"IndexedDB", "local storage", "cookies"} {
		found := strings.Split(stores[i], ",")
		if lost := slices.DeleteFunc(slices.Clone(w.names), func(name string) bool { return slices.Contains(found, name) }); len(lost) > 0 {
			t.Errorf("the profile's %s has lost %q", store, lost)
		}
	}
}
