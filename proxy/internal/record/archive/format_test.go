package archive

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

// The folder has a record with a file, one that was running and one that was deleted. Redis has the same keys, and the file as one more.
func TestRecordsOfTheFirstFormatOpen(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		if err := os.CopyFS(r.cfg.Dir, os.DirFS("testdata/v1")); err != nil {
			t.Fatal(err)
		}
		r.cfg.TTL = 100 * 365 * day
		n := r.open("a")
		if r.server != nil {
			file := kind.InFile(filepath.Join(r.cfg.Dir, "records.db"), nil, storetest.Log)
			defer file.Close()
			entries, _ := file.Scan(t.Context(), store.Range{})
			files, _ := filepath.Glob(filepath.Join(r.cfg.Dir, "files", "*"))
			content, _ := os.ReadFile(files[0])
			storetest.Write(t, n.store, func(tx *store.Tx) {
				for _, e := range append(entries, store.Entry{Key: "result/" + filepath.Base(files[0]), Value: content}) {
					tx.PutBytes(e.Key, e.Value)
				}
			})
		}
		r.run(n)
		n.expect("", "running kept")
		n.expect("ending=node_lost", "running")
		s := n.get(n.page("label=build:812&url=/cart&tenant=shop&ending=client_left").Records[0].ID)
		if len(s.Timeline) != 2 || s.Timeline[0].URL != "https://shop.example/cart" || s.Mode != "shared" || s.EndedAt.Sub(s.ArrivedAt) != time.Minute {
			t.Errorf("%+v", s.Record)
		}
		n.expectFile(s, 0, []byte(`{"lines":[]}`))
		n.checkBooks()
	})
}

func TestADamagedRecordHoldsUpNoOther(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.start("a")
		noEntry, noBody := ended(n.begin("no-entry")), ended(n.begin("no-body", "https://shop.example"))
		n.keepAll(noEntry, noBody, ended(n.begin("sound")))
		storetest.Write(t, n.store, func(tx *store.Tx) {
			tx.PutBytes(entryPrefix+noEntry.ID, []byte("{"))
			tx.PutBytes(bodyPrefix+noBody.ID, []byte("?"))
		})
		n.expect("", "sound no-body")
		expectGap(t, n.get(noBody.ID), "damaged")
		if _, err := n.removeOldest(t.Context(), removedForAge, func(head, place) bool { return true }); err != nil {
			t.Fatal(err)
		}
		storetest.WaitCount(t, n.store, "", 1) // the head
	})
}
