//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/cmd/internal/certificate"
	"github.com/browserpool/browserpool/cmd/internal/redisurl"
	"github.com/browserpool/browserpool/internal/chromedriver"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/rediserr"
	"github.com/browserpool/browserpool/internal/supported"
	"github.com/browserpool/browserpool/pool"
)

const launchPatience = time.Minute

type doctorCommand struct {
	Serve serveCommand `embed:""`

	failures int
}

func (c *doctorCommand) Run() error {
	if err := c.Serve.check(); err != nil {
		c.report("FAIL", "settings", "%v", err)
	} else {
		c.report("ok", "settings", "valid")
	}
	c.checkDataDir()
	if c.Serve.TLSCert != "" {
		c.checkCertificate()
	}
	if c.Serve.capacity() > 0 {
		for i, upstream := range c.Serve.Upstream {
			c.checkChrome(fmt.Sprintf("upstream %d: ", i+1), upstream)
		}
		if len(c.Serve.Upstream) == 0 {
			c.checkSandbox(c.checkChrome(""))
			if runtime.GOOS == "linux" {
				c.checkSharedMemory()
				c.checkFonts()
			}
		}
		c.checkExtensions()
		c.checkVideo()
	}
	c.checkFileLimit()
	if c.Serve.Redis != "" {
		c.checkRedis()
	}
	if c.failures > 0 {
		return fmt.Errorf("%d of the checks failed", c.failures)
	}
	return nil
}

func (c *doctorCommand) report(verdict, check, format string, args ...any) {
	if verdict == "FAIL" {
		c.failures++
	}
	fmt.Printf("%-4s  %-13s  %s\n", verdict, check, fmt.Sprintf(format, args...))
}

func (c *doctorCommand) checkDataDir() {
	dir, err := c.Serve.dataDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = unix.Access(dir, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		c.report("FAIL", "data folder", "cannot write to %q (%v); set --data-dir to a folder that this user can write", dir, err)
	} else if err := disk.Measure(dir).Room(0); err != nil {
		c.report("warn", "data folder", "%v", err)
	} else {
		c.report("ok", "data folder", "%s takes writes", dir)
	}
}

func (c *doctorCommand) checkCertificate() {
	files, err := certificate.OpenFiles(c.Serve.TLSCert, c.Serve.TLSKey, slog.New(slog.DiscardHandler))
	if err != nil {
		c.report("warn", "certificate", "not checked: %v", err)
		return
	}
	if end := files.Expiry(); time.Now().After(end) {
		c.report("FAIL", "certificate", "it ended on %s, and clients will refuse it; renew %s", end.Format(time.DateOnly), c.Serve.TLSCert)
	} else {
		c.report("ok", "certificate", "it lasts until %s", end.Format(time.DateOnly))
	}
}

// checkChrome reports whether the upstream given, or else this machine's Chrome, answers.
func (c *doctorCommand) checkChrome(label string, upstream ...string) bool {
	err := c.launch(upstream, func(ctx context.Context, browsers *pool.Pool, product string) {
		if err := supported.Version(product); err != nil {
			c.report("warn", "chrome", "%s%v", label, err)
		} else {
			c.report("ok", "chrome", "%s%s answers", label, product)
		}
		c.checkDriver(ctx, label, browsers, product)
	})
	if err != nil {
		c.report("FAIL", "chrome", "%s%v", label, err)
	}
	return err == nil
}

// launch starts a browser just as serve would, has it used if it answers, and stops it.
func (c *doctorCommand) launch(upstreams []string, use func(ctx context.Context, browsers *pool.Pool, product string)) error {
	cfg, err := c.Serve.poolConfig()
	if err != nil {
		return err
	}
	cfg.Upstreams = upstreams
	browsers, err := pool.New(cfg, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), launchPatience)
	stopped := make(chan error)
	go func() { stopped <- browsers.Run(ctx) }()
	described, err := browsers.Version(ctx)
	if err != nil {
		err = fmt.Errorf("%w; check --chrome, --chrome-arg and --upstream", err)
	} else {
		use(ctx, browsers, described.Product)
	}
	cancel()
	return errors.Join(err, <-stopped)
}

// checkDriver fails only a driver that the operator has named, since a node without one still serves CDP.
func (c *doctorCommand) checkDriver(ctx context.Context, label string, browsers *pool.Pool, product string) {
	if c.Serve.Chromedriver == chromedriver.Off {
		c.report("ok", "chromedriver", "%soff, so this node hosts no WebDriver session", label)
		return
	}
	program, err := chromedriver.Choose(ctx, c.Serve.Chromedriver)
	if err == nil {
		err = program.Suits(product)
	}
	if err == nil {
		err = tryDriver(ctx, program, browsers)
	}
	switch {
	case err != nil && c.Serve.Chromedriver != "":
		c.report("FAIL", "chromedriver", "%s%v", label, err)
	case err != nil:
		c.report("warn", "chromedriver", "%sthis node can host no WebDriver session: %v", label, err)
	case !chromedriver.Hidden && word(c.Serve.Egress) != "public":
		c.report("warn", "chromedriver", "%s%s works, but on this system a page can reach it and run programs; set --egress public, or --chromedriver off", label, program.Path)
	default:
		c.report("ok", "chromedriver", "%s%s, version %s, drives this Chrome", label, program.Path, program.Version)
	}
}

func tryDriver(ctx context.Context, program chromedriver.Program, browsers *pool.Pool) error {
	lease, err := browsers.Acquire(ctx, pool.Request{})
	if err != nil {
		return err
	}
	defer lease.Release()
	conn, err := lease.Session().Connect(ctx)
	if err != nil {
		return err
	}
	driver, err := program.Start(ctx, chromedriver.Config{Conn: conn, Dir: lease.Dir(), Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		driver.Close()
	}
	return err
}

func (c *doctorCommand) checkSandbox(launched bool) {
	switch {
	case os.Geteuid() == 0:
		c.report("warn", "sandbox", "off, since Chrome has none as root; run as another user")
	case c.Serve.NoSandbox || slices.Contains(c.Serve.ChromeArg, "--no-sandbox"):
		c.report("warn", "sandbox", "off; allow unprivileged user namespaces and remove --no-sandbox")
	case launched:
		c.report("ok", "sandbox", "Chrome starts without --no-sandbox")
	default:
		c.report("warn", "sandbox", "unknown until Chrome starts")
	}
}

func (c *doctorCommand) checkSharedMemory() {
	var shm unix.Statfs_t
	if err := unix.Statfs("/dev/shm", &shm); err != nil {
		c.report("warn", "shared memory", "no /dev/shm (%v), so Chrome uses temporary files; mount a tmpfs of over 2 GiB there", err)
	} else if free := float64(shm.Bavail) * float64(shm.Bsize); free < 2*units.GiB {
		c.report("warn", "shared memory", "%s free in /dev/shm, so Chrome uses temporary files; give it over 2 GiB (docker run --shm-size)", units.BytesSize(free))
	} else {
		c.report("ok", "shared memory", "%s free in /dev/shm", units.BytesSize(free))
	}
}

func (c *doctorCommand) checkFonts() {
	var missing []string
	for _, font := range []struct{ character, cure string }{
		{"41", "Latin (fonts-liberation)"}, {"4e2d", "CJK (fonts-noto-cjk)"}, {"1f9e0", "emoji (fonts-noto-color-emoji)"},
	} {
		found, err := exec.Command("fc-list", ":charset="+font.character).Output()
		if err != nil {
			c.report("warn", "fonts", "cannot list them (%v); install fontconfig", err)
			return
		}
		if len(found) == 0 {
			missing = append(missing, font.cure)
		}
	}
	if len(missing) > 0 {
		c.report("warn", "fonts", "some text will show as boxes; install fonts for %s", strings.Join(missing, ", "))
	} else {
		c.report("ok", "fonts", "Latin, CJK and emoji")
	}
}

func (c *doctorCommand) checkVideo() {
	if path, err := exec.LookPath("ffmpeg"); err != nil {
		c.report("warn", "video", "scripts cannot record; install ffmpeg if they need to")
	} else {
		c.report("ok", "video", "%s is there to record with", path)
	}
}

func (c *doctorCommand) checkFileLimit() {
	// Each waiter holds a socket. The rest is an allowance for sessions' sockets and pipes.
	needed := uint64(c.Serve.MaxQueue + 16*c.Serve.capacity() + 64)
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		c.report("FAIL", "open files", "cannot read the limit: %v", err)
	} else if limit.Cur < needed {
		c.report("FAIL", "open files", "the limit is %d; raise it to %d or more (ulimit -n, LimitNOFILE), or lower --max-queue", limit.Cur, needed)
	} else {
		c.report("ok", "open files", "the limit is %d, and a full node needs about %d", limit.Cur, needed)
	}
}

func (c *doctorCommand) checkRedis() {
	redis.SetLogger(redisLogger{slog.New(slog.DiscardHandler)})
	store, err := redisurl.Open(c.Serve.Redis)
	if err != nil {
		c.report("warn", "redis", "not checked: %v", err)
		return
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(context.Background(), joinTimeout)
	defer cancel()
	// Admission writes from scripts, which a replica or a narrow ACL refuses.
	key := "{" + c.Serve.RedisPrefix + "}:doctor"
	err = store.Eval(ctx, "return redis.call('set', KEYS[1], 1, 'px', 1)", []string{key}).Err()
	if redis.IsOOMError(err) {
		c.report("FAIL", "redis", "%s", rediserr.Full)
		return
	} else if err != nil {
		c.report("FAIL", "redis", "%v; check that --redis names a running primary, and a login that may run scripts", err)
		return
	}
	switch policy, err := evictionPolicy(ctx, store, key); {
	case err != nil:
		c.report("warn", "redis", "it takes writes, but whether it evicts keys was not checked (%v); give the login +info, or see that maxmemory-policy is noeviction", err)
	case strings.HasPrefix(policy, "allkeys-"):
		c.report("warn", "redis", "it may evict the fleet's keys when it is full; set maxmemory-policy to noeviction")
	default:
		c.report("ok", "redis", "runs scripts and takes writes, and its maxmemory-policy is %s", policy)
	}
}

// evictionPolicy asks the server that has the key, since a Cluster's may differ.
func evictionPolicy(ctx context.Context, store redis.UniversalClient, key string) (policy string, err error) {
	if cluster, ok := store.(*redis.ClusterClient); ok {
		if store, err = cluster.MasterForKey(ctx, key); err != nil {
			return "", err
		}
	}
	info := store.InfoMap(ctx, "memory")
	if policy = info.Item("Memory", "maxmemory_policy"); policy == "" {
		return "", cmp.Or(info.Err(), errors.New("INFO names no policy"))
	}
	return policy, nil
}
