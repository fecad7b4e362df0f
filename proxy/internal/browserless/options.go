package browserless

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/query"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// launchSettings are browserless's other launch options, each with the values that ask for nothing we lack.
var launchSettings = map[string]struct{ accepted, cure string }{
	"headless":           {"true shell new", "every browser here is headless; watch a session at /dashboard"},
	"stealth":            {"false", "evading bot detection is out of scope"},
	"blockAds":           {"false", "there is no ad blocker; intercept requests in the client, or use --egress-deny"},
	"slowMo":             {"0", "pass slowMo to the client's connect call"},
	"ignoreDefaultArgs":  {"false []", "the operator sets Chrome's flags, with --chrome-arg"},
	"devtools":           {"false", "watch a session at /dashboard"},
	"dumpio":             {"false", "Chrome's output stays on its node"},
	"waitForInitialPage": {"true false", "it must be true or false"},
}

// A translation turns browserless's options into ours.
type translation struct {
	query    url.Values
	byFlag   url.Values // the options that flags stand for
	flags    []string   // those that need a Chrome of the session's own
	viewport string     // the window's size, if nothing else gives it
}

// ParseOptions reads a connection's options, whether they are ours or browserless's.
func ParseOptions(given url.Values) (session.Options, error) {
	t := translation{query: url.Values{}, byFlag: url.Values{}}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		for _, value := range given[name] {
			if err := t.option(name, value); err != nil {
				return session.Options{}, err
			}
		}
	}
	for name := range t.byFlag {
		t.query.Add(name, t.byFlag.Get(name))
	}
	if t.viewport != "" && !t.query.Has(query.WindowSize) {
		t.query.Set(query.WindowSize, t.viewport)
	}
	options, err := query.Options(t.query)
	for _, flag := range t.flags {
		if t.query.Has(query.Proxy) || !strings.HasPrefix(flag, "--proxy-bypass-list=") { // with no proxy there is nothing to bypass
			options.LaunchFlags = append(options.LaunchFlags, flag)
		}
	}
	return options, err
}

func (t *translation) option(name, value string) error {
	_, isSetting := launchSettings[name]
	switch {
	case strings.HasPrefix(name, "--") && value == "":
		t.flag(name)
	case strings.HasPrefix(name, "--"):
		t.flag(name + "=" + value)
	case name == "launch":
		return t.launch(value)
	case name == "trackingId" && value == "all":
		return fault.BadOption.Errorf(`option "trackingId" cannot be "all", which /kill/all stands for; choose another`)
	case name == "trackingId":
		t.query.Add("session", value)
	case name == "timeout" && value == "-1":
	case name == "ignoreHTTPSErrors":
		t.query.Add(query.IgnoreCerts, cmp.Or(value, "true"))
	case isSetting:
		return checkLaunchSetting(name, cmp.Or(value, "true")) // a name alone turns it on
	default:
		t.query.Add(name, value)
	}
	return nil
}

func checkLaunchSetting(name, value string) error {
	setting := launchSettings[name]
	if slices.Contains(strings.Fields(setting.accepted), value) {
		return nil
	}
	return fault.BadOption.Errorf("option %q cannot be %.64q: %s", name, value, setting.cure)
}

func (t *translation) flag(flag string) {
	switch name, value, _ := strings.Cut(flag, "="); {
	case chromeflag.Apply(t.byFlag, flag):
	case name == "--user-data-dir":
		t.byFlag.Set("profile", profileForDir(strings.Trim(value, `"'`)))
	case chromeflag.Unsettled(flag) != "":
		t.flags = append(t.flags, flag)
	}
}

var notInProfileName = regexp.MustCompile(`[^a-z0-9]+`)

// profileForDir names the profile that stands for a folder. The digest keeps apart folders whose last parts are alike.
func profileForDir(dir string) string {
	if dir == "" {
		return ""
	}
	dir = path.Clean(dir)
	name := strings.Trim(notInProfileName.ReplaceAllString(strings.ToLower(path.Base(dir)), "-"), "-")
	return fmt.Sprintf("%.32s-%.6x", cmp.Or(name, "dir"), sha256.Sum256([]byte(dir)))
}

// launch takes Puppeteer's launch options, as JSON or as base64 of that.
func (t *translation) launch(text string) error {
	if text == "" {
		return nil
	}
	data := []byte(text)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		// A plus sign that was not escaped has become a space. What fails here fails as JSON too.
		data, _ = base64.RawURLEncoding.DecodeString(strings.NewReplacer(" ", "-", "+", "-", "/", "_", "=", "").Replace(text))
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return fault.BadOption.Errorf(`option "launch" must be a JSON object, percent-encoded or in base64`)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := t.launchMember(name, members[name]); err != nil {
			return err
		}
	}
	return nil
}

// quotedScalar matches a number or a boolean in quotes, in JSON that has no other strings for values.
var quotedScalar = regexp.MustCompile(`"([0-9]+|true|false)"`)

func (t *translation) launchMember(name string, raw json.RawMessage) error {
	misshapen := func(shape string) error {
		return fault.BadOption.Errorf(`%q in option "launch" must be %s`, name, shape)
	}
	decode := func(into any, shape string) error {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		if decoder.Decode(into) != nil {
			return misshapen(shape)
		}
		return nil
	}
	_, isSetting := launchSettings[name]
	switch {
	case string(raw) == "null", name == "timeout": // that bounds a launch, which no client waits for
	case isSetting:
		return checkLaunchSetting(name, strings.Trim(string(raw), `"`))
	case name == "ignoreHTTPSErrors", name == "acceptInsecureCerts":
		t.query.Add(query.IgnoreCerts, strings.Trim(string(raw), `"`))
	case name == "args":
		var flags []string
		err := decode(&flags, "a list of flags")
		for _, flag := range flags {
			t.flag(flag)
		}
		return err
	case name == "userDataDir":
		var dir string
		err := decode(&dir, "a path")
		t.query.Add("profile", profileForDir(dir))
		return err
	case name == "defaultViewport":
		const shape = "a width and a height alone; pass any other viewport to the client's connect call"
		var size struct {
			Width, Height, DeviceScaleFactor int
			IsMobile, HasTouch, IsLandscape  bool
		}
		raw = quotedScalar.ReplaceAll(raw, []byte("$1"))
		err := decode(&size, shape)
		if size.DeviceScaleFactor > 1 || size.IsMobile || size.HasTouch || size.IsLandscape {
			return misshapen(shape)
		}
		t.viewport = fmt.Sprintf("%dx%d", size.Width, size.Height)
		return err
	default:
		return fault.BadOption.Errorf(`%.64q in option "launch" is not supported; leave it out`, name)
	}
	return nil
}
