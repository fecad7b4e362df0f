package driver

import (
	"context"
	"errors"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/storage"

	"github.com/browserpool/browserpool/internal/fault"
)

type (
	GetCookiesParams struct {
		URLs []string `json:"urls,omitempty"`
	}
	// A Cookie is spelt as Chrome and Playwright spell one, so that it can be given to set_cookie.
	Cookie struct {
		Name     string  `json:"name" required:"text"`
		Value    string  `json:"value" required:"any"`
		URL      string  `json:"url,omitempty"`
		Domain   string  `json:"domain,omitempty"`
		Path     string  `json:"path,omitempty"`
		Expires  float64 `json:"expires" default:"-1" range:"-1 253402300799 seconds"`
		HTTPOnly bool    `json:"httpOnly"`
		Secure   bool    `json:"secure"`
		SameSite string  `json:"sameSite,omitempty" enum:"Strict|Lax|None"`
	}
	Cookies struct {
		Cookies []Cookie `json:"cookies"`
		Count   int      `json:"count"`
	}
	Set struct {
		Set  string `json:"set"`
		Type string `json:"type,omitempty"`
	}
	Cleared struct {
		Cleared bool `json:"cleared"`
	}
)

func (d *Driver) GetCookies(ctx context.Context, p GetCookiesParams) (found Cookies, err error) {
	var t view
	if len(p.URLs) == 0 {
		err = d.browser.Call(ctx, storage.CommandGetCookies, nil, &found)
	} else if t, err = d.tab(ctx); err == nil {
		err = t.Call(ctx, network.CommandGetCookies, p, &found)
	}
	found.Count = len(found.Cookies)
	return found, err
}

func (c Cookie) Check() error {
	if c.URL == "" && c.Domain == "" {
		return errors.New(`a cookie needs "url" or "domain"; add one`)
	}
	return nil
}

func (d *Driver) SetCookie(ctx context.Context, c Cookie) (Set, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return Set{}, err
	}
	if c.URL == "" && c.Path == "" {
		c.Path = "/"
	}
	var outcome struct {
		Success bool `json:"success"`
	}
	if err = t.Call(ctx, network.CommandSetCookie, c, &outcome); fault.PageError.Is(err) || err == nil && !outcome.Success {
		err = fault.StepFailed.Errorf("Chrome did not take the cookie %.100q; check its url or domain, that it has no semicolon, and that it is secure if sameSite is None", c.Name)
	}
	return Set{Set: c.Name}, err
}

func (d *Driver) DeleteCookies(ctx context.Context, _ None) (Cleared, error) {
	return Cleared{true}, d.browser.Call(ctx, storage.CommandClearCookies, nil, nil)
}

type (
	// Store is one of the two that the page's origin has.
	Store struct {
		Type string `json:"type" default:"local" enum:"local|session"`
	}
	Items struct {
		Items map[string]string `json:"items"`
		Store
	}
	SetStorageParams struct {
		Store
		Key   string `json:"key" required:"any"`
		Value string `json:"value" required:"any"`
	}
)

func (d *Driver) GetStorage(ctx context.Context, p Store) (Items, error) {
	items, err := ask[map[string]string](ctx, d, "getStorage", p)
	return Items{items, p}, err
}

func (d *Driver) SetStorage(ctx context.Context, p SetStorageParams) (Set, error) {
	_, err := ask[None](ctx, d, "setStorage", p)
	return Set{p.Key, p.Type}, err
}

func (d *Driver) ClearStorage(ctx context.Context, p Store) (Cleared, error) {
	_, err := ask[None](ctx, d, "clearStorage", p)
	return Cleared{true}, err
}
