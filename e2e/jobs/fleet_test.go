package jobs

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

var killedJobs = flag.Int("jobs", 12, "jobs that must outlast SIGKILLs; the full run has 200")

// stores gives the flag with which a node finds each kind of store again.
var stores = map[string]func(testing.TB) []string{
	"file": func(t testing.TB) []string { return []string{"--data-dir=" + t.TempDir()} },
	"redis": func(t testing.TB) []string {
		return []string{"--data-dir=" + t.TempDir(), "--redis=" + testenv.StartRedis(t).URL()}
	},
}

func TestAcceptedJobsAllFinishAcrossSIGKILLs(t *testing.T) {
	t.Parallel()
	for name, store := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, flags, total := startSite(t), append(store(t), "--lease=2s", "--max-jobs=3"), *killedJobs
			c, kills := start(t, flags...), 0
			kill := func() {
				c.node.Signal(syscall.SIGKILL)
				c.node.Wait()
				c, kills = start(t, flags...), kills+1
			}
			jobs := make([]string, total)
			for i := range jobs {
				jobs[i] = c.submit(object{"url": site.page(i), "format": "text"})
			}
			kill() // at once after the last 202
			for step := min(total/3, 15); kills*step < total-step; kill() {
				c.until("/jobs?limit=1000", func(list answer) bool {
					ended := 0
					for _, job := range list.Jobs {
						ended += job.Progress.Done + job.Progress.Failed
					}
					return ended >= kills*step
				})
			}
			repeated := 0
			for i, job := range jobs {
				repeated += c.ends(job, "done").Pages[0].Attempts - 1
				if got := strings.TrimSpace(c.file(job + "/result").Body); got != fmt.Sprint("Page ", i) {
					t.Errorf("job %d has the result %q", i, got)
				}
			}
			if t.Logf("%d jobs were done across %d kills, which cut %d attempts short", total, kills, repeated); repeated == 0 {
				t.Error("no kill met a running job")
			}
		})
	}
}

func TestAFleetSharesTheWorkAndLeavesRoomForLiveClients(t *testing.T) {
	t.Parallel()
	site, server, s3 := startSite(t), testenv.StartRedis(t), s3test.Start(t)
	flags := []string{"--redis=" + server.URL(), "--max-sessions=4", "--results-bucket=" + s3.Address()}
	front, worker := start(t, append(flags, "--max-jobs=0", "--capacity=0")...), start(t, flags...)
	inBucket := func(want int) {
		harness.Eventually(t, func() error {
			if keys := s3.Keys(); len(keys) != want {
				return fmt.Errorf("the bucket has %q, want %d objects", keys, want)
			}
			return nil
		})
	}

	// While nothing happens, a node only checks whether another has written.
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	waitChecks := func(want int) {
		harness.Eventually(t, func() error {
			var checks int
			_, stats, _ := strings.Cut(client.Info(t.Context(), "commandstats").Val(), "cmdstat_hgetall:calls=")
			if _, err := fmt.Sscanf(stats, "%d", &checks); checks < want {
				return fmt.Errorf("%d checks (%w)", checks, err)
			}
			return nil
		})
	}
	waitChecks(4)
	calls := front.node.Metric("browserpool_job_store_calls_total")
	waitChecks(10)
	if more := front.node.Metric("browserpool_job_store_calls_total") - calls; more > 0 {
		t.Errorf("an idle node made %v further calls", more)
	}

	small, large := front.submit(object{"url": site.page(1)}), front.submit(object{"html": strings.Repeat("<p>A line</p>", 2000)})
	front.ends(large, "done")
	inBucket(1)
	expectIn(t, front.file(small+"/result").Body, "Page 1")
	if got := strings.Count(front.file(large+"/result").Body, "A line"); got != 2000 {
		t.Errorf("the result has %d lines", got)
	}
	front.send(http.StatusNoContent, http.MethodDelete, large, nil)
	inBucket(0)

	// Of four sessions, a burst gets one.
	var burst []string
	for range 8 {
		burst = append(burst, front.submit(object{"url": site.URL + "/slow"}))
	}
	worker.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	for range 3 {
		defer harness.Connect(t, front.node.URL()).Close()
	}
	worker.node.WaitCounts(harness.Counts{Sessions: 4, Pages: 4})
	if queued, running := front.node.Metric("browserpool_jobs_queued"), front.node.Metric("browserpool_job_pages_running"); queued != 7 || running != 1 {
		t.Errorf("%v jobs are queued and %v running", queued, running)
	}
	for i := range burst {
		front.send(http.StatusNoContent, http.MethodDelete, burst[len(burst)-1-i], nil)
	}
}

func TestNodesWithOneDataFolderTakeTurnsAtTheJobs(t *testing.T) {
	t.Parallel()
	site, dir := startSite(t), "--data-dir="+t.TempDir()
	first := start(t, dir, "--drain-timeout=200ms")
	job := first.submit(object{"url": site.URL + "/slow-once"})
	receive(t, site.held)

	second := start(t, dir, "--job-ttl=2s")
	expectIn(t, second.call(http.StatusServiceUnavailable, http.MethodPost, "/jobs", object{"url": site.page(2)}).Error.Message, "--data-dir")
	expectIn(t, second.send(http.StatusOK, http.MethodPost, "/content", object{"url": site.page(2)}).Body, "<h1>Page 2")

	// A page that a drain cuts short is handed back, and costs no attempt.
	first.node.Signal(os.Interrupt)
	first.node.Wait()
	if got := second.ends(job, "done"); got.Pages[0].Attempts != 1 {
		t.Errorf("the job is %+v", got)
	}
	harness.Eventually(t, func() error {
		files, err := os.ReadDir(second.node.DataDir + "/jobs/results")
		if err != nil || len(files) > 0 {
			return fmt.Errorf("after the job's time, its folder has %v (%w)", files, err)
		}
		return nil
	})
	second.send(http.StatusNotFound, http.MethodGet, job, nil)
}
