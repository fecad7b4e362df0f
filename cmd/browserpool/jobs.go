//go:build unix

package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/browserpool/browserpool/capture"
)

// jobShare is the part of the fleet's sessions that jobs may have, by default.
const jobShare = 4

type jobFlags struct {
	MaxJobs          *int          `help:"Pages of jobs and watches that run at once across the fleet; 0 for this node to run none. Default: a quarter of the fleet's sessions."`
	MaxQueuedJobs    int           `positive:"" default:"100000" help:"Queued jobs that each tenant may have."`
	JobAttempts      int           `positive:"" default:"5" help:"How often a page is begun, if its browser or node fails."`
	JobTimeout       time.Duration `positive:"" default:"30m" help:"Longest attempt at a page, with its wait for a browser."`
	JobTTL           time.Duration `positive:"" name:"job-ttl" default:"24h" help:"How long a job and its results are kept after it ends."`
	RedisJobMemory   string        `placeholder:"SIZE" default:"256MiB" help:"Memory that jobs, watches and results may take in Redis; 0 for no limit. Keep it well under maxmemory."`
	ResultsBucket    string        `placeholder:"URL" help:"S3-compatible bucket for results, archives and the files of records, as https://HOST/BUCKET/PREFIX?region=NAME. Default: the data folder, or Redis."`
	MaxWatches       int           `positive:"" default:"100000" help:"Watches that each tenant may have."`
	MinWatchInterval time.Duration `default:"1m" help:"Least time between a watch's scheduled runs."`
	SMTP             string        `name:"smtp" placeholder:"URL" help:"Mail server for watches, as smtp://USER:PASSWORD@HOST:587 or smtps://HOST."`
	MailFrom         string        `placeholder:"ADDRESS" help:"Sender of that mail."`
	MailTo           []string      `placeholder:"ADDRESS|DOMAIN" help:"Send mail only to these addresses and domains. Default: to anyone that a tenant names."`
}

func (c *jobFlags) jobConfig() (capture.JobConfig, error) {
	room, err := parseMemory("--redis-job-memory", c.RedisJobMemory)
	cfg := capture.JobConfig{
		RedisBytes: room, Bucket: c.ResultsBucket, Attempts: c.JobAttempts, Timeout: c.JobTimeout, TTL: c.JobTTL,
		MaxQueued: c.MaxQueuedJobs, MaxWatches: c.MaxWatches, MinWatchInterval: c.MinWatchInterval, SMTP: c.SMTP, MailFrom: c.MailFrom, MailTo: c.MailTo,
	}
	if err != nil {
		return cfg, err
	}
	return cfg, cfg.Check()
}

func (c *serveCommand) addJobs(n *node) error {
	if !c.lasting { // it would lock the store, and begin work that it will not stay for
		return nil
	}
	cfg, err := c.jobConfig()
	if err != nil {
		return err
	}
	cfg.Dir, cfg.Redis, cfg.RedisPrefix = filepath.Join(n.config.DataDir, "jobs"), n.config.Redis, n.config.RedisPrefix
	cfg.Lease, cfg.Site, cfg.EncryptionKeys = n.config.Lease, n.config.ExternalURL, n.config.EncryptionKeys
	cfg.Ceiling = func(ctx context.Context) (int, error) {
		if c.MaxJobs != nil {
			return *c.MaxJobs, nil
		}
		fleet, err := n.limiter.Status(ctx)
		return min(max(fleet.MaxSessions/jobShare, 1), fleet.MaxSessions), err
	}
	jobs, err := n.capture.AddJobs(cfg, n.metrics)
	if err != nil {
		return err
	}
	n.workers = append(n.workers, func(ctx context.Context) error { return jobs.Run(ctx, n.draining) })
	return nil
}
