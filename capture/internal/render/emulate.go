package render

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp/device"
	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/internal/fault"
)

// A Viewport is the size and kind of the screen.
type Viewport struct {
	Width       int64   `json:"width" minimum:"1" maximum:"16383" doc:"In CSS pixels."`
	Height      int64   `json:"height" minimum:"1" maximum:"16383"`
	Scale       float64 `json:"deviceScaleFactor,omitzero" minimum:"0" maximum:"10" doc:"Image pixels for each CSS pixel."`
	IsMobile    bool    `json:"isMobile,omitzero" doc:"Obey the page's viewport tag."`
	IsLandscape bool    `json:"isLandscape,omitzero"`
	HasTouch    bool    `json:"hasTouch,omitzero"`
}

// A Geolocation is a place on Earth.
type Geolocation struct {
	Latitude  float64 `json:"latitude" minimum:"-90" maximum:"90"`
	Longitude float64 `json:"longitude" minimum:"-180" maximum:"180"`
	Accuracy  float64 `json:"accuracy,omitzero" minimum:"0" doc:"In metres."`
}

// A UserAgent is written as a string or as an object.
type UserAgent agent

type agent struct {
	UserAgent string       `json:"userAgent,omitzero"`
	Platform  string       `json:"platform,omitzero" doc:"For navigator.platform."`
	Metadata  *clientHints `json:"userAgentMetadata,omitzero"`
}

type clientHints struct {
	Brands          []brand  `json:"brands,omitzero"`
	FullVersionList []brand  `json:"fullVersionList,omitzero"`
	FullVersion     string   `json:"fullVersion,omitzero"`
	Platform        string   `json:"platform"`
	PlatformVersion string   `json:"platformVersion"`
	Architecture    string   `json:"architecture"`
	Model           string   `json:"model"`
	Mobile          bool     `json:"mobile"`
	Bitness         string   `json:"bitness,omitzero"`
	Wow64           bool     `json:"wow64,omitzero"`
	FormFactors     []string `json:"formFactors,omitzero"`
}

type brand struct {
	Brand   string `json:"brand"`
	Version string `json:"version"`
}

// Schema describes both forms.
func (UserAgent) Schema(registry huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeString}, registry.Schema(reflect.TypeFor[agent](), true, ""))
}

// UnmarshalJSON takes both forms.
func (u *UserAgent) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &u.UserAgent)
	}
	return json.Unmarshal(data, (*agent)(u), json.RejectUnknownMembers(true))
}

func either(choices ...*huma.Schema) *huma.Schema {
	for _, choice := range choices {
		choice.PrecomputeMessages()
	}
	return &huma.Schema{OneOf: choices}
}

// findDevice ignores case and spacing. No name gives the zero Info.
func findDevice(name string) (device.Info, error) {
	if name == "" {
		return device.Info{}, nil
	}
	plain := strings.NewReplacer(" ", "", "-", "", "_", "")
	for known := device.Reset + 1; known <= device.MotoG4landscape; known++ {
		if strings.EqualFold(plain.Replace(known.String()), plain.Replace(name)) {
			return known.Device(), nil
		}
	}
	return device.Info{}, fault.BadRequest.Errorf(`field "device": %.100q is not known; use one of Puppeteer's names, such as "iPhone 15", "Pixel 5" or "iPad Pro landscape", or give a viewport`, name)
}

// screen returns nil if the browser's own will do.
func (l *Load) screen() *Viewport {
	if d, _ := findDevice(l.Device); l.Viewport == nil && d.Name != "" {
		return &Viewport{d.Width, d.Height, d.Scale, d.Mobile, d.Landscape, d.Touch}
	}
	return l.Viewport
}

// emulate sets the page up as the request describes it.
func (t *Tab) emulate(ctx context.Context) (err error) {
	l := t.load
	send := func(method string, params any) {
		if err == nil {
			err = t.Call(ctx, method, params, nil)
		}
	}
	sendEverywhere := func(method string, params any) {
		if err == nil {
			err = t.Everywhere(ctx, method, params)
		}
	}
	if v := l.screen(); v != nil {
		orientation := &emulation.ScreenOrientation{Type: "portraitPrimary"}
		if v.IsLandscape {
			orientation = &emulation.ScreenOrientation{Type: "landscapePrimary", Angle: 90}
		}
		send(emulation.CommandSetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{
			Width: v.Width, Height: v.Height, DeviceScaleFactor: cmp.Or(v.Scale, 1), Mobile: v.IsMobile, ScreenOrientation: orientation,
		})
		if v.HasTouch {
			send(emulation.CommandSetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: true})
		}
	}
	if hints := agent(l.UserAgent); err == nil && (hints.Platform != "" || hints.Metadata != nil) {
		if hints.UserAgent == "" {
			err = t.Evaluate(ctx, "navigator.userAgent", &hints.UserAgent)
		}
		send(emulation.CommandSetUserAgentOverride, hints)
	}
	if g := l.Geolocation; g != nil && err == nil {
		err = t.browser.Call(ctx, browser.CommandSetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: "geolocation"}, Setting: browser.PermissionSettingGranted,
		}, nil)
		send(emulation.CommandSetGeolocationOverride, emulation.SetGeolocationOverrideParams{Latitude: &g.Latitude, Longitude: &g.Longitude, Accuracy: &g.Accuracy})
	}
	if l.MediaType != "" {
		sendEverywhere(emulation.CommandSetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: l.MediaType})
	}
	if !l.scripted() {
		sendEverywhere(emulation.CommandSetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	}
	if len(l.ScriptTags)+len(l.StyleTags) > 0 {
		send(page.CommandSetBypassCSP, page.SetBypassCSPParams{Enabled: true})
	}
	if len(l.Headers) > 0 {
		sendEverywhere(network.CommandSetExtraHTTPHeaders, struct {
			Headers map[string]string `json:"headers"`
		}{l.Headers})
	}
	return err
}
