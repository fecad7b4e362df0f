package archive

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/tap"
)

const benchRecords = 100_000

// ordinary is the record of a test in CI: four labels, five pages and a failed command.
func ordinary(n *testNode, i int) Record {
	var urls []string
	for page, path := range []string{"login?next=***", "catalogue/shoes", "products/%d/reviews", "cart/%d?coupon=***", "orders/%d/confirmation"} {
		if page > 1 {
			path = fmt.Sprintf(path, (i+page)*7919%1000003)
		}
		urls = append(urls, "https://staging.shop.example.com/"+path)
	}
	r := ended(n.begin(fmt.Sprintf("s-%012x", i*2654435761), urls...))
	r.Labels = []string{fmt.Sprint("build:", i/400), fmt.Sprint("job:e2e-", i%8), fmt.Sprint("worker:", i%4), fmt.Sprint("test:checkout as a guest ", i%400)}
	r.Timeline = append(r.Timeline, tap.Note{At: time.Now(), Kind: tap.CommandFailed, Page: 1, Method: "Runtime.callFunctionOn", Text: "Cannot find context with specified id"})
	r.Node, r.Client, r.Message, r.EndedBy, r.Mode, r.Browser, r.Recording = "browserpool-7d9f8-abc123", "10.2.3.4:51234", "the client disconnected", "client", "shared", "b-12", "timeline"
	r.UserAgent, r.PeakMemoryBytes, r.CPUSeconds = "Playwright/1.60.0 (x64; debian 12) node/24.1", new(int64(123456789+i)), new(1.234)
	return r
}

// BenchmarkSearch fails unless the default bounds hold all of its records.
func BenchmarkSearch(b *testing.B) {
	for _, name := range stores {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, name)
			writer := r.start("writer")
			for i := 0; i < benchRecords; {
				records := make([]Record, 5000)
				for j := range records {
					records[j], i = ordinary(writer, i), i+1
				}
				writer.keepAll(records...)
			}
			writer.stop()
			b.Run("first after a start", func(b *testing.B) {
				for b.Loop() {
					n := r.open("cold")
					n.page("name=none")
					n.stop()
				}
			})

			n := r.start("reader")
			oldest := n.page("label=build:0&limit=1000").Records
			if len(oldest) != 400 {
				b.Fatalf("%d of the oldest 400 are kept", len(oldest))
			}
			h, _ := n.readHead(b.Context())
			used := int64(0)
			if file, err := os.Stat(filepath.Join(r.cfg.Dir, "records.db")); err == nil {
				used = file.Size()
			} else {
				used, _, _ = n.redisMemory(b.Context())
			}
			b.Logf("the records count as %d MiB and take %d MiB; the index takes %d MiB", h.Size.All>>20, used>>20, n.index.bytes>>20)
			for _, c := range []struct {
				name, query string
				want        int
			}{
				{"all", "", 100}, {"all, 1000", "limit=1000", 1000}, {"last page", "after=" + oldest[350].ID, 49},
				{"labels", "label=build:7&label=job:e2e-3", 50}, {"label, none", "label=build:none", 0}, {"name", "name=" + oldest[0].Name, 1},
				{"tenant, none", "tenant=bank", 0}, {"ending, none", "ending=node_lost", 0}, {"state, none", "state=refused", 0}, {"failed, none", "failed=true", 0},
				{"time, none", "until=2020-01-01", 0}, {"url, all", "url=/cart/", 100}, {"url, none", "url=shop.example.org", 0},
				{"long url, none", "url=https://staging.shop.example.com/orders/0000000/confirmation/of/the/order", 0},
				{"long url that ends like all, none", "url=https://staging.shop.example.org/?to=https://staging.shop.example.com/catalogue/shoes", 0},
			} {
				b.Run(c.name, func(b *testing.B) {
					for b.Loop() {
						if found := len(n.page(c.query).Records); found != c.want {
							b.Fatalf("found %d, want %d", found, c.want)
						}
					}
				})
			}
		})
	}
}

// BenchmarkSave is the whole work of a record: its first version, its last, and a share of their commits.
func BenchmarkSave(b *testing.B) {
	for _, name := range stores {
		b.Run(name, func(b *testing.B) {
			n := newRig(b, name).start("a")
			for i := 0; b.Loop(); i++ {
				last := ordinary(n, i)
				first := last
				first.State, first.Timeline = Running, nil
				n.Save(first)
				if i%10 == 0 {
					n.queue.flush(b.Context(), time.Minute)
				}
				n.Save(last)
			}
		})
	}
}
