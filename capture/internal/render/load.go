package render

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

// defaultWait bounds each wait that has no timeout of its own.
const defaultWait = 30 * time.Second

// Load says what page to load, as whom, and when it is ready.
type Load struct {
	URL  string `json:"url,omitzero" maxLength:"2000000" doc:"The page: an http, https or data URL. It beats html."`
	HTML string `json:"html,omitzero" doc:"The page's markup. Its resources need absolute URLs, unless they come in a form with it."`

	Goto            GotoOptions   `json:"gotoOptions,omitzero" doc:"When the page counts as loaded."`
	WaitForTimeout  float64       `json:"waitForTimeout,omitzero" minimum:"0" maximum:"86400000" doc:"Milliseconds to wait after that."`
	WaitForSelector *SelectorWait `json:"waitForSelector,omitzero" doc:"Wait for an element."`
	WaitForFunction *FunctionWait `json:"waitForFunction,omitzero" doc:"Wait for JavaScript to give a true value."`
	WaitForEvent    *EventWait    `json:"waitForEvent,omitzero" doc:"Wait for an event on the document or the window."`
	BestAttempt     bool          `json:"bestAttempt,omitzero" doc:"If a wait fails, go on with what the page shows."`
	Timings         bool          `json:"timings,omitzero" doc:"Wait up to 2 s more for load and the first paint, so that Server-Timing has them."`
	FailedResources string        `json:"failedResources,omitzero" enum:"count,list,fail" default:"count" doc:"What to do about images, fonts and the like that did not load: count them in X-Failed-Resources, list them in X-Failed-Resources-List too, or fail with resource_failed."`

	Device      string       `json:"device,omitzero" maxLength:"100" doc:"A phone or tablet by Puppeteer's name, such as iPhone 15. It sets the viewport and the user agent, unless they are given."`
	Viewport    *Viewport    `json:"viewport,omitzero"`
	UserAgent   UserAgent    `json:"userAgent,omitzero" doc:"A string, or an object that has client hints too."`
	Timezone    string       `json:"timezone,omitzero" doc:"An IANA name, such as Europe/Berlin."`
	Locale      string       `json:"locale,omitzero" doc:"A language tag, such as de-DE."`
	Geolocation *Geolocation `json:"geolocation,omitzero" doc:"The position that the page is given, without asking."`
	MediaType   string       `json:"emulateMediaType,omitzero" enum:"screen,print" doc:"Which CSS media rules apply."`
	JavaScript  *bool        `json:"setJavaScriptEnabled,omitzero" doc:"False turns the page's scripts off."`

	Proxy        string            `json:"proxy,omitzero" doc:"An upstream proxy, as scheme://user:password@host:port."`
	Headers      map[string]string `json:"setExtraHTTPHeaders,omitzero" maxProperties:"100" doc:"Headers for every request of the page, to any host."`
	Cookies      []Cookie          `json:"cookies,omitzero" maxItems:"3000"`
	Authenticate *Credentials      `json:"authenticate,omitzero" doc:"A login for HTTP authentication, given only to the host of url."`

	RejectTypes    []string      `json:"rejectResourceTypes,omitzero" maxItems:"100" enum:"document,stylesheet,image,media,font,script,texttrack,xhr,fetch,prefetch,eventsource,manifest,signedexchange,ping,cspviolationreport,fedcm,other" doc:"Kinds of request to fail."`
	RejectPatterns []string      `json:"rejectRequestPattern,omitzero" maxItems:"1000" doc:"Regular expressions (RE2) for URLs to fail."`
	Interceptors   []Interceptor `json:"requestInterceptors,omitzero" maxItems:"1000" doc:"Requests to answer without the network."`
	ScriptTags     []ScriptTag   `json:"addScriptTag,omitzero" maxItems:"100" doc:"Scripts to add once the page has loaded."`
	StyleTags      []StyleTag    `json:"addStyleTag,omitzero" maxItems:"100" doc:"Styles to add once the page has loaded."`

	files *files // nil unless the request is a form that has some
}

func (l *Load) load() *Load { return l }

// Validate refuses what can be refused without a browser, beyond what the schema does.
func (l *Load) Validate() error {
	_, badOption := l.over(proxy.Options{})
	_, badPattern := l.rules()
	return cmp.Or(l.checkSource(), badOption, badPattern, checkHeaders("setExtraHTTPHeaders", l.Headers), l.checkCookies(), l.checkTags(), l.checkWaits())
}

// address is the URL without the space that copying leaves round one.
func (l *Load) address() string {
	if l.files != nil {
		return l.files.address()
	}
	return strings.TrimSpace(l.URL)
}

// written reports whether the page is the markup in HTML, which an address beats.
func (l *Load) written() bool { return l.address() == "" }

func (l *Load) scripted() bool { return l.JavaScript == nil || *l.JavaScript }

// site is empty unless the page comes from one.
func (l *Load) site() *url.URL { return engine.Origin(l.address()) }

func (l *Load) checkSource() error {
	address := l.address()
	web := l.site().Host != ""
	switch {
	case address == "" && l.HTML == "":
		return fault.BadRequest.Errorf(`give one of the fields "url" and "html"`)
	case address == "":
		return nil
	case strings.ContainsFunc(address, func(r rune) bool { return r < ' ' }):
		return fault.BadRequest.Errorf(`field "url" has a line break or another control character; percent-encode it`)
	case !web && !strings.HasPrefix(address, "data:") && address != "about:blank":
		return fault.BadRequest.Errorf(`field "url" is not a web address; write it like https://example.com/, or send a file's content as "html"`)
	}
	return nil
}

// over returns the session's options with those that the body gives instead.
func (l *Load) over(options proxy.Options) (proxy.Options, error) {
	device, err := findDevice(l.Device)
	if err != nil {
		return options, err
	}
	options.Persona, err = proxy.Persona{
		UserAgent: cmp.Or(l.UserAgent.UserAgent, device.UserAgent, options.Persona.UserAgent),
		Timezone:  cmp.Or(l.Timezone, options.Persona.Timezone),
		Locale:    cmp.Or(l.Locale, options.Persona.Locale),
	}.Canonical()
	if err != nil {
		return options, fault.BadRequest.Errorf("%v", err)
	}
	if l.Proxy != "" {
		if options.Proxy, err = pool.ParseProxy(l.Proxy); err != nil {
			return options, fault.BadRequest.Errorf(`field "proxy": %v`, err)
		}
	}
	return options, nil
}

func checkHeaders(field string, headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fault.BadRequest.Errorf("field %q: the header %.64q cannot be sent; a name is one word, and a value one line", field, name)
		}
	}
	return nil
}

func (l *Load) checkCookies() error {
	web := l.site().Host != ""
	if i := slices.IndexFunc(l.Cookies, func(c Cookie) bool { return c.URL == "" && c.Domain == "" }); i >= 0 && !web {
		return fault.BadRequest.Errorf(`field "cookies[%d]" needs a url or a domain, since the page has neither`, i)
	}
	return nil
}

func (l *Load) checkTags() error {
	if len(l.ScriptTags) > 0 && !l.scripted() {
		return fault.BadRequest.Errorf(`field "addScriptTag" needs JavaScript; leave out "setJavaScriptEnabled"`)
	}
	for i, tag := range l.ScriptTags {
		if (tag.URL == "") == (tag.Content == "") {
			return fault.BadRequest.Errorf(`field "addScriptTag[%d]" needs one of url and content`, i)
		}
	}
	for i, tag := range l.StyleTags {
		if (tag.URL == "") == (tag.Content == "") {
			return fault.BadRequest.Errorf(`field "addStyleTag[%d]" needs one of url and content`, i)
		}
	}
	return nil
}

// limit turns a timeout field into a duration. As in Puppeteer, zero means none.
func limit(ms *float64) time.Duration {
	switch {
	case ms == nil:
		return defaultWait
	case *ms == 0:
		return 24 * time.Hour
	default:
		return milliseconds(*ms)
	}
}

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
