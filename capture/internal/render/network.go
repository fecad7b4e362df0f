package render

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/fault"
)

const maxPatternBytes = 4 << 10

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
	SourceOrigin         string `json:"sourceOrigin"`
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
			cookie.PartitionKey = &network.CookiePartitionKey{TopLevelSite: key.SourceOrigin, HasCrossSiteAncestor: key.HasCrossSiteAncestor}
		}
		params.Cookies = append(params.Cookies, cookie)
	}
	_, err := cdp.Call(ctx, t, network.SetCookies, params)
	if fault.PageError.Is(err) {
		return fault.BadRequest.Errorf(`field "cookies": %v; check each one's name, value, domain and secure`, err)
	}
	return err
}

// Credentials answer a site's HTTP authentication.
type Credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// An Interceptor answers requests in the site's place.
type Interceptor struct {
	Pattern  string `json:"pattern" doc:"A regular expression (RE2) for their URLs."`
	Response Answer `json:"response"`
}

// An Answer is what an Interceptor sends.
type Answer struct {
	Status      int64             `json:"status,omitzero" minimum:"200" maximum:"599" default:"200"`
	ContentType string            `json:"contentType,omitzero"`
	Headers     map[string]string `json:"headers,omitzero" maxProperties:"100"`
	Body        string            `json:"body,omitzero"`
}

// A rule fails the requests whose URLs match, or answers them.
type rule struct {
	urls   *regexp.Regexp
	answer *fetch.FulfillRequestParams
}

func (l *Load) rules() (rules []rule, err error) {
	add := func(field, pattern string, answer *fetch.FulfillRequestParams) {
		if len(pattern) > maxPatternBytes {
			err = fault.BadRequest.Errorf("field %q is over %d bytes; split it into several", field, maxPatternBytes)
		} else if urls, wrong := regexp.Compile(pattern); wrong != nil {
			err = fault.BadRequest.Errorf("field %q: %.200v; use RE2's syntax, which has no lookaround", field, wrong)
		} else {
			rules = append(rules, rule{urls, answer})
		}
	}
	for i, pattern := range l.RejectPatterns {
		add(fmt.Sprintf("rejectRequestPattern[%d]", i), pattern, nil)
	}
	for i, interceptor := range l.Interceptors {
		field, response := fmt.Sprintf("requestInterceptors[%d]", i), interceptor.Response
		err = cmp.Or(err, checkHeaders(field, response.Headers), checkHeaders(field, map[string]string{"Content-Type": response.ContentType}))
		status := cmp.Or(response.Status, http.StatusOK)
		answer := &fetch.FulfillRequestParams{ResponseCode: status, ResponsePhrase: cmp.Or(http.StatusText(int(status)), "Unknown"), Body: []byte(response.Body)}
		for name, value := range response.Headers {
			answer.ResponseHeaders = append(answer.ResponseHeaders, &fetch.HeaderEntry{Name: name, Value: value})
		}
		if response.ContentType != "" {
			answer.ResponseHeaders = append(answer.ResponseHeaders, &fetch.HeaderEntry{Name: "Content-Type", Value: response.ContentType})
		}
		add(field+".pattern", interceptor.Pattern, answer)
	}
	return rules, err
}

// intercept pauses the page's requests, if anything has a say in them.
func (t *Tab) intercept(ctx context.Context) error {
	l := t.load
	rules, err := l.rules()
	if err != nil || len(rules)+len(l.RejectTypes) == 0 && l.Authenticate == nil {
		return err
	}
	// An answer fails only if its request or the page has gone.
	answer := func(method string, params any) {
		t.Go(func(ctx context.Context) { _ = t.Call(ctx, method, params, nil) })
	}
	challenged := map[fetch.RequestID]bool{}
	t.Listen(func(event any) {
		switch event := event.(type) {
		case *fetch.EventRequestPaused:
			answer(l.decide(rules, event))
		case *fetch.EventAuthRequired:
			response := &fetch.AuthChallengeResponse{Response: "CancelAuth"}
			if !challenged[event.RequestID] && l.trusts(event.AuthChallenge) {
				challenged[event.RequestID] = true
				response = &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: l.Authenticate.Username, Password: l.Authenticate.Password}
			}
			answer(fetch.CommandContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: event.RequestID, AuthChallengeResponse: response})
		}
	})
	_, err = cdp.Call(ctx, t, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(l.Authenticate != nil)})
	return err
}

// decide returns the command that lets a paused request go on, fails it or answers it.
func (l *Load) decide(rules []rule, paused *fetch.EventRequestPaused) (method string, params any) {
	i := slices.IndexFunc(rules, func(r rule) bool { return r.urls.MatchString(paused.Request.URL) })
	switch {
	case l.rejectsType(paused.ResourceType), i >= 0 && rules[i].answer == nil:
		return fetch.CommandFailRequest, fetch.FailRequestParams{RequestID: paused.RequestID, ErrorReason: network.ErrorReasonBlockedByClient}
	case i >= 0:
		answer := *rules[i].answer
		answer.RequestID = paused.RequestID
		return fetch.CommandFulfillRequest, answer
	default:
		return fetch.CommandContinueRequest, fetch.ContinueRequestParams{RequestID: paused.RequestID}
	}
}

func (l *Load) rejectsType(kind network.ResourceType) bool {
	names := []string{strings.ToLower(string(kind))}
	if kind == network.ResourceTypeXHR { // which Chrome calls all three, once they are paused
		names = append(names, "fetch", "eventsource")
	}
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(l.RejectTypes, name) })
}

// trusts keeps the login from the other hosts that a page names.
func (l *Load) trusts(challenge *fetch.AuthChallenge) bool {
	site := l.site().Hostname()
	return site == "" || strings.EqualFold(engine.Origin(challenge.Origin).Hostname(), site)
}
