// Package query reads the options in a connection's URL.
package query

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
	"github.com/browserpool/browserpool/internal/localhost"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// The names of options that other packages use.
const (
	Join        = "join"
	Proxy       = "proxy"
	ProxyServer = "proxyServer"
	WindowSize  = "windowSize"
	IgnoreCerts = "ignoreCertificateErrors"
)

const chromeArg, extension, label, record = "chromeArg", "extension", "label", "record"

var takeSeveral = []string{chromeArg, extension, label, record}

var windowSize = regexp.MustCompile(`^([1-9][0-9]{0,4}) *[x,] *([1-9][0-9]{0,4})$`)

// connectOptions are the query parameters of a connection. An error says what the value must be.
var connectOptions = map[string]func(o *session.Options, value string) error{
	web.TokenParameter: func(*session.Options, string) error { return nil },
	"session": func(o *session.Options, value string) error {
		o.Name = value
		return session.CheckName(value)
	},
	"pages": func(o *session.Options, value string) error {
		pages, err := strconv.ParseInt(value, 10, 32)
		if err != nil || pages < 1 {
			return errors.New("a whole number from 1 to --max-pages")
		}
		o.Pages = int(pages)
		return nil
	},
	"initialPage": func(o *session.Options, value string) error {
		wanted, err := parseBool(value)
		o.NoInitialPage = !wanted
		return err
	},
	WindowSize: func(o *session.Options, value string) error {
		size := windowSize.FindStringSubmatch(value)
		if size != nil {
			o.WindowWidth, _ = strconv.Atoi(size[1])
			o.WindowHeight, _ = strconv.Atoi(size[2])
		}
		if size == nil || max(o.WindowWidth, o.WindowHeight) > session.MaxWindowSide {
			return fmt.Errorf("a width and a height of up to %d pixels, as in 1280x720", session.MaxWindowSide)
		}
		return nil
	},
	IgnoreCerts: func(o *session.Options, value string) (err error) {
		o.IgnoreCertificateErrors, err = parseBool(value)
		return err
	},
	"mode": func(o *session.Options, value string) error {
		o.Mode = cdp.Mode(value)
		return session.CheckMode(o.Mode)
	},
	chromeArg: func(o *session.Options, value string) error {
		o.ChromeArgs = append(o.ChromeArgs, value)
		return nil
	},
	extension: func(o *session.Options, value string) error {
		o.Extensions = append(o.Extensions, value)
		return session.CheckName(value)
	},
	"strictFlags": func(o *session.Options, value string) (err error) {
		o.StrictFlags, err = parseBool(value)
		return err
	},
	Proxy: func(o *session.Options, value string) (err error) {
		o.Proxy, err = pool.ParseProxy(value)
		return err
	},
	ProxyServer: func(o *session.Options, value string) error { o.ProxyServer = value; return nil },
	"profile": func(o *session.Options, value string) (err error) {
		o.Profile, err = profile.ParseName(value)
		return err
	},
	"cookies": func(o *session.Options, value string) error {
		o.Cookies = value
		return session.CheckName(value)
	},
	"cookieContexts": func(o *session.Options, value string) error {
		if o.CookiesInAllContexts = value == "all"; !o.CookiesInAllContexts && value != "default" {
			return errors.New("all or default")
		}
		return nil
	},
	"cache": func(o *session.Options, value string) error {
		o.Cache = value
		return session.CheckCache(value)
	},
	"localhost": func(o *session.Options, value string) error {
		o.Localhost = value
		_, err := localhost.ParsePorts(value)
		return err
	},
	label: func(o *session.Options, value string) error {
		o.Labels = append(o.Labels, value)
		return session.CheckLabel(value)
	},
	record: func(o *session.Options, value string) error {
		o.Record = strings.TrimPrefix(o.Record+","+value, ",")
		return nil
	},
	Join: func(o *session.Options, value string) (err error) {
		o.Join, err = parseBool(value)
		return err
	},
	"userAgent": func(o *session.Options, value string) error { o.Persona.UserAgent = value; return nil },
	"timezone":  func(o *session.Options, value string) error { o.Persona.Timezone = value; return nil },
	"locale":    func(o *session.Options, value string) error { o.Persona.Locale = value; return nil },
	"keepAlive": func(o *session.Options, value string) (err error) {
		o.KeepAlive, err = Duration(value)
		return err
	},
	"park": func(o *session.Options, value string) (err error) {
		o.Park, err = Duration(value)
		return err
	},
	"from": func(o *session.Options, value string) error {
		o.From = value
		return session.CheckName(value)
	},
	"idleTimeout": func(o *session.Options, value string) (err error) {
		if o.IdleTimeout, err = Duration(value); err == nil && o.IdleTimeout == 0 {
			return errors.New("longer than zero, such as 30m")
		}
		return err
	},
	"timeout": func(o *session.Options, value string) (err error) {
		o.Timeout, err = Duration(value)
		return err
	},
}

// Has reports whether there is a connection option of that name.
func Has(name string) bool { return connectOptions[name] != nil }

// TakesSeveral reports whether an option may be given more than one value.
func TakesSeveral(name string) bool { return slices.Contains(takeSeveral, name) }

func parseBool(value string) (bool, error) {
	parsed, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("true or false")
	}
	return parsed, nil
}

// Duration takes a bare number as milliseconds, as the clients' own timeouts are.
func Duration(value string) (time.Duration, error) {
	if _, err := strconv.Atoi(value); err == nil {
		value += "ms"
	}
	duration, err := time.ParseDuration(value)
	if err != nil || duration < 0 {
		return 0, errors.New("a duration such as 90s or 5m, or a number of milliseconds")
	}
	return duration, nil
}

// joinedBySemicolon reports whether a value runs on into another option, which would be lost, or quoted with its secret.
func joinedBySemicolon(name, value string) bool {
	return name != "userAgent" && name != chromeArg && slices.ContainsFunc(strings.Split(value, ";")[1:], func(rest string) bool {
		other, _, assigned := strings.Cut(rest, "=")
		return assigned && Has(other)
	})
}

// Options reads those of a connection's URL. An empty value counts as none. An error is a refusal.
func Options(query url.Values) (session.Options, error) {
	var options session.Options
	for _, name := range slices.Sorted(maps.Keys(query)) {
		parse, known := connectOptions[name]
		values := slices.Compact(slices.Clone(query[name]))
		switch {
		case !known:
			names := slices.Sorted(maps.Keys(connectOptions))
			return session.Options{}, fault.BadOption.Errorf("unknown option %.64q; the options are %s", name, strings.Join(names, ", "))
		case len(values) > 1 && !TakesSeveral(name):
			return session.Options{}, fault.BadOption.Errorf("option %q has several values; give it once", name)
		}
		for _, value := range values {
			if value == "" {
				continue
			}
			if joinedBySemicolon(name, value) {
				return session.Options{}, querystring.ErrMalformed
			}
			switch err := parse(&options, value); {
			case err == nil:
			case name == Proxy: // its value may hold a password
				return session.Options{}, fault.BadOption.Errorf("option %q: %v", name, err)
			default:
				return session.Options{}, session.BadOption(name, value, err)
			}
		}
	}
	if len(options.Labels) > session.MaxLabels {
		return session.Options{}, session.TooManyLabels(options.Labels)
	}
	if options.Join {
		return options, checkJoin(query)
	}
	return options, nil
}

// checkJoin refuses what would be lost on a session that has its options already.
func checkJoin(query url.Values) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if name != Join && name != "session" && name != web.TokenParameter && strings.Join(query[name], "") != "" {
			return fault.BadOption.Errorf("option %q cannot go with join=true, since the session has started already; leave it out", name)
		}
	}
	return nil
}
