package capture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/capture/internal/watches"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

const (
	defaultListed = 100
	maxListed     = 1000
)

// JobConfig holds the settings of jobs and watches. Every amount and duration must be above zero, unless it says otherwise.
type JobConfig struct {
	// Dir holds the records and the results, unless Redis is set.
	Dir string
	// Redis holds them for a fleet, under keys that begin with {RedisPrefix}, and in about RedisBytes at most, unless that is zero.
	Redis       redis.UniversalClient
	RedisPrefix string
	RedisBytes  int64
	// EncryptionKeys seal the records, as in [proxy.Config].
	EncryptionKeys []string
	// Bucket, if set, is the address of an S3-compatible bucket for all but the smallest results.
	Bucket string

	// Ceiling returns how many pages may run at once across the fleet. At zero, this node runs none.
	Ceiling func(context.Context) (int, error)
	// Lease is how long the work of a dead node is left alone.
	Lease time.Duration
	// Attempts is how often a page is begun, and Timeout limits each of those.
	Attempts int
	Timeout  time.Duration
	// TTL is how long a job is kept after its end.
	TTL time.Duration
	// MaxQueued and MaxWatches limit each tenant.
	MaxQueued, MaxWatches int
	// MinWatchInterval, which may be zero, is the least time between a watch's scheduled runs.
	MinWatchInterval time.Duration

	// SMTP, if set, is the URL of a mail server, and MailFrom the sender.
	SMTP, MailFrom string
	// MailTo, unless empty, has the only addresses and domains that mail may go to.
	MailTo []string
	// Site, if set, is where notifications link to.
	Site *url.URL
}

// Check reports a bucket's or a mail server's address that is malformed. It connects to nothing.
func (cfg JobConfig) Check() error {
	_, _, err := cfg.clients()
	return err
}

// clients returns nil for what is not set.
func (cfg JobConfig) clients() (bucket results.Place, mailer *notify.Mailer, err error) {
	if cfg.Bucket != "" {
		if bucket, err = results.InBucket(cfg.Bucket); err != nil {
			return nil, nil, fmt.Errorf("--results-bucket: %w", err)
		}
	}
	if cfg.SMTP != "" {
		mailer, err = notify.NewMailer(cfg.SMTP, cfg.MailFrom, cfg.MailTo)
	}
	return bucket, mailer, err
}

// Jobs is the work that goes on with no caller waiting: jobs, watches and their notifications.
type Jobs struct {
	service *Service
	store   *store.Store
	results *results.Results
	jobs    *jobs.Jobs
	watches *watches.Watches
	sender  *notify.Sender
}

// AddJobs adds /jobs and /watches. It touches no store, so one that is locked or away fails only those routes.
func (s *Service) AddJobs(cfg JobConfig, reg prometheus.Registerer) (*Jobs, error) {
	bucket, mailer, err := cfg.clients()
	if err != nil {
		return nil, err
	}
	j, keys := &Jobs{service: s}, seal.New(cfg.EncryptionKeys)
	var near results.Place
	if cfg.Redis != nil {
		j.store = store.Jobs.InRedis(cfg.Redis, cfg.RedisPrefix, cfg.RedisBytes, keys, s.log)
		near = results.InStore(j.store)
	} else {
		j.store = store.Jobs.InFile(filepath.Join(cfg.Dir, "records.db"), keys, s.log)
		near = results.InFolder(filepath.Join(cfg.Dir, "results"))
	}
	j.store.Register(reg)
	s.server.AddHealthCheck(seal.Anomaly, j.store.MissingKey)
	common := tasks.Config{Store: j.store, Lease: cfg.Lease, Log: s.log, Metrics: reg}
	j.results = results.New(common, near, bucket)
	j.sender = notify.NewSender(common, mailer, j.webhookEgress)
	j.jobs = jobs.New(jobs.Config{
		Config: common, Results: j.results, Work: j.work, Sessions: s.server.SessionsOf,
		Ceiling: cfg.Ceiling, MaxQueued: cfg.MaxQueued, Attempts: cfg.Attempts, Timeout: cfg.Timeout, TTL: cfg.TTL,
	})
	j.watches = watches.New(watches.Config{
		Config: common, Jobs: j.jobs, Results: j.results, Check: j.checkWatch, HasTenant: j.hasTenant,
		MaxWatches: cfg.MaxWatches, MinInterval: cfg.MinWatchInterval, CheckRecipient: mailer.Check, Site: cfg.Site,
	})
	j.addJobRoutes()
	j.addWatchRoutes()
	return j, nil
}

// Run does the work until ctx ends, and then hands back what it has begun. It begins no page once draining is closed.
func (j *Jobs) Run(ctx context.Context, draining <-chan struct{}) error {
	var parts sync.WaitGroup
	for _, run := range []func(context.Context){j.store.Run, j.store.Reseal, j.results.Run, j.sender.Run, j.watches.Run} {
		parts.Go(func() { run(ctx) })
	}
	j.jobs.Run(ctx, draining)
	parts.Wait()
	return j.store.Close()
}

func (j *Jobs) hasTenant(name string) bool {
	return j.service.server.Check(proxy.Options{Tenant: name}) == nil
}

// egressNow holds work that was accepted earlier to a policy that the operator has tightened since.
func (j *Jobs) egressNow(tenant string, accepted pool.Egress) pool.Egress {
	if policy := j.service.chosenEgress(tenant); policy != nil {
		return accepted.And(*policy)
	}
	return accepted
}

func (j *Jobs) webhookEgress(tenant string) (pool.Egress, error) {
	if !j.hasTenant(tenant) {
		return pool.Egress{}, errors.New("its tenant has been removed")
	}
	return j.egressNow(tenant, j.service.server.EgressOf(tenant)), nil
}

func (j *Jobs) route(route api.Route, handler proxy.HandlerFunc) {
	j.service.routes.Add(route, func(w http.ResponseWriter, r *http.Request, tenant string) error {
		if route.Options {
			return jobs.Explain(handler(w, r, tenant))
		}
		for name := range r.URL.Query() {
			if name != "token" && route.Query[name] == "" {
				return fault.BadOption.Errorf("%s takes no parameter %.64q; /docs lists those that it does", route.Pattern, name)
			}
		}
		return jobs.Explain(handler(w, r, tenant))
	})
}

func number(r *http.Request, name string, standard, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return standard, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fault.BadOption.Errorf("parameter %q must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}
