package archive

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

func TestARecordComesBackAsItWasSaved(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.start("a")
		record := n.begin("one", "https://shop.example/<b>")
		record.Labels, record.Gaps, record.CPUSeconds = []string{"büild:1"}, []string{"A gap."}, new(1.5)
		for _, version := range []Record{record, ended(record)} {
			n.keepAll(version)
			want, _ := json.Marshal(version)
			if got, _ := json.Marshal(n.get(record.ID).Record); string(got) != string(want) {
				t.Errorf("got\n%s, want\n%s", got, want)
			}
		}
		n.checkBooks()
	})
}

func TestEachFilterFindsItsRecordsOnAnyNode(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.start("a")
		at := func(hour int) time.Time { return time.Date(2020, 5, 1, hour, 0, 0, 0, time.UTC) }
		long := "https://shop.example/" + strings.Repeat("long/", 20)
		a, b := ended(n.begin("a", "https://Shop.example/CART", "https://pay.example/é")), ended(n.begin("b", long+"1"))
		c, d := ended(n.begin("c")), n.begin("d", "https://shop.example/cart", "about:blank")
		a.Labels, a.ArrivedAt, a.EndedAt = []string{"build:1", "job:x"}, at(1), at(3)
		b.Labels, b.ArrivedAt, b.EndedAt, b.Failed, b.Ending = []string{"build:12", "job:x"}, at(4), at(5), true, "idle_timeout"
		c.Tenant, c.State, c.Ending, c.Failed = "bank", Refused, "queue_full", true
		d.Labels, d.ArrivedAt = []string{"build:1"}, at(2)
		n.keepAll(c, d, b, a)

		other := r.beside(n)
		for query, want := range map[string]string{
			"": "d c b a", "limit=1": "d c b a", "label=": "d c b a",
			"label=build:1": "d a", "label=build:1&label=job:x": "a", "label=build": "", "label=BUILD:1": "",
			"name=b": "b", "tenant=bank": "c", "tenant=shop&limit=2": "d b a", "ending=queue_full": "c", "ending=idle_timeout": "b",
			"state=running": "d", "state=ended": "b a", "state=gave_up": "", "failed=true": "c b", "failed=false": "d a",
			"url=EXAMPLE/cart": "d a", "url=/É": "a", "url=about:": "d", "url=" + long: "b", "url=" + long + "2": "", "url=x" + long: "", "url=carthttps": "",
			"since=10m": "d c", "since=2020-05-01T03:30:00Z": "d c b", "since=2020-05-01T05:00:00+02:00": "d c b a", "since=2020-05-02": "d c",
			"until=2020-05-01T02:00:00Z": "d a", "until=2020-05-01": "d b a", "until=2020-04-30": "", "until=1d": "d b a",
		} {
			other.expect(query, want)
		}
		if p := other.page("limit=4"); p.Next != "" {
			t.Error("the last page has a next")
		}
	})
}

func TestABadFilterIsRefusedByName(t *testing.T) {
	for _, query := range []string{
		"lable=x", "limit=0", "limit=1001", "limit=x", "after=x", "state=over", "ending=crash", "failed=maybe", "since=yesterday", "since=-5m", "since=10",
		"until=2020-13-01", "name=a&name=b", "label=a%0Ab", "url=a%0Ab", "since=1m&until=1h",
	} {
		values, _ := url.ParseQuery(query)
		name, _, _ := strings.Cut(query, "=")
		if _, err := parseFilter(values); !fault.BadOption.Is(err) || !strings.Contains(err.Error(), strconv.Quote(name)) {
			t.Errorf("%s: %v", query, err)
		}
	}
}

func TestASearchGoesBeyondAnIndexThatIsFull(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.open("a")
		n.index.maxBytes = 5000
		r.run(n)
		var records []Record
		var all []string
		for i := range 700 {
			records = append(records, ended(n.begin(strconv.Itoa(i), fmt.Sprintf("https://shop.example/%d/", i))))
			all = append(all, strconv.Itoa(699-i))
		}
		rand.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] }) // they end in any order
		n.keepAll(records...)
		n.expect("limit=300", strings.Join(all, " "))
		n.expect("url="+records[0].URL, records[0].Name)
		n.index.mu.RLock()
		defer n.index.mu.RUnlock()
		if n.index.bytes > 5000 || len(n.index.rows) == 0 {
			t.Errorf("the index has %d rows in %d bytes", len(n.index.rows), n.index.bytes)
		}
	})
}

func TestFilesAreReadFromAnyOffsetAndGoWithTheirRecord(t *testing.T) {
	for _, place := range []string{"near", "bucket"} {
		t.Run(place, func(t *testing.T) {
			eachStore(t, func(t *testing.T, r *rig) {
				s3 := s3test.Start(t)
				if place == "bucket" {
					r.cfg.Bucket = s3.Address()
				}
				n, video, small := r.start("a"), noise("page-1.mp4", 2*pieceBytes+5), noise("console.json", 10)
				record := ended(n.begin("one"), small, noise("empty", 0), video)
				n.keepAll(record)
				other := r.beside(n)
				s := other.get(record.ID)
				other.expectFile(s, 0, small.Content, 3)
				other.expectFile(s, 1, nil)
				other.expectFile(s, 2, video.Content, pieceBytes+1, pieceBytes, len(video.Content)-1, len(video.Content))
				if keys := s3.Keys(); place == "bucket" && (len(keys) != 1 || !strings.Contains(keys[0], "records/")) {
					t.Errorf("the bucket has %q", keys)
				}

				if err := other.delete(t.Context(), record.ID); err != nil {
					t.Fatal(err)
				}
				storetest.WaitCount(t, n.store, "task/", 0)
				storetest.WaitCount(t, n.store, "result/", 0)
				if left, _ := os.ReadDir(filepath.Join(r.cfg.Dir, "files")); len(left)+len(s3.Keys()) > 0 {
					t.Errorf("left behind: %v %q", left, s3.Keys())
				}
				n.checkBooks()
			})
		})
	}
}

func TestADeletedRecordStaysDeleted(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.start("a")
		other, record := r.beside(n), n.begin("secret-name", "https://secret.example")
		n.keepAll(record)
		if err := other.delete(t.Context(), record.ID); !fault.RecordRunning.Is(err) {
			t.Errorf("deleting a running one: %v", err)
		}
		n.keepAll(ended(record))
		n.expect("url=secret", "secret-name")
		if err := other.delete(t.Context(), record.ID); err != nil {
			t.Fatal(err)
		}
		n.keepAll(ended(record, noise("late", 10)))
		if n.expect("", ""); n.get(record.ID) != nil {
			t.Error("it is back")
		}
		storetest.WaitCount(t, n.store, "task/", 0)
		left, _ := n.store.Scan(t.Context(), store.Range{})
		if text := fmt.Sprintf("%s", left); strings.Contains(text, "secret") {
			t.Errorf("left in the store: %s", text)
		}
		n.checkBooks()
	})
}

func TestTheOldestMakeRoom(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		const room = 200_000
		if r.server == nil {
			r.cfg.Bytes = room
		} else {
			r.cfg.RedisBytes = room
		}
		n := r.start("a")
		n.keepAll(n.begin("running"))
		var want []string
		for i := range 30 {
			n.keepAll(ended(n.begin(strconv.Itoa(i)), noise("file", 10_000)))
			want = slices.Insert(want, 0, strconv.Itoa(i))
			if h := n.checkBooks(); h.Size.All > room {
				t.Fatalf("%d bytes are in use", h.Size.All)
			}
		}
		kept := len(n.names("state=ended"))
		if n.expect("", strings.Join(want[:kept], " ")+" running"); kept < 14 || kept > 19 {
			t.Errorf("%d are kept", kept)
		}

		greedy := ended(n.begin("greedy"), noise("large", room/2), noise("small", 100))
		for i := range 1000 {
			greedy.Timeline = append(greedy.Timeline, n.begin("", "https://shop.example/"+store.NewID()+strconv.Itoa(i)).Timeline...)
		}
		n.keepAll(greedy)
		s := n.get(greedy.ID)
		expectGap(t, s, "large was not kept: it would take over an eighth")
		expectGap(t, s, "The timeline was not kept")
		if now := len(n.names("state=ended")); len(s.Files) != 1 || now < kept {
			t.Errorf("it has %d files, and %d of %d records are left", len(s.Files), now, kept)
		}
	})
}

func TestARecordExpiresAndLeavesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.start("a")
		old := ended(n.begin("old"), noise("file", 100))
		n.keepAll(old)
		n.stop()
		r.cfg.TTL = time.Millisecond
		n = r.start("b")
		storetest.WaitCount(t, n.store, "", 1) // the head
		n.keepAll(n.begin("running"))
		if _, err := n.round(t.Context()); err != nil {
			t.Fatal(err)
		}
		n.expect("", "running")
		n.checkBooks()
	})
}

func TestAStoppingNodeWritesItsLastRecords(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.start("a")
		for i := range 300 {
			n.Save(ended(n.begin(strconv.Itoa(i))))
		}
		last, file := n.begin("last"), noise("file", 1000)
		n.Save(ended(last, file))
		n.stop()
		if n.Save(ended(n.begin("late"))); n.dropped(dropStopping) != 1 {
			t.Errorf("%d are counted as dropped", n.dropped(dropStopping))
		}
		n = r.start("b")
		if found := len(n.names("")); found != 301 {
			t.Errorf("%d were written", found)
		}
		n.expectFile(n.get(last.ID), 0, file.Content)
	})
}

func TestTheRecordOfALostNodeEndsAndItsOwnLastWordWins(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		n := r.start("a")
		returning, filmed, deleted := n.begin("returning"), n.begin("filmed", "https://shop.example"), n.begin("deleted")
		filmed.Recording = "logs,video,on-failure"
		n.keepAll(returning, filmed, deleted)
		saved := time.Now()
		r.unsure.Store(true)
		n.stop()
		other := r.start("b")
		if r.server != nil {
			other.expect("state=running", "deleted filmed returning")
		}
		r.unsure.Store(false)
		s := other.get(filmed.ID)
		if s.State != Ended || s.Ending != "node_lost" || !s.Failed || s.EndedBy != "node" || len(s.Timeline) != 1 || s.EndedAt.After(saved) || s.EndedAt.Before(s.StartedAt) {
			t.Errorf("%+v", s.Record)
		}
		expectGap(t, s, "Its logs and video went with the node")
		other.expect("ending=node_lost", "deleted filmed returning")

		if err := other.delete(t.Context(), deleted.ID); err != nil {
			t.Fatal(err)
		}
		other.keepAll(ended(returning), ended(deleted)) // as their own node would, on its return
		other.expect("ending=node_lost", "filmed")
		other.expect("failed=false", "returning")
		other.checkBooks()
	})
}

func TestABucketThatFailsCostsOnlyTheFile(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		s3 := s3test.Start(t)
		r.cfg.Bucket = s3.Address()
		n := r.start("a")
		s3.Set(s3test.Refuse(http.MethodPut, http.StatusForbidden, "AccessDenied"))
		record := ended(n.begin("refused"), noise("page-1.mp4", 10_000), noise("small", 10))
		n.keepAll(record)
		s := n.get(record.ID)
		expectGap(t, s, "page-1.mp4 was not kept")
		n.expectFile(s, 0, record.Files[1].Content)

		s3.Set(s3test.Hang(http.MethodPut))
		slow := newVersion(ended(n.begin("slow"), noise("page-1.mp4", 10_000)))
		slow.savedAt = slow.savedAt.Add(time.Second - uploadPatience)
		n.queue.add(slow)
		n.keepAll(ended(n.begin("quick")))
		storetest.WaitCount(t, n.store, endedPrefix, 3)
		expectGap(t, n.get(slow.ID), "could not be stored in time")
	})
}

func TestSealedRecordsNeedTheirKeyAndFollowANewOne(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		const first, second = "the-first-key-of-this-test", "the-second-key-of-this-test"
		restart := func(n *testNode, keys ...string) *testNode {
			n.stop()
			r.keys = seal.New(keys)
			return r.start("a")
		}
		r.keys = seal.New([]string{first})
		n := r.start("a")
		n.keepAll(ended(n.begin("one", "https://secret.example")))
		n = restart(n, second)
		storetest.Eventually(t, func() error {
			if n.store.MissingKey() == nil {
				return fmt.Errorf("no key is missed")
			}
			return nil
		})
		n = restart(n, second, first)
		n.store.Reseal(t.Context())
		restart(n, second).expect("url=secret", "one")
	})
}

func TestTheBooksBalanceWhateverNodesDoAtOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		r.cfg.Bytes = 300_000
		first := r.start("a")
		nodes := []*testNode{first, r.beside(first)}
		var clients sync.WaitGroup
		for i := range 6 {
			clients.Go(func() {
				for n, other := nodes[i%2], nodes[1-i%2]; n.countRemoved() < 40; {
					record := n.begin("any")
					n.Save(record)
					n.keepAll(ended(record, []File{noise("file", 8000)}[:rand.N(2)]...))
					if rand.N(4) == 0 {
						if err := other.delete(t.Context(), record.ID); err != nil {
							t.Error(err)
						}
					}
					other.page("name=any")
				}
			})
		}
		clients.Wait()
		first.checkBooks()
		bodies, _ := first.store.Count(t.Context(), bodyPrefix)
		for _, n := range nodes {
			if found := len(n.names("name=any")); found != bodies || n.dropped(dropNoRoom) > 0 {
				t.Errorf("%s finds %d of %d, and dropped %d", n.name, found, bodies, n.dropped(dropNoRoom))
			}
		}
	})
}

func TestShortOfDiskTheOldestFilesGoAndTheirRecordsStay(t *testing.T) {
	t.Parallel()
	n := newRig(t, "file").start("a")
	older, newer := ended(n.begin("older"), noise("page-1.mp4", 9000)), ended(n.begin("newer"), noise("page-1.mp4", 9000))
	n.keepAll(ended(n.begin("plain")))
	n.keepAll(older)
	n.keepAll(newer)
	n.page("")
	if err := n.shedFiles(t.Context(), 5000); err != nil {
		t.Fatal(err)
	}
	expectGap(t, n.get(older.ID), "page-1.mp4 was not kept: the node's disk")
	storetest.WaitCount(t, n.store, "task/", 0)
	if left, _ := os.ReadDir(filepath.Join(n.cfg.Dir, "files")); len(left) != 1 || len(n.get(older.ID).Files) > 0 {
		t.Errorf("%d files are left", len(left))
	}
	n.expectFile(n.get(newer.ID), 0, newer.Files[0].Content)
	n.checkBooks()
}

func TestANodeWithNoRecordsMakesNoFile(t *testing.T) {
	t.Parallel()
	n := newRig(t, "file").start("a")
	n.expect("", "")
	if rest, err := n.round(t.Context()); rest != unbounded || err != nil {
		t.Errorf("the next round is in %v: %v", rest, err)
	}
	n.stop()
	if made, _ := os.ReadDir(n.cfg.Dir); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}
