package chromedriver

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Capabilities are all that a client may say to the driver about its session. None names a file, a program or an address.
// What is raw JSON has no one shape, or has members whose absence matters; the driver checks it.
type Capabilities struct {
	AcceptInsecureCerts       bool           `json:"acceptInsecureCerts,omitzero"`
	PageLoadStrategy          string         `json:"pageLoadStrategy,omitzero"`
	StrictFileInteractability bool           `json:"strictFileInteractability,omitzero"`
	Timeouts                  jsontext.Value `json:"timeouts,omitzero"`
	UnhandledPromptBehavior   jsontext.Value `json:"unhandledPromptBehavior,omitzero"`
	WebSocketURL              bool           `json:"webSocketUrl,omitzero"`
	// LoggingPrefs gives the level of the logs browser, performance and driver.
	LoggingPrefs map[string]string `json:"goog:loggingPrefs,omitzero"`

	ChromeOptions ChromeOptions `json:"goog:chromeOptions,omitzero"`
}

// ChromeOptions are the members of goog:chromeOptions that the driver carries out by CDP.
type ChromeOptions struct {
	MobileEmulation  jsontext.Value `json:"mobileEmulation,omitzero"`
	PerfLoggingPrefs jsontext.Value `json:"perfLoggingPrefs,omitzero"`
	WindowTypes      []string       `json:"windowTypes,omitzero"`
}

var logTypes = []string{"browser", "driver", "performance"}

// newSession returns the body of the request that makes the driver's session.
func newSession(c Capabilities, downloads string) ([]byte, error) {
	type prefs struct {
		Downloads string `json:"download.default_directory"`
	}
	type options struct {
		ChromeOptions
		Binary string   `json:"binary"`
		Args   []string `json:"args"`
		Prefs  prefs    `json:"prefs,omitzero"`
	}
	var body struct {
		Capabilities struct {
			AlwaysMatch struct {
				Capabilities
				Options options `json:"goog:chromeOptions"`
			} `json:"alwaysMatch"`
		} `json:"capabilities"`
	}
	// Clients ask for logs that only other servers have, and the driver ignores those. But its devtools log turns on more of Chrome.
	c.LoggingPrefs = maps.Clone(c.LoggingPrefs)
	maps.DeleteFunc(c.LoggingPrefs, func(name, _ string) bool { return !slices.Contains(logTypes, name) })
	match := &body.Capabilities.AlwaysMatch
	match.Capabilities = c
	match.Options = options{c.ChromeOptions, shell, standInArgs, prefs{downloads}}
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encode the capabilities: %w", err)
	}
	return encoded, nil
}
