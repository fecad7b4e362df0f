package webdriver

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/mask"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// maxFlags is several times what any launcher passes.
const maxFlags = 500

var (
	onHost    = refuse("it would act on the server's own machine; leave it out")
	onAndroid = refuse("there is no Android device here; use mobileEmulation")
	onNetwork = refuse("pages would not reach the hosts that it means; name them by their real addresses, or use a proxy")
)

// chromeOptions are the members of goog:chromeOptions.
var chromeOptions = map[string]reader{
	"args": as("a list of up to 500 launch flags", func(o *order, flags []string) bool {
		o.flags = flags
		return len(flags) <= maxFlags
	}),
	"prefs": func(o *order, name string, value jsontext.Value) (err error) {
		if o.prefs, err = chromeflag.ReadPrefs(bytes.NewReader(value)); err != nil {
			return fault.BadCapability.Errorf("in the capability %q, %v", name, err)
		}
		return nil
	},
	"mobileEmulation": as(`an object such as {"deviceName": "Pixel 7"}`, func(o *order, value jsontext.Value) bool {
		o.setup.Driver.ChromeOptions.MobileEmulation = value
		return value.Kind() == '{'
	}),
	"perfLoggingPrefs": as("an object", func(o *order, value jsontext.Value) bool {
		o.setup.Driver.ChromeOptions.PerfLoggingPrefs = value
		return value.Kind() == '{'
	}),
	"windowTypes": as("a list of strings", func(o *order, types []string) bool {
		o.setup.Driver.ChromeOptions.WindowTypes = types
		return true
	}),
	"excludeSwitches": as("a list of flags' names", func(o *order, names []string) bool {
		for _, name := range names {
			if name = strings.TrimLeft(name, "-"); name != "enable-logging" {
				o.unmet = append(o.unmet, "excludeSwitches:"+name)
			}
		}
		return true
	}),
	"w3c":        as("true, since no other protocol is served", func(_ *order, on bool) bool { return on }),
	"localState": noteUnmet, "enableExtensionTargets": noteUnmet, "devToolsEventsToLog": noteUnmet,
	// These are about a launch, which no client waits for.
	"useAutomationExtension": passOver, "browserStartupTimeout": passOver, "extensionLoadTimeout": passOver, "quitGracefully": passOver,

	"binary": onHost, "logPath": onHost, "minidumpPath": onHost, "debuggerAddress": onHost, "extensions": onHost,
	"detach":         refuse("a browser ends with its session; give session and keepAlive in browserpool:options to come back to one"),
	"androidPackage": onAndroid, "androidActivity": onAndroid, "androidDeviceSerial": onAndroid, "androidProcess": onAndroid,
	"androidExecName": onAndroid, "androidDeviceSocket": onAndroid, "androidUseRunningApp": onAndroid,
	"androidKeepAppDataDir": onAndroid, "androidDevToolsPort": onAndroid,
}

// selenoidOptions are the members of selenoid:options that mean something without a container.
var selenoidOptions = map[string]reader{
	"name": as("a string", func(o *order, name string) bool { o.label("name:" + name); return true }),
	"labels": as("an object of strings", func(o *order, labels map[string]string) bool {
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			o.label(key + ":" + labels[key])
		}
		return true
	}),
	"enableVideo":      ifTrue(func(o *order) { o.implied.Add("record", "video") }),
	"enableLog":        ifTrue(func(o *order) { o.implied.Add("record", "logs") }),
	"enableVNC":        ifTrue(func(*order) {}), // every session has a live view
	"timeZone":         option("timezone"),
	"screenResolution": readResolution,
	"sessionTimeout": as("a duration such as 90s or 5m", func(o *order, text string) bool {
		limit, err := time.ParseDuration(text)
		o.setup.IdleMillis = limit.Milliseconds()
		return err == nil && o.setup.IdleMillis > 0
	}),
	"hostsEntries": onNetwork, "dnsServers": onNetwork, "additionalNetworks": onNetwork, "applicationContainers": onNetwork,
}

// readResolution sizes the window, unless a flag does. A third number is the depth of colour.
var readResolution = as("a size such as 1920x1080", func(o *order, size string) bool {
	parts := strings.Split(size, "x")
	o.flags = slices.Insert(o.flags, 0, "--window-size="+strings.Join(parts[:min(len(parts), 2)], ","))
	return len(parts) == 2 || len(parts) == 3
})

// label makes one of any text, since a test's name is no reason to refuse its session.
func (o *order) label(text string) {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsControl(r) }), " ")
	o.implied.Add("label", mask.Cut(text, session.MaxLabelBytes-len("…")))
}

// readOwnOption takes a connection option's value, or a list of them, as a URL would have it.
func readOwnOption(o *order, name string, value jsontext.Value) error {
	values := []jsontext.Value{value}
	if value.Kind() == '[' {
		_ = cdpclient.Unmarshal(value, &values) // it is a list
	}
	_, option, _ := strings.Cut(name, ".")
	for _, value := range values {
		text := string(value)
		switch value.Kind() {
		case '"':
			_ = cdpclient.Unmarshal(value, &text) // it is a string
		case '{', '[', 'n':
			return misshapen(name, "a string, a number, true or false, or a list of those")
		}
		o.own.Add(option, text)
	}
	return nil
}
