package webdriver

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/query"
)

// These are W3C's capabilities that have a structure. They are checked here, since the driver starts too late to refuse a session.

const maxSafeInteger = 1<<53 - 1

// timeouts are in milliseconds, by name. Nil means none.
type timeouts map[string]*float64

func defaultTimeouts() timeouts {
	return timeouts{"implicit": new(0.0), "pageLoad": new(300_000.0), "script": new(30_000.0)}
}

var readTimeouts = as("an object with some of script, pageLoad and implicit, each a whole number of milliseconds", func(o *order, given timeouts) bool {
	for name, limit := range given {
		_, isKnown := o.timeouts[name]
		if !isKnown || limit == nil && name != "script" || limit != nil && (*limit < 0 || *limit > maxSafeInteger || *limit != float64(int64(*limit))) {
			return false
		}
	}
	maps.Copy(o.timeouts, given)
	o.setup.Driver.Timeouts, _ = cdpclient.Marshal(o.timeouts) // finite numbers always encode
	return true
})

var (
	promptKinds     = []string{"alert", "beforeUnload", "confirm", "default", "file", "prompt"}
	promptBehaviors = []string{"accept", "accept and notify", "dismiss", "dismiss and notify", "ignore"}
)

func readPromptBehavior(o *order, name string, value jsontext.Value) error {
	var byKind map[string]string
	if all := ""; cdpclient.Unmarshal(value, &all) == nil {
		byKind = map[string]string{"default": all}
	} else if cdpclient.Unmarshal(value, &byKind) != nil {
		byKind = map[string]string{"": ""}
	}
	for kind, behavior := range byKind {
		if !slices.Contains(promptKinds, kind) || !slices.Contains(promptBehaviors, behavior) {
			return misshapen(name, "one of "+strings.Join(promptBehaviors, ", ")+", or an object that gives one for each kind of prompt")
		}
	}
	o.setup.Driver.UnhandledPromptBehavior = value
	return nil
}

// readProxy writes a manual proxy as chromedriver would for --proxy-server.
func readProxy(o *order, name string, value jsontext.Value) error {
	var proxy struct {
		Type         string         `json:"proxyType"`
		HTTP         string         `json:"httpProxy"`
		SSL          string         `json:"sslProxy"`
		Socks        string         `json:"socksProxy"`
		SocksVersion int            `json:"socksVersion"`
		User         string         `json:"socksUsername"`
		Password     string         `json:"socksPassword"`
		NoProxy      jsontext.Value `json:"noProxy"`
	}
	if cdpclient.Unmarshal(value, &proxy) != nil {
		return misshapen(name, `an object such as {"proxyType": "manual", "httpProxy": "host:3128", "sslProxy": "host:3128"}`)
	}
	switch kind := strings.ToLower(proxy.Type); {
	case kind == "direct", kind == "system", asksNothing(value):
		return nil
	case kind != "manual":
		return fault.BadCapability.Errorf("proxy.proxyType is %.64q; a session can have manual, direct or system", proxy.Type)
	case cmp.Or(proxy.HTTP, proxy.SSL, proxy.Socks) == "":
		return fault.BadCapability.Errorf("the manual proxy has no address; give httpProxy, sslProxy or socksProxy")
	case proxy.Socks != "" && cmp.Or(proxy.SocksVersion, 5) != 5:
		return fault.BadCapability.Errorf("proxy.socksVersion is %d; a session can have 5", proxy.SocksVersion)
	case proxy.Socks != "" && proxy.User != "":
		proxy.Socks = "socks5://" + url.UserPassword(proxy.User, proxy.Password).String() + "@" + strings.TrimPrefix(proxy.Socks, "socks5://")
	case proxy.Socks != "" && !strings.Contains(proxy.Socks, "://"):
		proxy.Socks = "socks5://" + proxy.Socks
	}
	server := cmp.Or(proxy.HTTP, proxy.Socks)
	if secure := cmp.Or(proxy.SSL, proxy.Socks); secure != server {
		inList := strings.NewReplacer(";", "%3B").Replace // as a password may have
		server = "http=" + inList(server) + ";https=" + inList(secure)
	}
	o.implied.Set(query.Proxy, server)
	if len(proxy.NoProxy) == 0 || proxy.NoProxy.Kind() == 'n' {
		return nil
	}
	return noteUnmet(o, name+".noProxy", proxy.NoProxy)
}
