package session

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

// MaxWindowSide is the most pixels that a window may have on a side.
const MaxWindowSide = 8192

// MaxLabels is the most that a client may give a session. A job or a watch adds one.
const MaxLabels = 20

// MaxLabelBytes is the length of the longest label.
const MaxLabelBytes = 256

// The values of [Options.Cache].
const SharedCache, PrivateCache = "shared", "private"

// Options say what session to open. The zero value asks for the defaults.
type Options struct {
	// Tenant owns the session. Empty means DefaultTenant.
	Tenant string
	// Name is unique among the tenant's sessions in the fleet. Empty means a random one.
	Name string
	// KeepAlive is how long the browser and its tokens wait, after Close, for
	// another Open of the same Name. It cannot pass Config.MaxKeepAlive.
	KeepAlive time.Duration
	// Park is how long the session's cookies, storage and open URLs are saved for, once KeepAlive has run out.
	// The next Open of the same Name queues, and gets them back.
	Park time.Duration
	// From names a running or parked session of the tenant. This one starts from a copy of what Park would save of it.
	From string
	// InTurn makes Open wait for the holder of Name to leave, and not take the session from it.
	InTurn bool
	// Pages is the number of page tokens to reserve. Zero means one.
	Pages int
	// NoInitialPage leaves out the blank page that a browser starts with.
	NoInitialPage bool
	// Timeout limits the session's length. It cannot pass its tenant's limit, or else Config.SessionTimeout.
	Timeout time.Duration
	// IdleTimeout takes the place of the tenant's, up to its ceiling. Zero means the tenant's.
	IdleTimeout time.Duration
	// Mode is the kind of browser. Empty means the tenant's default.
	Mode cdp.Mode
	// Alone makes a shared session an exclusive one, even if its tenant may not ask for that mode.
	// It is for work that was in a Chrome when that died. Where no node can host that mode, the session stays shared.
	Alone bool
	// ChromeArgs are launch flags for a dedicated browser, from Config.AllowedChromeArgs.
	ChromeArgs []string
	// Extensions name some of the operator's, and make the session a dedicated one.
	Extensions []string
	// Persona's empty fields come from Config.Persona.
	Persona Persona
	// WindowWidth and WindowHeight, if both are set, size the window of each page that the client does not size.
	WindowWidth, WindowHeight int
	// IgnoreCertificateErrors lets pages load from sites whose certificates are not valid.
	IgnoreCertificateErrors bool
	// LaunchFlags are like ChromeArgs, but make the session a dedicated one.
	LaunchFlags []string
	// StrictFlags refuses a launcher, such as the stand-in, if a flag of its that changes what pages do would have no effect.
	StrictFlags bool
	// Proxy, from [pool.ParseProxy], is an upstream proxy for the session's traffic.
	Proxy *url.URL
	// ProxyServer takes Proxy's place, and is written as for Chrome's --proxy-server. Loopback in it is the client's machine.
	ProxyServer string
	// Egress limits what the session's pages may reach, on top of its tenant's policy.
	Egress pool.Egress
	// Profile names the tenant's lasting browser profile to run on. Empty means none.
	Profile string
	// Cookies names the tenant's cookie jar to join. Empty means none.
	Cookies string
	// CookiesInAllContexts has the contexts that the client creates join that jar too, and not only the default one.
	CookiesInAllContexts bool
	// Localhost lists the ports at which the pages' localhost is the client's machine, as in "3000,8000-8010".
	Localhost string
	// Labels tag the session's record, as in "build:812".
	Labels []string
	// Record is what the record holds, as in "logs,video,on-failure". Empty means the tenant's default.
	Record string
	// Cache is "shared" for the cache that the tenant's sessions share, or "private". Empty means the tenant's default.
	Cache string
	// Join adds a connection to the running session of that Name, and goes with no other option but Tenant.
	// It is for a CDP client's URL: Open refuses it, since a Go caller has Attach.
	Join bool
}

// A Request is what a door asks of the core: the caller's options, and what the door knows of the caller.
type Request struct {
	Options
	Client    string // the caller's address, for operators
	UserAgent string // the caller's own, for the record
	Site      string // the address by which the caller knows the fleet, for links
	Page      string // the placeholder that a page-level client connected to
	PageURL   string // where that client's page starts; empty for a browser-level client
	Via       string // the node that relays the session, if one does
	Watching  bool   // it is not the session's holder
	Target    string // the page that a page-level joiner connected to
	WebDriver bool   // its host must have a driver, and will adopt it
	// Wishes are those of a launcher, from [chromeflag.Read]. They are granted where they may be.
	Wishes []string
	// Languages, as in "de-DE,en", are offered to sites in place of the locale. A wish sets them.
	Languages string
}

// A Key names a session in the fleet.
type Key struct{ Tenant, Name string }

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,127}$`)

// CheckName is for a session's name, or a jar's. An error says what it must be.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return errors.New("1 to 128 letters, digits and _.:@- that begin with a letter, a digit or _")
	}
	return nil
}

// CheckMode is for a mode that a client names. An error says what it must be.
func CheckMode(mode cdp.Mode) error {
	if mode != cdp.Shared && mode != cdp.Exclusive && mode != cdp.Dedicated {
		return errors.New("shared, exclusive or dedicated")
	}
	return nil
}

// CheckCache is for a value of [Options.Cache]. An error says what it must be.
func CheckCache(cache string) error {
	if cache != "" && cache != SharedCache && cache != PrivateCache {
		return errors.New("shared or private")
	}
	return nil
}

// CheckLabel says, in an error, what a label must be.
func CheckLabel(label string) error {
	if strings.TrimSpace(label) == "" || len(label) > MaxLabelBytes || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return fmt.Errorf("a line of text of up to %d bytes, such as build:812", MaxLabelBytes)
	}
	return nil
}

// TooManyLabels refuses more than [MaxLabels].
func TooManyLabels(labels []string) error {
	return fault.BadOption.Errorf(`option "label" has %d values; give %d at most`, len(labels), MaxLabels)
}

// BadOption refuses a value, given what it must be.
func BadOption(name, value string, mustBe error) error {
	return fault.BadOption.Errorf("option %q is %.64q; it must be %v", name, value, mustBe)
}

// check refuses what no server could give. A URL's options have passed as much already, but not a Go caller's.
func (o Options) check() error {
	if err := CheckName(o.Name); err != nil && o.Name != "" {
		return BadOption("session", o.Name, err)
	}
	if err := CheckMode(o.Mode); err != nil && o.Mode != "" && o.Mode != cdp.Profile {
		return BadOption("mode", string(o.Mode), err)
	}
	if err := CheckCache(o.Cache); err != nil {
		return BadOption("cache", o.Cache, err)
	}
	if min(o.WindowWidth, o.WindowHeight) < 0 || max(o.WindowWidth, o.WindowHeight) > MaxWindowSide {
		return fault.BadOption.Errorf("the window is %d by %d; each side must be from 1 to %d pixels", o.WindowWidth, o.WindowHeight, MaxWindowSide)
	}
	if min(o.Timeout, o.KeepAlive) < 0 {
		return fault.BadOption.Errorf(`options "timeout" and "keepAlive" cannot be negative`)
	}
	if min(o.IdleTimeout, o.Park) < 0 {
		return fault.BadOption.Errorf(`options "idleTimeout" and "park" cannot be negative`)
	}
	if err := CheckName(o.From); err != nil && o.From != "" {
		return BadOption("from", o.From, err)
	}
	if len(o.Labels) > MaxLabels+1 {
		return TooManyLabels(o.Labels)
	}
	for _, label := range o.Labels {
		if err := CheckLabel(label); err != nil {
			return BadOption("label", label, err)
		}
	}
	if o.Proxy != nil {
		if _, err := pool.ParseProxy(o.Proxy.String()); err != nil {
			return fault.BadOption.Errorf(`option "proxy": %v`, err)
		}
	}
	if err := (pool.Egress{PublicOnly: true, Allow: o.Egress.Allow, Deny: o.Egress.Deny}).Check(); err != nil {
		return fault.BadOption.Errorf("the session's egress policy: %v", err)
	}
	return nil
}
