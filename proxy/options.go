package proxy

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

const (
	optionToken     = "token"
	optionProxy     = "proxy"
	optionChromeArg = "chromeArg" // the only one that takes several values

	optionWindowSize  = "windowSize"
	optionIgnoreCerts = "ignoreCertificateErrors"

	maxWindowSide = 8192
)

// Options say what session to open. The zero value asks for the defaults.
type Options struct {
	// Tenant owns the session. Empty means [DefaultTenant].
	Tenant string
	// Name is unique among the tenant's sessions in the fleet. Empty means a random one.
	Name string
	// KeepAlive is how long the browser and its tokens wait, after Close, for
	// another Open of the same Name. It cannot pass [Config.MaxKeepAlive].
	KeepAlive time.Duration
	// InTurn makes Open wait for the holder of Name to leave, and not take the session from it.
	InTurn bool
	// Pages is the number of page tokens to reserve. Zero means one.
	Pages int
	// NoInitialPage leaves out the blank page that a browser starts with.
	NoInitialPage bool
	// Timeout limits the session's length. It cannot pass its tenant's limit, or else [Config.SessionTimeout].
	Timeout time.Duration
	// Mode is the kind of browser. Empty means the tenant's default.
	Mode cdp.Mode
	// Alone makes a shared session an exclusive one, even if its tenant may not ask for that mode.
	// It is for work that was in a Chrome when that died. Where no node can host that mode, the session stays shared.
	Alone bool `json:",omitempty"`
	// ChromeArgs are launch flags for a dedicated browser, from [Config.AllowedChromeArgs].
	ChromeArgs []string
	// Persona's empty fields come from [Config.Persona].
	Persona Persona
	// WindowWidth and WindowHeight, if both are set, size the window of each page that the client does not size.
	WindowWidth, WindowHeight int
	// IgnoreCertificateErrors lets pages load from sites whose certificates are not valid.
	IgnoreCertificateErrors bool
	// LaunchFlags are like ChromeArgs, but make the session a dedicated one.
	LaunchFlags []string
	// Proxy, from [pool.ParseProxy], is an upstream proxy for the session's traffic.
	Proxy *url.URL
	// Egress limits what the session's pages may reach, on top of its tenant's policy.
	Egress pool.Egress
	// Profile names the tenant's lasting browser profile to run on. Empty means none.
	Profile string
	// Cookies names the tenant's cookie jar to join. Empty means none.
	Cookies string
	// Localhost lists the ports at which the pages' localhost is the client's machine, as in "3000,8000-8010".
	Localhost string

	client   string // the caller's address, for operators
	site     string // the address by which the caller knows the fleet, for links
	page     string // the placeholder that a page-level client connected to
	pageURL  string // where that client's page starts; empty for a browser-level client
	via      string // the node that relays the session, if one does
	watching bool   // it is not the session's holder
}

var sessionName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,127}$`)

var windowSize = regexp.MustCompile(`^([1-9][0-9]{0,4}) *[x,] *([1-9][0-9]{0,4})$`)

// connectOptions are the query parameters of a connection. An error says what the value must be.
var connectOptions = map[string]func(o *Options, value string) error{
	optionToken: func(*Options, string) error { return nil },
	"session": func(o *Options, value string) error {
		if !sessionName.MatchString(value) {
			return errors.New("1 to 128 letters, digits and _.:@- that begin with a letter, a digit or _")
		}
		o.Name = value
		return nil
	},
	"pages": func(o *Options, value string) error {
		pages, err := strconv.ParseInt(value, 10, 32)
		if err != nil || pages < 1 {
			return errors.New("a whole number from 1 to --max-pages")
		}
		o.Pages = int(pages)
		return nil
	},
	"initialPage": func(o *Options, value string) error {
		wanted, err := parseBool(value)
		o.NoInitialPage = !wanted
		return err
	},
	optionWindowSize: func(o *Options, value string) error {
		size := windowSize.FindStringSubmatch(value)
		if size != nil {
			o.WindowWidth, _ = strconv.Atoi(size[1])
			o.WindowHeight, _ = strconv.Atoi(size[2])
		}
		if size == nil || max(o.WindowWidth, o.WindowHeight) > maxWindowSide {
			return fmt.Errorf("a width and a height of up to %d pixels, as in 1280x720", maxWindowSide)
		}
		return nil
	},
	optionIgnoreCerts: func(o *Options, value string) (err error) {
		o.IgnoreCertificateErrors, err = parseBool(value)
		return err
	},
	"mode": func(o *Options, value string) error {
		if o.Mode = cdp.Mode(value); o.Mode != cdp.Shared && o.Mode != cdp.Exclusive && o.Mode != cdp.Dedicated {
			return errors.New("shared, exclusive or dedicated")
		}
		return nil
	},
	optionChromeArg: func(o *Options, value string) error {
		o.ChromeArgs = append(o.ChromeArgs, value)
		return nil
	},
	optionProxy: func(o *Options, value string) (err error) {
		o.Proxy, err = pool.ParseProxy(value)
		return err
	},
	"profile":   parseProfile,
	"cookies":   parseJar,
	"localhost": parseLocalhost,
	"userAgent": func(o *Options, value string) error { o.Persona.UserAgent = value; return nil },
	"timezone":  func(o *Options, value string) error { o.Persona.Timezone = value; return nil },
	"locale":    func(o *Options, value string) error { o.Persona.Locale = value; return nil },
	"keepAlive": func(o *Options, value string) (err error) {
		o.KeepAlive, err = parseDuration(value)
		return err
	},
	"timeout": func(o *Options, value string) (err error) {
		o.Timeout, err = parseDuration(value)
		return err
	},
}

func parseBool(value string) (bool, error) {
	parsed, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("true or false")
	}
	return parsed, nil
}

// parseDuration takes a bare number as milliseconds, as the clients' own timeouts are.
func parseDuration(value string) (time.Duration, error) {
	if _, err := strconv.Atoi(value); err == nil {
		value += "ms"
	}
	duration, err := time.ParseDuration(value)
	if err != nil || duration < 0 {
		return 0, errors.New("a duration such as 90s or 5m, or a number of milliseconds")
	}
	return duration, nil
}

// freeText matches the options that may hold a user agent, whose semicolons clients do not escape.
var freeText = regexp.MustCompile(`(^|&)(userAgent|--user-agent|launch)=[^&]*`)

func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(freeText.ReplaceAllStringFunc(raw, strings.NewReplacer(";", "%3B").Replace))
	if err != nil {
		return nil, fault.BadOption.Errorf("the query string is malformed; join options with & and percent-encode their values")
	}
	return query, nil
}

// ParseOptions reads the options of a connection's URL. An empty value counts as none. A refusal is an [*Error].
func ParseOptions(query url.Values) (Options, error) {
	query, flags, err := fromBrowserless(query)
	if err != nil {
		return Options{}, err
	}
	options := Options{LaunchFlags: flags}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		parse, known := connectOptions[name]
		values := slices.Compact(slices.Clone(query[name]))
		switch {
		case !known:
			names := slices.Sorted(maps.Keys(connectOptions))
			return Options{}, fault.BadOption.Errorf("unknown option %.64q; the options are %s", name, strings.Join(names, ", "))
		case len(values) > 1 && name != optionChromeArg:
			return Options{}, fault.BadOption.Errorf("option %q has several values; give it once", name)
		}
		for _, value := range values {
			if value == "" {
				continue
			}
			switch err := parse(&options, value); {
			case err == nil:
			case name == optionProxy: // its value may hold a password
				return Options{}, fault.BadOption.Errorf("option %q: %v", name, err)
			default:
				return Options{}, fault.BadOption.Errorf("option %q is %.64q; it must be %v", name, value, err)
			}
		}
	}
	return options, nil
}
