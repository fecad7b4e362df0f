package webdriver

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/proxy/internal/session"
)

// capabilities are those of a new session, as its client is told them. They are what the driver would say, had it started.
type capabilities struct {
	BrowserName               string         `json:"browserName"`
	BrowserVersion            string         `json:"browserVersion"`
	PlatformName              string         `json:"platformName"`
	AcceptInsecureCerts       bool           `json:"acceptInsecureCerts"`
	PageLoadStrategy          string         `json:"pageLoadStrategy"`
	Proxy                     proxyReport    `json:"proxy"`
	SetWindowRect             bool           `json:"setWindowRect"`
	StrictFileInteractability bool           `json:"strictFileInteractability"`
	Timeouts                  timeouts       `json:"timeouts"`
	UnhandledPromptBehavior   jsontext.Value `json:"unhandledPromptBehavior"`
	WebSocketURL              string         `json:"webSocketUrl,omitzero"`

	Chrome          driverReport `json:"chrome"`
	ChromeOptions   struct{}     `json:"goog:chromeOptions"` // by which WebdriverIO knows Chrome
	MobileEmulation bool         `json:"mobileEmulationEnabled,omitzero"`
	Authenticators  bool         `json:"webauthn:virtualAuthenticators"`

	CDP              string        `json:"se:cdp"`
	CDPVersion       string        `json:"se:cdpVersion"`
	DownloadsEnabled bool          `json:"se:downloadsEnabled,omitzero"` // Python takes false for true
	Name             string        `json:"se:name,omitzero"`
	Session          sessionReport `json:"browserpool:session"`
}

// proxyReport has no address, since clients print their capabilities and an address may have a password.
type proxyReport struct {
	Type string `json:"proxyType,omitzero"`
}

type driverReport struct {
	Version string `json:"chromedriverVersion"`
}

type sessionReport struct {
	Name    string `json:"name"`
	Record  string `json:"record,omitzero"` // its address
	Ignored string `json:"ignored,omitzero"`
}

// report takes the websocket address of the session's own path.
func report(asked *order, adopted adoption, s *session.Session, sockets string) capabilities {
	driver := asked.setup.Driver
	c := capabilities{
		BrowserName: "chrome", BrowserVersion: adopted.Browser.Version, PlatformName: adopted.Browser.Platform,
		AcceptInsecureCerts: driver.AcceptInsecureCerts, PageLoadStrategy: cmp.Or(driver.PageLoadStrategy, "normal"),
		SetWindowRect: true, StrictFileInteractability: driver.StrictFileInteractability, Timeouts: asked.timeouts,
		UnhandledPromptBehavior: driver.UnhandledPromptBehavior,
		Chrome:                  driverReport{adopted.Browser.Driver}, MobileEmulation: driver.ChromeOptions.MobileEmulation != nil, Authenticators: true,
		CDP: sockets + "/se/cdp", CDPVersion: adopted.Browser.Version, DownloadsEnabled: adopted.ServesFiles, Name: asked.name,
		Session: sessionReport{s.Name, session.RecordURL(s.Site, s.RecordID), s.Ignored},
	}
	if c.UnhandledPromptBehavior == nil {
		c.UnhandledPromptBehavior = jsontext.Value(`"dismiss and notify"`)
	}
	if driver.WebSocketURL {
		c.WebSocketURL = sockets + "/se/bidi"
	}
	if s.Proxy != nil || s.ProxyServer != "" {
		c.Proxy.Type = "manual"
	}
	return c
}
