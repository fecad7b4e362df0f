package jobs

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.etcd.io/bbolt"

	"github.com/browserpool/browserpool/internal/testenv"
)

// What testdata/format-1.txt holds. Users have records like these, so that file is never rewritten: a new format gets another.
const (
	storedList   = "/jobs/6637b2681d2684k4mkqctxqv" // done, with a webhook that has failed three times
	storedPage   = "/jobs/6637b26c1e18fvlimnec5io6" // in the slot of a node that was killed
	storedScript = "/jobs/6637b26e82c1bepymihymbhr" // queued
	storedWatch  = "/watches/6637b2696682dtc2hhpjnae3"
	storedChange = storedWatch + "/runs/6637b26b29e3eel5strii273" // its mail is unsent
	storedRun    = storedWatch + "/runs/6637b26f328c64s45xitf3jk" // queued
)

// storedRecords returns the file's records by key, with the addresses of these servers. It has each result as a JSON string.
func storedRecords(t *testing.T, site, hook string) map[string]string {
	text, err := os.ReadFile("testdata/format-1.txt")
	addresses := strings.NewReplacer("127.0.0.1:18931", strings.TrimPrefix(site, "http://"), "127.0.0.1:18932", strings.TrimPrefix(hook, "http://"))
	records := map[string]string{}
	for line := range strings.Lines(addresses.Replace(string(text))) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(key, "result/") {
			err = errors.Join(err, json.Unmarshal([]byte(value), &value))
		}
		records[key] = value
	}
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func expectStoredHistory(c client, hook hook) {
	c.t.Helper()
	expectIn(c.t, c.file(storedList+"/results/1").Body, "Page 2")
	expectIn(c.t, hook.next(c.t, "plain words").body, `"type":"job.done"`)
	expectIn(c.t, c.with("Idempotency-Key", "order-7").call(http.StatusUnprocessableEntity, http.MethodPost, "/jobs", object{"html": "other"}).Error.Code, "idempotency")
	expectIn(c.t, c.file("/watches").Body, `"name":"Kettle"`, `"schedule":"monthly"`, `"timezone":"Europe/Berlin"`, `"nextRunAt":"2150-01-31T08:00:00Z"`, `"history":10`)
	page := c.get(storedChange).Pages[0]
	expectIn(c.t, c.file(page.Diff).Body+c.file(page.Archive).Body, "-Price: 24.99\n+Price: 19.99", "<p>Price: 19.99")
	if jobs := c.get("/jobs").Jobs; len(jobs) != 3 {
		c.t.Errorf("the jobs are %+v", jobs)
	}
	c.finds("/jobs?search=PAGE/2&state=succeeded", storedList)
	c.finds("/watches?search=kettle", storedWatch)
	c.finds(storedWatch+"/runs?state=changed", storedChange)
}

func TestAFolderInFormat1OpensAndItsWorkIsFinished(t *testing.T) {
	t.Parallel()
	site, hook, forbidden, mailbox, dir := startSite(t), startHook(t, 0), startHook(t, 0), startMailbox(t), t.TempDir()
	results := filepath.Join(dir, "jobs", "results")
	if err := os.MkdirAll(results, 0o700); err != nil {
		t.Fatal(err)
	}
	db, err := bbolt.Open(filepath.Join(dir, "jobs", "records.db"), 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	records := storedRecords(t, site.URL, hook.URL)
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, _ := tx.CreateBucket([]byte("meta"))
		bucket, _ := tx.CreateBucket([]byte("records"))
		err := meta.Put([]byte("format"), []byte("1"))
		for key, value := range records {
			if name, ok := strings.CutPrefix(key, "result/"); ok {
				err = errors.Join(err, os.WriteFile(filepath.Join(results, name), []byte(value), 0o600))
			} else {
				err = errors.Join(err, bucket.Put([]byte(key), []byte(value)))
			}
		}
		return err
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	site.visits.Store(1) // so that /slow-once answers
	site.sell(`<p>Price: 19.99</p><img src="` + forbidden.URL + `">`)

	c := start(t, append(mailbox.flags, "--data-dir="+dir)...)
	expectStoredHistory(c, hook)
	expectIn(t, receive(t, mailbox.letters).text, "+ Price: 19.99")
	for job, want := range map[string]string{storedPage: "At last", storedScript: "de-DE"} {
		c.ends(job, "done")
		expectIn(t, c.file(job+"/result").Body, want)
	}
	// The baseline still holds, for the queued run and for a new one, as does the egress policy.
	if run := c.until(storedRun, func(a answer) bool { return a.Outcome != "pending" }); run.Outcome != "unchanged" {
		t.Errorf("the run is %+v", run)
	}
	if c.run(storedWatch, "unchanged", 0); len(forbidden.calls) > 0 {
		t.Error("the watch reached an address that its stored policy refuses")
	}
}

func TestARedisInFormat1Opens(t *testing.T) {
	t.Parallel()
	site, hook, mailbox, server := startSite(t), startHook(t, 0), startMailbox(t), testenv.StartRedis(t)
	db := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer db.Close()
	records := storedRecords(t, site.URL, hook.URL)
	err := errors.Join(db.HSet(t.Context(), "{browserpool}:jobs:meta", "format", 1, "bytes", 17728).Err(), db.HSet(t.Context(), "{browserpool}:jobs:records", records).Err())
	for key := range records {
		err = errors.Join(err, db.ZAdd(t.Context(), "{browserpool}:jobs:order", redis.Z{Member: key}).Err())
	}
	if err != nil {
		t.Fatal(err)
	}
	c := start(t, append(mailbox.flags, "--redis="+server.URL(), "--capacity=0", "--max-jobs=0", "--mail-to=example.org")...)
	expectStoredHistory(c, hook)

	// The operator has narrowed --mail-to since.
	if sent := c.notified(storedChange).Notifications[0]; sent.State != "failed" || !strings.Contains(sent.Error, "--mail-to") || len(mailbox.letters) > 0 {
		t.Errorf("the mail is %+v", sent)
	}
	expectIn(t, c.call(http.StatusBadRequest, http.MethodPatch, storedWatch, object{"email": "bo@example.net"}).Error.Message, "--mail-to")
	c.send(http.StatusOK, http.MethodPatch, storedWatch, object{"email": "bo@example.org"})
}
