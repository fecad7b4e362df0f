package archive

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const defaultListed, maxListed = 100, 1000

// idPattern is that of [store.NewID].
var idPattern = regexp.MustCompile(`^[0-9a-f]{13}[a-z2-7]{11}$`)

// A filter is a search. What is empty matches every record.
type filter struct {
	labels               []string // each between separators
	name, tenant, ending string
	state                State
	failed               *bool
	// A record matches if some of its life, from its arrival to its end, was within these.
	since, until time.Time
	url          string // in lower case

	after string
	limit int
}

// A parameter reads its value into a filter, and reports whether it could.
type parameter struct {
	mustBe string
	read   func(f *filter, value string) bool
}

const aTime = "a time such as 2026-01-31T09:00:00Z, a date, or a duration ago such as 10m"

var parameters = map[string]parameter{
	web.TokenParameter:  {read: func(*filter, string) bool { return true }},
	web.TenantParameter: {read: func(f *filter, value string) bool { f.tenant = value; return true }},
	"name":              {read: func(f *filter, value string) bool { f.name = value; return true }},
	"url": {"a line of text", func(f *filter, value string) bool {
		f.url = strings.ToLower(value)
		return !strings.Contains(value, separator)
	}},
	"label": {"a line of text such as build:812, and one of " + strconv.Itoa(session.MaxLabels) + " at most", func(f *filter, value string) bool {
		if label := separator + value + separator; !slices.Contains(f.labels, label) {
			f.labels = append(f.labels, label)
		}
		return len(f.labels) <= session.MaxLabels && session.CheckLabel(value) == nil
	}},
	"ending": {"the reason of an ending, such as idle_timeout, or the code of a refusal, such as queue_full", func(f *filter, value string) bool {
		f.ending = value
		return slices.ContainsFunc(fault.Endings(), func(e *fault.Ending) bool { return e.Reason == value }) ||
			slices.ContainsFunc(fault.Codes(), func(c fault.Code) bool { return c.Name == value })
	}},
	"state": {"running, ended, refused or gave_up", func(f *filter, value string) bool {
		f.state = State(value)
		return slices.Contains([]State{Running, Ended, Refused, GaveUp}, f.state)
	}},
	"failed": {"true or false", func(f *filter, value string) bool {
		failed, err := strconv.ParseBool(value)
		f.failed = &failed
		return err == nil
	}},
	"since": {aTime, func(f *filter, value string) (ok bool) { f.since, ok = parseTime(value, 0); return ok }},
	"until": {aTime, func(f *filter, value string) (ok bool) { f.until, ok = parseTime(value, day-1); return ok }},
	"after": {"the value of next in the last answer", func(f *filter, value string) bool {
		f.after = value
		return idPattern.MatchString(value)
	}},
	"limit": {"a whole number from 1 to " + strconv.Itoa(maxListed), func(f *filter, value string) bool {
		f.limit, _ = strconv.Atoi(value)
		return f.limit >= 1 && f.limit <= maxListed
	}},
}

// parseFilter counts an empty value as none. An error is a refusal.
func parseFilter(query url.Values) (filter, error) {
	f := filter{limit: defaultListed}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		p, known := parameters[name]
		values := slices.Compact(slices.DeleteFunc(slices.Clone(query[name]), func(value string) bool { return value == "" }))
		switch {
		case !known:
			return f, fault.BadOption.Errorf("GET /records takes no parameter %.64q; it takes %s", name, strings.Join(slices.Sorted(maps.Keys(parameters)), ", "))
		case len(values) > 1 && name != "label":
			return f, fault.BadOption.Errorf("parameter %q has several values; give it once", name)
		}
		for _, value := range values {
			if !p.read(&f, value) {
				return f, fault.BadOption.Errorf("parameter %q is %.64q; it must be %s", name, value, p.mustBe)
			}
		}
	}
	if !f.until.IsZero() && f.since.After(f.until) {
		return f, fault.BadOption.Errorf(`parameter "since" is later than "until"; swap them`)
	}
	return f, nil
}

const day = 24 * time.Hour

// parseTime takes a date as so far into that day, in UTC.
func parseTime(text string, intoDay time.Duration) (time.Time, bool) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date.Add(intoDay), true
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), ago >= 0
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().Add(-time.Duration(days) * day), true
	}
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")) // a zone's plus sign arrives as a space
	return at, err == nil
}
