package webdriver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const maxFirstMatches = 32

var (
	chromeNames  = []string{"", "chrome", "chromium", "googlechrome", "chrome-headless-shell"}
	anyVersions  = []string{"", "any", "latest", "stable"}
	anyPlatforms = []string{"", "any"}
)

// An object is one of JSON whose members are read one by one, so that a refusal can name one.
type object map[string]jsontext.Value

// wanted is what a session's browser must be.
type wanted struct {
	Name     string `json:"name,omitzero"`
	Version  string `json:"version,omitzero"`
	Platform string `json:"platform,omitzero"`
}

// choose is W3C's processing of capabilities: it merges alwaysMatch with each of firstMatch, and reads the first that
// the fleet has. It calls offered only if one names a version or a platform.
func choose(body []byte, offered func() (browser, error)) (*order, error) {
	candidates, err := merge(body)
	if err != nil {
		return nil, err
	}
	offered = sync.OnceValues(offered)
	var mismatches []string
	for _, candidate := range candidates {
		var want wanted
		for name, into := range map[string]*string{"browserName": &want.Name, "browserVersion": &want.Version, "platformName": &want.Platform} {
			if raw, given := candidate[name]; given && cdpclient.Unmarshal(raw, into) != nil {
				return nil, misshapen(name, "a string")
			}
			*into = strings.ToLower(*into)
			delete(candidate, name)
		}
		var have browser
		if want.mismatch(have) == "" && want.isParticular() {
			if have, err = offered(); err != nil {
				return nil, err
			}
		}
		mismatch := want.mismatch(have)
		if mismatch == "" {
			return readOrder(want, candidate)
		}
		mismatches = append(mismatches, mismatch)
	}
	return nil, noMatch(mismatches)
}

// merge returns at least one candidate, and leaves out the members that are null.
func merge(body []byte) ([]object, error) {
	var request struct {
		Capabilities *struct {
			AlwaysMatch object   `json:"alwaysMatch"`
			FirstMatch  []object `json:"firstMatch"`
		} `json:"capabilities"`
	}
	if cdpclient.Unmarshal(body, &request) != nil || request.Capabilities == nil {
		return nil, fault.BadCapability.Errorf(`the body must be JSON such as {"capabilities": {"alwaysMatch": {"browserName": "chrome"}}}; ` +
			`desiredCapabilities alone is of the protocol before W3C's, so upgrade a client that sends that`)
	}
	always, candidates := request.Capabilities.AlwaysMatch.withoutNulls(), request.Capabilities.FirstMatch
	if candidates == nil {
		candidates = []object{{}}
	}
	if len(candidates) == 0 || len(candidates) > maxFirstMatches {
		return nil, fault.BadCapability.Errorf("firstMatch has %d entries; give from 1 to %d, or leave it out", len(candidates), maxFirstMatches)
	}
	for i, candidate := range candidates {
		if candidate == nil {
			return nil, fault.BadCapability.Errorf("each entry of firstMatch must be an object")
		}
		for name := range candidate.withoutNulls() {
			if _, twice := always[name]; twice {
				return nil, fault.BadCapability.Errorf("the capability %.64q is in both alwaysMatch and firstMatch; give it in one", name)
			}
		}
		maps.Copy(candidates[i], always)
	}
	return candidates, nil
}

func (o object) withoutNulls() object {
	maps.DeleteFunc(o, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	return o
}

func (w wanted) isParticular() bool {
	return !slices.Contains(anyVersions, w.Version) || !slices.Contains(anyPlatforms, w.Platform)
}

// mismatch says how a browser is not what is wanted, or returns "". The zero browser is a Chrome of any version and platform.
func (w wanted) mismatch(have browser) string {
	switch {
	case !slices.Contains(chromeNames, w.Name):
		return fmt.Sprintf("browserName is %.64q, and this server has only chrome", w.Name)
	case have == browser{}:
	case !slices.Contains(anyVersions, w.Version) && !isVersion(have.Version, w.Version):
		return fmt.Sprintf("browserVersion is %.64q, and this server has %s", w.Version, have.Version)
	case !slices.Contains(anyPlatforms, w.Platform) && cmp.Or(platformAliases[w.Platform], w.Platform) != have.Platform:
		return fmt.Sprintf("platformName is %.64q, and this server has %s", w.Platform, have.Platform)
	}
	return ""
}

var platformAliases = map[string]string{"macos": "mac", "darwin": "mac", "mac os x": "mac"}

// isVersion reports whether version begins with the whole parts of start, such as 140 or 140.0.
func isVersion(version, start string) bool { return strings.HasPrefix(version+".", start+".") }

func noMatch(mismatches []string) error {
	return fault.NoMatch.Errorf("%s; change that capability, or leave it out", strings.Join(slices.Compact(mismatches), "; "))
}
