package session

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"golang.org/x/text/language"
)

const (
	maxUserAgentBytes = 1 << 10
	maxLocaleBytes    = 64
)

// A Persona is how a session's pages present themselves. An empty field leaves Chrome's own.
type Persona struct {
	UserAgent string
	Timezone  string // an IANA name, such as Europe/Berlin
	Locale    string // a language tag, such as de-DE
}

// zoneName leaves out a system's other zone files, such as localtime and posix/, which Chrome does not know.
var zoneName = regexp.MustCompile(`^[A-Z][A-Za-z0-9_+-]{1,31}(/[A-Za-z0-9_+-]{1,32}){0,2}$`)

// Canonical returns p as Chrome takes it, or an error that names the field that it would not.
func (p Persona) Canonical() (Persona, error) {
	// An unescaped Etc/GMT+5 comes out of a query with a space.
	p = Persona{strings.TrimSpace(p.UserAgent), strings.ReplaceAll(strings.TrimSpace(p.Timezone), " ", "+"), strings.TrimSpace(p.Locale)}
	if !isPrintable(p.UserAgent, maxUserAgentBytes) {
		return p, fmt.Errorf("the user agent must be one line of up to %d ASCII characters", maxUserAgentBytes)
	}
	if p.Timezone != "" && !isZone(p.Timezone) {
		return p, fmt.Errorf("the timezone %.64q is not known; give an IANA name, such as Europe/Berlin or America/New_York", p.Timezone)
	}
	if p.Locale != "" {
		tag, err := language.Parse(p.Locale)
		if base, _, _ := tag.Raw(); err != nil || base == (language.Base{}) || len(p.Locale) > maxLocaleBytes {
			return p, fmt.Errorf("the locale %.64q is not known; give one language tag, such as de-DE", p.Locale)
		}
		p.Locale = tag.String()
	}
	return p, nil
}

func isZone(name string) bool {
	if !zoneName.MatchString(name) || name == "Local" || name == "Factory" {
		return false
	}
	_, err := time.LoadLocation(name)
	return err == nil
}

func (p Persona) over(defaults Persona) Persona {
	return Persona{cmp.Or(p.UserAgent, defaults.UserAgent), cmp.Or(p.Timezone, defaults.Timezone), cmp.Or(p.Locale, defaults.Locale)}
}
