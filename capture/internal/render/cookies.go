package render

import (
	"cmp"
	"context"
	"reflect"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// A Cookie is set before the page loads. One that a browser has listed can be sent back as it is.
type Cookie struct {
	Name         string        `json:"name"`
	Value        string        `json:"value"`
	URL          string        `json:"url,omitzero" doc:"Without this or domain, the page's."`
	Domain       string        `json:"domain,omitzero"`
	Path         string        `json:"path,omitzero"`
	Secure       bool          `json:"secure,omitzero"`
	HTTPOnly     bool          `json:"httpOnly,omitzero"`
	SameSite     string        `json:"sameSite,omitzero" enum:"Strict,Lax,None,Default"`
	Expires      float64       `json:"expires,omitzero" doc:"Seconds since 1970, or -1 for the length of the session."`
	Priority     string        `json:"priority,omitzero" enum:"Low,Medium,High"`
	SourceScheme string        `json:"sourceScheme,omitzero" enum:"Unset,NonSecure,Secure"`
	SourcePort   int64         `json:"sourcePort,omitzero"`
	PartitionKey *PartitionKey `json:"partitionKey,omitzero" doc:"The top-level site under which it is kept."`
	Size         int           `json:"size,omitzero" doc:"As listed; it follows from the name and the value."`
	Session      bool          `json:"session,omitzero" doc:"As listed; it follows from expires."`
	SameParty    bool          `json:"sameParty,omitzero" enum:"false" doc:"As listed; Chrome no longer has it."`
}

// A PartitionKey is written as a site or as an object.
type PartitionKey partition

type partition struct {
	SourceOrigin         string `json:"sourceOrigin,omitzero" doc:"The site, as Puppeteer names the field."`
	TopLevelSite         string `json:"topLevelSite,omitzero" doc:"The site, as Chrome does."`
	HasCrossSiteAncestor bool   `json:"hasCrossSiteAncestor,omitzero"`
}

// Schema describes both forms.
func (PartitionKey) Schema(registry huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeString}, registry.Schema(reflect.TypeFor[partition](), true, ""))
}

// UnmarshalJSON takes both forms.
func (k *PartitionKey) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &k.SourceOrigin)
	}
	return json.Unmarshal(data, (*partition)(k), json.RejectUnknownMembers(true))
}

func (t *Tab) setCookies(ctx context.Context) error {
	if len(t.load.Cookies) == 0 {
		return nil
	}
	var params network.SetCookiesParams
	for _, c := range t.load.Cookies {
		cookie := &network.CookieParam{
			Name: c.Name, Value: c.Value, URL: c.URL, Domain: c.Domain, Path: c.Path, Secure: c.Secure, HTTPOnly: c.HTTPOnly,
			Expires: cdp.TimeSinceEpoch(max(c.Expires, 0)), Priority: network.CookiePriority(c.Priority),
			SourceScheme: network.CookieSourceScheme(c.SourceScheme), SourcePort: c.SourcePort,
		}
		if c.URL == "" && c.Domain == "" {
			cookie.URL = t.load.site().String()
		}
		if c.SameSite != "Default" {
			cookie.SameSite = network.CookieSameSite(c.SameSite)
		}
		if key := c.PartitionKey; key != nil {
			cookie.PartitionKey = &network.CookiePartitionKey{TopLevelSite: cmp.Or(key.TopLevelSite, key.SourceOrigin), HasCrossSiteAncestor: key.HasCrossSiteAncestor}
		}
		params.Cookies = append(params.Cookies, cookie)
	}
	_, err := cdpclient.Call(ctx, t, network.SetCookies, params)
	if fault.PageError.Is(err) {
		return fault.BadRequest.Errorf(`field "cookies": %v; check each one's name, value, domain and secure`, err)
	}
	return err
}
