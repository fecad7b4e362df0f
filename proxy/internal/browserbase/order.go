package browserbase

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// defaultTimeout is the longest that Browserbase gives. The SDK's types need every session to have an end.
	defaultTimeout = 6 * time.Hour
	maxTimeout     = 7 * 24 * time.Hour

	maxMetadataBytes = 8 << 10
	maxProjectBytes  = 128
	// region is Browserbase's default, and so asks for nothing.
	region = "us-west-2"

	ownProxy = `browserpool has no proxies of its own; give yours as [{"type": "external", "server": "http://host:3128"}]`
)

// An order is the body that creates a session.
type order struct {
	ProjectID    string                     `json:"projectId"`
	Region       string                     `json:"region"`
	KeepAlive    bool                       `json:"keepAlive"`
	Timeout      float64                    `json:"timeout"`
	APITimeout   float64                    `json:"api_timeout"` // the SDKs' name for it, which some send as it is
	ExtensionID  string                     `json:"extensionId"`
	Proxies      json.RawMessage            `json:"proxies"`
	UserMetadata map[string]json.RawMessage `json:"userMetadata"`
	Settings     browserSettings            `json:"browserSettings"`
}

type browserSettings struct {
	Context struct {
		ID      string `json:"id"`
		Persist bool   `json:"persist"`
	} `json:"context"`
	Viewport struct {
		Width  int `json:"width"`
		Height int `json:"height"`
	} `json:"viewport"`
	ExtensionID             string `json:"extensionId"`
	IgnoreCertificateErrors bool   `json:"ignoreCertificateErrors"`
	LogSession              *bool  `json:"logSession"`
	RecordSession           *bool  `json:"recordSession"`
}

// termsOf turns an order into options. It checks them after each field, so that a refusal can name that.
func (d *dialect) termsOf(ctx context.Context, o *order, options session.Options) (_ session.Options, terms session.Terms, err error) {
	for _, step := range []struct {
		field string
		apply func(*session.Options) error
	}{
		{"", o.describe},
		{"timeout", o.limit},
		{"keepAlive", o.keep},
		{"proxies", o.route},
		{"browserSettings.viewport", o.size},
		{"browserSettings.context", o.useContext},
		{"browserSettings.logSession or recordSession", o.record},
		{"extensionId", o.extend},
	} {
		if err := step.apply(&options); err != nil {
			return options, terms, err
		}
		if terms, err = d.check(ctx, options); err != nil {
			if refusal, ok := errors.AsType[*fault.Error](err); ok && step.field != "" && refusal.Status < http.StatusInternalServerError {
				err = cannotHonour(step.field, refusal.Message)
			}
			return options, terms, err
		}
	}
	return options, terms, nil
}

// check refuses now what admission would. Only a session's pin knows whether any node has its extensions.
func (d *dialect) check(ctx context.Context, options session.Options) (session.Terms, error) {
	terms, err := d.Sessions.TermsFor(session.Request{Options: options})
	if err == nil && terms.Pin != nil && len(options.Extensions) > 0 {
		_, err = terms.Pin(ctx)
	}
	return terms, err
}

// describe makes labels, by which the session's record can be found, of what can be one.
func (o *order) describe(options *session.Options) error {
	if o.Region != "" && o.Region != region {
		return cannotHonour("region", "a session runs where the fleet does; leave it out")
	}
	if err := checkProject(o.ProjectID); err != nil {
		return err
	}
	if metadata, _ := json.Marshal(o.UserMetadata); len(metadata) > maxMetadataBytes {
		return badField("userMetadata", fmt.Sprintf("%d KiB of JSON at most", maxMetadataBytes>>10))
	}
	label := func(key, value string) {
		if text := key + ":" + value; value != "" && session.CheckLabel(text) == nil && len(options.Labels) < session.MaxLabels {
			options.Labels = append(options.Labels, text)
		}
	}
	label("projectId", o.ProjectID)
	for _, key := range slices.Sorted(maps.Keys(o.UserMetadata)) {
		label(key, scalar(o.UserMetadata[key]))
	}
	options.IgnoreCertificateErrors = o.Settings.IgnoreCertificateErrors
	return nil
}

func checkProject(id string) error {
	if len(id) > maxProjectBytes {
		return badField("projectId", fmt.Sprintf("%d bytes at most", maxProjectBytes))
	}
	return nil
}

// scalar returns a string, a number or a truth as text, and anything else as "".
func scalar(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil && len(value) > 0 && value[0] != '{' && value[0] != '[' {
		return string(value)
	}
	return text
}

// limit takes a timeout that is given for the wish to have the session that long, busy or not.
func (o *order) limit(options *session.Options) error {
	seconds := cmp.Or(o.Timeout, o.APITimeout)
	if seconds != 0 && (seconds < 1 || seconds > maxTimeout.Seconds()) {
		return badField("timeout", fmt.Sprintf("a number of seconds from 1 to %.0f", maxTimeout.Seconds()))
	}
	options.IdleTimeout = time.Duration(seconds * float64(time.Second))
	options.Timeout = cmp.Or(options.IdleTimeout, defaultTimeout)
	return nil
}

func (o *order) keep(options *session.Options) error {
	if o.KeepAlive {
		options.KeepAlive = options.Timeout
	}
	return nil
}

func (o *order) route(options *session.Options) (err error) {
	var list []json.RawMessage
	switch {
	case o.Proxies == nil:
		return nil
	case string(o.Proxies) == "true":
		return cannotHonour("proxies", ownProxy)
	case json.Unmarshal(o.Proxies, &list) != nil:
		return badField("proxies", "false, or a list")
	case len(list) != 1:
		return cannotHonour("proxies", "a session has one proxy, for all domains")
	}
	var proxy struct {
		Type          string `json:"type"`
		Server        string `json:"server"`
		Username      string `json:"username"`
		Password      string `json:"password"`
		DomainPattern string `json:"domainPattern"`
	}
	switch err := decode("proxies", list[0], reflect.ValueOf(&proxy).Elem()); {
	case err != nil, proxy.Type == "none":
		return err
	case proxy.Type != "external":
		return cannotHonour("proxies.type", ownProxy)
	case !slices.Contains([]string{"", ".*", "^.*$"}, proxy.DomainPattern):
		return cannotHonour("proxies.domainPattern", "a session has one proxy, for all domains")
	}
	if options.Proxy, err = pool.ParseProxy(proxy.Server); err != nil {
		return cannotHonour("proxies.server", err.Error())
	}
	if proxy.Username != "" || proxy.Password != "" {
		options.Proxy.User = url.UserPassword(proxy.Username, proxy.Password)
	}
	return nil
}

func (o *order) size(options *session.Options) error {
	size := o.Settings.Viewport
	if (size.Width == 0) != (size.Height == 0) {
		return badField("browserSettings.viewport", "both a width and a height")
	}
	options.WindowWidth, options.WindowHeight = size.Width, size.Height
	return nil
}

// useContext leaves a jar that must not change to [dialect.lendContext].
func (o *order) useContext(options *session.Options) error {
	given := o.Settings.Context
	switch profile, isProfile := strings.CutPrefix(given.ID, profilePrefix); {
	case profile == "" && (given.Persist || isProfile):
		return badField("browserSettings.context.id", "the id of a context, or profile:NAME")
	case isProfile && !given.Persist:
		return badField("browserSettings.context.persist", "true for a profile, which keeps all that its sessions do")
	case isProfile:
		options.Profile = profile
	case given.Persist:
		options.Cookies = given.ID
	}
	return nil
}

// record leaves the level to the operator, unless the order names either half.
func (o *order) record(options *session.Options) error {
	logs, video := o.Settings.LogSession, o.Settings.RecordSession
	if logs != nil || video != nil {
		options.Record = "timeline"
	}
	if logs != nil && *logs {
		options.Record += ",logs"
	}
	if video != nil && *video {
		options.Record += ",video"
	}
	return nil
}

func (o *order) extend(options *session.Options) error {
	for _, name := range []string{o.ExtensionID, o.Settings.ExtensionID} {
		if name == "" || slices.Contains(options.Extensions, name) {
			continue
		}
		if session.CheckName(name) != nil {
			return badField("extensionId", "the name of one of the operator's extensions")
		}
		options.Extensions = append(options.Extensions, name)
	}
	return nil
}
