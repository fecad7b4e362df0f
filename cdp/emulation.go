package cdp

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A page has one viewport, one media type and so on, whichever attachment sets them. Chrome (156) clears what an
// attachment has set when that ends, and a few things that it never set. So each attachment's last settings are
// kept, and the holder's are repeated after a joiner.

// maxSettingBytes is the size of the largest setting that is kept.
const maxSettingBytes = 64 << 10

// A topic is one thing about a page, which several commands may set.
type topic string

const (
	topicScreen     topic = "screen"
	topicMedia      topic = "media"
	topicAgent      topic = "user agent"
	topicNetwork    topic = "network state"
	topicFonts      topic = "fonts"
	topicPlace      topic = "geolocation"
	topicBackground topic = "background"
)

// fragile are the topics that the end of any attachment upsets.
var fragile = []topic{topicMedia, topicAgent, topicNetwork, topicBackground}

const methodClearScreen = "Emulation.clearDeviceMetricsOverride"

var topics = map[string]topic{
	"Emulation.setDeviceMetricsOverride":          topicScreen,
	"Page.setDeviceMetricsOverride":               topicScreen,
	methodClearScreen:                             topicScreen,
	"Page.clearDeviceMetricsOverride":             topicScreen,
	"Emulation.setEmulatedMedia":                  topicMedia,
	methodUserAgent:                               topicAgent,
	methodNetworkUserAgent:                        topicAgent,
	"Network.emulateNetworkConditions":            topicNetwork,
	"Network.overrideNetworkState":                topicNetwork,
	"Page.setFontFamilies":                        topicFonts,
	"Emulation.setGeolocationOverride":            topicPlace,
	"Emulation.clearGeolocationOverride":          topicPlace,
	"Emulation.setTouchEmulationEnabled":          "touch",
	"Emulation.setFocusEmulationEnabled":          "focus",
	"Emulation.setCPUThrottlingRate":              "CPU",
	"Emulation.setScriptExecutionDisabled":        "scripts",
	"Emulation.setAutoDarkModeOverride":           "dark mode",
	"Emulation.setDefaultBackgroundColorOverride": topicBackground,
	"Emulation.setEmulatedVisionDeficiency":       "vision",
	"Emulation.setIdleOverride":                   "idleness",
	"Emulation.clearIdleOverride":                 "idleness",
}

// A setting is a command as Chrome was sent it, and so has passed the policy.
type setting struct {
	method string
	params jsontext.Value
	turn   int64
}

// remember sees every command that goes to Chrome.
func (m *Mux) remember(c *call, method string, params jsontext.Value) {
	ts := c.on
	switch about, isSetting := topics[method]; {
	case method == "Network.disable":
		delete(ts.settings, topicNetwork)
	case !isSetting:
	case len(params) > maxSettingBytes:
		delete(ts.settings, about)
	default:
		if ts.settings == nil {
			ts.settings = map[topic]setting{}
		}
		before, turn := ts.settings[about], m.nextTurn()
		ts.settings[about] = setting{method, bytes.Clone(params), turn}
		c.rejected = func() {
			switch {
			case ts.settings[about].turn != turn:
			case before.method == "":
				delete(ts.settings, about)
			default:
				ts.settings[about] = before
			}
		}
	}
}

// repeatSettings gives a page back what the others have set, now that a joiner's attachment or one of ours has ended.
// A renderer that was too busy to take up that attachment hears of its end only after the repeats, so they go twice.
func (m *Mux) repeatSettings(ended *targetSession) {
	var answered group
	m.repeatSettingsOnce(ended, &answered)
	answered.finally(func() { m.repeatSettingsOnce(ended, new(group)) })
}

func (m *Mux) repeatSettingsOnce(ended *targetSession, answered *group) {
	t := ended.target
	if s := t.owner(); s == nil || s.ended() || !t.shown || t.kind != kindFrame || t.crashed {
		return
	}
	upset := slices.Concat(fragile, slices.Collect(maps.Keys(ended.settings)))
	type repeat struct {
		setting
		on *targetSession
	}
	var repeats []repeat
	for _, ts := range append([]*targetSession{t.keeper}, t.clients...) {
		if ts == nil || ts == ended || ts.conn != nil && ts.conn.err != nil {
			continue
		}
		for about, last := range ts.settings {
			if slices.Contains(upset, about) {
				repeats = append(repeats, repeat{last, ts})
			}
		}
	}
	slices.SortFunc(repeats, func(a, b repeat) int { return cmp.Compare(a.turn, b.turn) })
	for _, r := range repeats {
		if topics[r.method] == topicScreen {
			m.call(r.on, methodClearScreen, nil, nil) // Chrome ignores a viewport that the attachment has already
		}
		m.send(&call{on: r.on, then: answered.add()}, r.method, r.params)
	}
}

// skipDefaults answers a joiner's setting without sending it, if it is one that libraries and DevTools send to every page
// that they meet. It would replace the holder's.
func skipDefaults(cmd *command, next func(*command) error) error {
	about := topics[cmd.method]
	if _, chosen := cmd.from.settings[about]; chosen || cmd.conn.owns(cmd.from.target) || cmd.from.target.choices[methodUserAgent].by == cmd.from && about == topicAgent {
		return next(cmd)
	}
	params := encode(cmd.members)
	var isDefault bool
	switch about {
	case topicFonts: // Playwright's
		isDefault = true
	case topicPlace:
		isDefault = len(cmd.members) == 0
	case topicScreen: // Puppeteer's
		size, err := allParams[area](cmd)
		isDefault = saysOnly(params) || err == nil && size.Width == 800 && size.Height == 600 && saysOnly(params, "800", "600", "1", "portraitPrimary")
	case topicMedia: // Playwright names four features
		features, err := param[[]jsontext.Value](cmd, "features")
		isDefault = saysOnly(params) || err == nil && len(features) >= 4 && saysOnly(params, "light", "no-preference")
	default:
		isDefault = saysOnly(params, "1") // a rate, or a number of touch points
	}
	if isDefault {
		return doNothing(cmd)
	}
	return next(cmd)
}

// saysOnly reports whether each value in params, at any depth, is one of these or turns something off. Members called name don't count.
func saysOnly(params jsontext.Value, values ...string) bool {
	values = append(values, "", "0", "-1", "false", "null", "none")
	decoder := jsontext.NewDecoder(bytes.NewReader(params), tolerant)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return true // its end, since it has been parsed before
		}
		within, read := decoder.StackIndex(decoder.StackDepth())
		switch kind := token.Kind(); {
		case kind == '{', kind == '}', kind == '[', kind == ']', within == '{' && read%2 == 1:
		case !slices.Contains(values, token.String()) && decoder.StackPointer().LastToken() != "name":
			return false
		}
	}
}
