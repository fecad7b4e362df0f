package jobs

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

const (
	oldKey, newKey = "--encryption-key=an-old-key-for-tests-alone", "--encryption-key=a-new-key-for-tests-alone"
	password       = "hunter2-hunter2-hunter2"
)

// storeLogins puts the password in a profile's cookie, a jar, a watch and a job. The node must run no jobs.
func storeLogins(c client) {
	conn := harness.Connect(c.t, c.node.URL("profile=shop"))
	conn.Must("", "Storage.setCookies", harness.Params{"cookies": []object{{"name": "login", "value": password, "domain": "shop.example"}}}, nil)
	conn.Close()
	c.node.WaitCounts(harness.Counts{})
	c.send(http.StatusOK, http.MethodPut, "/jars/shop", []object{{"name": "login", "value": password, "domain": "shop.example"}})
	c.watch(object{"url": "https://shop.example/?key=" + password, "paused": true})
	c.submit(object{"html": "<p>" + password})
}

func expectLogins(c client) {
	conn := harness.Connect(c.t, c.node.URL("profile=shop"))
	defer conn.Close()
	var got struct{ Cookies []struct{ Value string } }
	conn.Must("", "Storage.getCookies", nil, &got)
	job := "/jobs/" + c.get("/jobs").Jobs[0].ID
	c.ends(job, "done")
	for _, text := range []string{fmt.Sprint(got), c.file("/jars/shop").Body, c.file("/watches").Body, c.file(job + "/result").Body} {
		expectIn(c.t, text, password)
	}
}

func (c client) waitResealed() {
	harness.Eventually(c.t, func() error {
		if done := c.node.Logs("all are under the current encryption key"); len(done) != 5 {
			return fmt.Errorf("of profiles, jars, parked sessions, jobs and records, these are resealed: %s", done)
		}
		return nil
	})
}

func (c client) stop() {
	c.node.Signal(os.Interrupt)
	c.node.Wait()
	if strings.Contains(c.node.Stderr(), "for-tests-alone") {
		c.t.Error("a key is in the log")
	}
}

// dump is all that is in the files of a data folder, and in the hashes of jars and jobs in a Redis unless that is nil.
func dump(t *testing.T, dir string, client *redis.Client) string {
	var all strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), "fleet-") {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if client != nil {
		keys := client.Keys(t.Context(), "{browserpool}:j*").Val()
		slices.Sort(keys)
		for _, key := range keys {
			if fields := client.HGetAll(t.Context(), key).Val(); len(fields) > 0 {
				fmt.Fprint(&all, fields)
			}
		}
	}
	return all.String()
}

func TestLoginsAreSealedAndOutlastAWrongKeyAndARotation(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"folder", "Redis"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			common := []string{"--data-dir=" + dir, "--idle-pool-ttl=1ms", "--lease=1s"}
			var store *redis.Client
			if kind == "Redis" {
				server := testenv.StartRedis(t)
				common, store = append(common, "--redis="+server.URL()), redis.NewClient(&redis.Options{Addr: server.Addr})
				defer store.Close()
			}
			with := func(flags ...string) client { return start(t, append(flags, common...)...) }

			c := with("--max-jobs=0")
			storeLogins(c)
			c.stop()
			if n := strings.Count(dump(t, dir, store), password); n < 4 {
				t.Fatalf("without a key, the password is found %d times", n)
			}
			c = with("--max-jobs=0", oldKey)
			c.waitResealed()
			c.stop()
			sealed := dump(t, dir, store)
			if strings.Contains(sealed, password) {
				t.Error("with a key, the password can still be read")
			}

			for _, wrong := range [][]string{{newKey}, nil} {
				c = with(wrong...)
				expectIn(t, harness.Do(t, c.node.Handshake("/?profile=shop")).Body, "profile_unavailable", "--encryption-key")
				expectIn(t, harness.Do(t, c.node.Handshake("/?cookies=shop")).Body, "jar_unavailable", "--encryption-key")
				for _, call := range [][3]string{
					{"GET", "/profiles/shop/archive"}, {"POST", "/profiles/shop/reservation"}, {"GET", "/jobs"}, {"POST", "/jobs", `{"html": "a"}`},
					{"GET", "/watches"}, {"GET", "/jars/shop"}, {"PUT", "/jars/shop", `[{"name": "a", "value": "b", "domain": "shop.example"}]`},
				} {
					expectIn(t, c.send(http.StatusServiceUnavailable, call[0], call[1], call[2]).Body, "--encryption-key")
				}
				harness.Eventually(t, func() error {
					if health := harness.Do(t, c.node.Request(http.MethodGet, "/health", nil)).Body; strings.Count(health, "encryption_key_missing") != 4 {
						return fmt.Errorf("/health should name profiles, jars, jobs and records: %s", health)
					}
					return nil
				})
				c.stop()
				if dump(t, dir, store) != sealed {
					t.Errorf("a node with the keys %q changed what is stored", wrong)
				}
			}

			c = with("--max-jobs=0", newKey, oldKey)
			c.waitResealed()
			// An export opens on a node with any key, and is sealed there. A reservation leaves the profile sealed.
			c.send(http.StatusNoContent, http.MethodPut, "/profiles/shop/archive?replace=true", c.file("/profiles/shop/archive").Body)
			harness.Start(t, exec.Command(harness.Binary(t), "profile", "reserve", "--url="+c.node.URL(), "shop", "--", "true")).Wait()
			c.node.WaitLog("profile given back")
			c.stop()
			if strings.Contains(dump(t, dir, store), password) {
				t.Error("after a rotation, an import and a reservation, the password can be read")
			}
			expectLogins(with(newKey))
		})
	}
}

// The folder has what storeLogins left under oldKey, but for Chrome's own files.
func TestASealedFolderInFormat2Opens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if output, err := exec.Command("tar", "-xzf", "testdata/format-2.tar.gz", "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	expectLogins(start(t, "--data-dir="+dir, oldKey))
}

func TestAnEmptyKeyIsWarnedOf(t *testing.T) {
	t.Parallel()
	serve := harness.ServeCommand(t, "--warm-pages=0")
	serve.Env = append(serve.Environ(), "BROWSERPOOL_ENCRYPTION_KEY=")
	expectIn(t, harness.StartNodeBy(t, serve).Stderr(), "nothing is sealed")
}
