package webdriver

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/query"
)

// An order is what one set of capabilities asks for.
type order struct {
	setup    setup
	name     string // se:name
	timeouts timeouts
	flags    []string
	prefs    chromeflag.Prefs
	unmet    []string   // the capabilities that have no effect here, by name
	implied  url.Values // the connection options that capabilities stand for
	own      url.Values // browserpool:options
}

// A reader takes one capability, or one member of a capability. name is its path, for a refusal.
type reader func(o *order, name string, value jsontext.Value) error

var logLevels = []string{"ALL", "DEBUG", "INFO", "WARNING", "SEVERE", "OFF"}

// known are all the capabilities that have an effect. Nothing else of a client's reaches the driver.
var known = map[string]reader{
	"acceptInsecureCerts":       ifTrue(func(o *order) { o.implied.Set(query.IgnoreCerts, "true") }),
	"strictFileInteractability": ifTrue(func(o *order) { o.setup.Driver.StrictFileInteractability = true }),
	"webSocketUrl":              ifTrue(func(o *order) { o.setup.Driver.WebSocketURL = true }),
	"setWindowRect":             ifTrue(func(*order) {}),
	"pageLoadStrategy": as("none, eager or normal", func(o *order, strategy string) bool {
		o.setup.Driver.PageLoadStrategy = strategy
		return slices.Contains([]string{"none", "eager", "normal"}, strategy)
	}),
	"timeouts":                readTimeouts,
	"unhandledPromptBehavior": readPromptBehavior,
	"proxy":                   readProxy,
	"userAgent":               option("userAgent"),

	"goog:chromeOptions": members(chromeOptions, refuseUnknown),
	"goog:loggingPrefs": as(`an object such as {"browser": "ALL"}`, func(o *order, levels map[string]string) bool {
		maps.Copy(o.setup.Driver.LoggingPrefs, levels)
		return !slices.ContainsFunc(slices.Collect(maps.Values(levels)), func(level string) bool { return !slices.Contains(logLevels, level) })
	}),

	"se:name":             as("a string", func(o *order, name string) bool { o.name = name; o.label("name:" + name); return true }),
	"se:recordVideo":      ifTrue(func(o *order) { o.implied.Add("record", "video") }),
	"se:downloadsEnabled": ifTrue(func(o *order) { o.setup.Downloads = "." }),
	"se:timeZone":         option("timezone"),
	"se:screenResolution": readResolution,
	"selenoid:options":    members(selenoidOptions, noteUnmet),
	"browserpool:options": members(nil, readOwnOption),
}

func readOrder(want wanted, capabilities object) (*order, error) {
	o := &order{setup: setup{Wanted: want}, timeouts: defaultTimeouts(), implied: url.Values{}, own: url.Values{}}
	o.setup.Driver.LoggingPrefs = map[string]string{}
	err := o.readEach("", capabilities, known, func(o *order, name string, value jsontext.Value) error {
		if vendor, _, extends := strings.Cut(name, ":"); extends && vendor != "browserpool" {
			return nil // W3C has a server pass over the extensions of others
		}
		return refuseUnknown(o, name, value)
	})
	if o.setup.Downloads == "" {
		o.setup.Downloads = o.prefs.Downloads
	}
	o.setup.Launched = mayBePlaywrights(o.flags)
	o.setup.Driver.LoggingPrefs["driver"] = "OFF" // it tells of the host
	return o, err
}

// readEach goes in the order of the names, so that the same capabilities always have the same outcome.
func (o *order) readEach(prefix string, given object, readers map[string]reader, other reader) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		read := readers[name]
		if read == nil {
			read = other
		}
		if err := read(o, prefix+name, given[name]); err != nil {
			return err
		}
	}
	return nil
}

// connectionOptions returns the order's options and wishes. Of an option that takes one value, browserpool:options
// has the last word, then the URL's query, then a capability, and then a launch flag.
func (o *order) connectionOptions(inURL url.Values) (url.Values, []string) {
	launch := chromeflag.Read(o.flags, o.prefs)
	for _, later := range []url.Values{o.implied, inURL, o.own} {
		for name, values := range later {
			if !query.TakesSeveral(name) {
				launch.Options.Del(name)
			}
			launch.Options[name] = append(launch.Options[name], values...)
		}
	}
	if proxy := launch.Options[query.Proxy]; len(proxy) == 1 && chromeflag.IsProxyList(proxy[0]) {
		launch.Options.Del(query.Proxy)
		launch.Options.Add(query.ProxyServer, proxy[0])
	}
	return launch.Options, append(launch.Wishes, o.unmet...)
}

func misshapen(name, shape string) error {
	return fault.BadCapability.Errorf("the capability %.100q must be %s", name, shape)
}

// as reads a value of one type, which take may refuse too. A refusal quotes no value, since one may hold a password.
func as[T any](shape string, take func(*order, T) (valid bool)) reader {
	return func(o *order, name string, raw jsontext.Value) error {
		var value T
		if cdpclient.Unmarshal(raw, &value) != nil || !take(o, value) {
			return misshapen(name, shape)
		}
		return nil
	}
}

func ifTrue(then func(*order)) reader {
	return as("true or false", func(o *order, on bool) bool {
		if on {
			then(o)
		}
		return true
	})
}

// option reads a string that is a connection option under another name.
func option(name string) reader {
	return as("a string", func(o *order, value string) bool {
		if value != "" {
			o.implied.Set(name, value)
		}
		return true
	})
}

// members reads an object, and has other read the members that have no reader.
func members(readers map[string]reader, other reader) reader {
	return func(o *order, name string, raw jsontext.Value) error {
		var given object
		if cdpclient.Unmarshal(raw, &given) != nil {
			return misshapen(name, "an object")
		}
		return o.readEach(name+".", given.withoutNulls(), readers, other)
	}
}

// asksNothing is true of what clients send for a setting that their user has left alone.
func asksNothing(value jsontext.Value) bool {
	return slices.Contains([]string{`""`, "[]", "{}", "false"}, strings.Join(strings.Fields(string(value)), ""))
}

func refuseUnknown(_ *order, name string, _ jsontext.Value) error {
	return fault.BadCapability.Errorf("the capability %.100q is not known; check its spelling, or leave it out", name)
}

// refuse is for a capability that would act on the host, or that a suite could not do without unawares.
func refuse(why string) reader {
	return func(_ *order, name string, value jsontext.Value) error {
		if asksNothing(value) {
			return nil
		}
		return fault.BadCapability.Errorf("the capability %q is refused, since %s", name, why)
	}
}

// noteUnmet has a capability named in the session's record, or refused under strictFlags.
func noteUnmet(o *order, name string, value jsontext.Value) error {
	if !asksNothing(value) {
		o.unmet = append(o.unmet, name)
	}
	return nil
}

func passOver(*order, string, jsontext.Value) error { return nil }
