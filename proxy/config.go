package proxy

import (
	"crypto/tls"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/record"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

// Config holds a Server's settings. A zero duration turns its feature off.
type Config struct {
	// Node is this node's name in the limiter.
	Node string
	// Lease is the limiter's. A node that is silent for that long, and 5 s at least, is taken for lost.
	Lease time.Duration

	// TLS, if set, secures the listener. The node's address in the limiter must then be https.
	TLS *tls.Config
	// Admin, if set, serves the operators' routes and pprof, and the main listener does not. [Server.Run] closes it.
	Admin net.Listener

	// Tenants may use the server. With none, no access token is asked for.
	Tenants []Tenant
	// AllowedOrigins are the web origins, besides the server's own, whose pages may call it.
	AllowedOrigins []string
	// AllowedHosts are the names, besides localhost, that a server with no tenants answers to.
	AllowedHosts []string
	// ExternalURL is the address at which clients reach the server, if that is fixed.
	ExternalURL *url.URL
	// TrustedProxies are the peers whose forwarded headers are believed.
	TrustedProxies []netip.Prefix

	QueueTimeout    time.Duration // the longest wait for a grant
	EarlyAccept     time.Duration // the longest that a handshake that may be chromedp's is held
	NewPageTimeout  time.Duration // the longest wait for a further page token
	IdleTimeout     time.Duration // the longest that a session may be idle
	SessionTimeout  time.Duration // the longest that a session may last
	PingInterval    time.Duration // the longest that a socket is left silent
	DeadPeerTimeout time.Duration // the longest that a peer may acknowledge nothing
	MaxKeepAlive    time.Duration // the longest that a session is kept for its client's return
	DrainTimeout    time.Duration // the longest that a session may go on in a drain

	// MaxIdleTimeout is how far a session's own option may raise IdleTimeout. With zero it can only lower it.
	MaxIdleTimeout time.Duration

	// MaxSessionMemory is the most bytes that a session may take before it is ended. Zero means no limit.
	MaxSessionMemory int64

	// MaxBuffered is the most bytes that may wait for all clients and live views together. Zero means no limit.
	MaxBuffered int64

	// DefaultMode is for sessions that ask for none. Empty means shared.
	DefaultMode cdp.Mode
	// AllowedChromeArgs are the launch flags that a dedicated session may ask for:
	// "--name" allows any value, and "--name=value" that one.
	AllowedChromeArgs []string
	// Persona fills in what a session's own leaves empty.
	Persona Persona
	// Egress is where pages may connect, unless their tenant has a policy of its own.
	Egress pool.Egress

	// Chromedriver is the path of the driver for WebDriver's sessions. Empty searches for one, and "off" means none.
	Chromedriver string

	// HostFiles lets sessions use file: URLs and the host's paths.
	HostFiles bool
	// Files limits sessions' own folders.
	Files FileConfig
	// ClientLocalhost lets sessions ask for [Options.Localhost].
	ClientLocalhost bool

	// CacheBytes bounds the cache that sessions share, which is in memory. Zero means that there is none.
	CacheBytes int64

	// Records says what is kept of sessions that have ended.
	Records RecordConfig

	// DataDir holds what lasts on this node.
	DataDir string
	// Redis, if set, holds what the fleet shares, under keys that begin with {RedisPrefix}.
	Redis       redis.UniversalClient
	RedisPrefix string
	// EncryptionKeys seal the cookies in both. The first seals, unless it is "none", and all open. The pool must have the same.
	EncryptionKeys []string

	// TraceSession names the session whose messages are logged, at debug level.
	TraceSession string
}

// FileConfig holds the limits on sessions' folders.
type FileConfig struct {
	// Quota is the most bytes that one session's uploads and downloads may take up. Zero means no limit.
	Quota int64
}

// RecordConfig holds the settings of sessions' records. With no TTL, none are kept.
type RecordConfig struct {
	// Default is [Options.Record] for a session whose options and tenant have none.
	Default string
	// TTL is how long a record is kept after its session's end.
	TTL time.Duration
	// Bytes bounds all records with their files, and RedisBytes the part of that which is in Redis. Both must be above zero.
	Bytes, RedisBytes int64
	// Bucket, if set, is the address of an S3-compatible bucket for their files.
	Bucket string
}

// CheckRecord checks a value such as that of [Options.Record]. An error says what it must be.
func CheckRecord(level string) error {
	_, err := record.ParseLevel(level)
	return err
}

// DefaultTenant is the one tenant of a server that has no access tokens. It is an admin.
const DefaultTenant = tenant.Default

// A Tenant is whoever presents its access token. Names and tokens must be unique.
type Tenant = tenant.Tenant

// A Persona is how a session's pages present themselves. An empty field leaves Chrome's own.
type Persona = session.Persona
