package watches

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/capture/internal/schedule"
	"github.com/browserpool/browserpool/internal/fault"
)

// When a watch notifies.
const (
	notifyAlways = "always"
	notifyChange = "change"
	notifyNever  = "never"
)

const (
	maxURLs       = 500
	maxRecipients = 20
	maxRules      = 100
)

// Definition is a watch as its owner writes it.
type Definition struct {
	Name     string `json:"name,omitempty" maxLength:"200" doc:"What mail and the dashboard call it. By default, its first URL."`
	URL      string `json:"url,omitempty" doc:"One page, in place of urls."`
	URLs     List   `json:"urls,omitempty" doc:"Up to 500 pages."`
	Schedule string `json:"schedule,omitempty" maxLength:"200" doc:"hourly, daily (the default), weekly, monthly, an interval such as 15m or 3d, or a cron line."`
	Timezone string `json:"timezone,omitempty" maxLength:"100" doc:"The schedule's zone, such as Europe/Berlin. By default, UTC."`
	StartAt  string `json:"startAt,omitempty" maxLength:"100" doc:"When the schedule counts from, such as 2027-01-31T09:00. By default, the watch's creation."`
	Paused   bool   `json:"paused,omitzero"`

	Format     string                     `json:"format,omitempty" enum:"screenshot,pdf,html,none" doc:"What each run archives. By default, a screenshot."`
	Device     string                     `json:"device,omitempty" doc:"A device to emulate, as for /screenshot."`
	Profile    string                     `json:"profile,omitempty" doc:"The browser profile to run on."`
	Cookies    string                     `json:"cookies,omitempty" doc:"The cookie jar to join."`
	Request    map[string]json.RawMessage `json:"request,omitempty" doc:"Further fields of the format's own request, such as waitForSelector or options."`
	Connection map[string]string          `json:"connection,omitempty" doc:"Further options of a connection, such as proxy or locale."`

	Frames     string `json:"frames,omitempty" enum:"same-site,all,none" doc:"Whose frames' text is compared. By default, those of the page's own site. It is kept as request.frames."`
	Include    List   `json:"include,omitempty" doc:"Selectors. Only their text is compared."`
	Ignore     List   `json:"ignore,omitempty" doc:"Selectors whose text is not compared."`
	IgnoreText List   `json:"ignoreText,omitempty" doc:"Regular expressions, in Go's syntax. What they match within a line is not compared."`

	Notify           string `json:"notify,omitempty" enum:"change,always,never" doc:"By default, change."`
	Email            List   `json:"email,omitempty" doc:"Up to 20 addresses."`
	Webhook          string `json:"webhook,omitempty" maxLength:"4096"`
	WebhookSecret    string `json:"webhookSecret,omitempty" maxLength:"256" doc:"What webhooks are signed with. By default, one is made."`
	FailureThreshold int    `json:"failureThreshold,omitzero" minimum:"1" maximum:"1000" doc:"The failures in a row at which a page is reported, once. By default, 2."`
	History          int    `json:"history,omitzero" minimum:"1" maximum:"1000" doc:"Runs to keep. By default, 50."`
}

// List is several strings, or one.
type List []string

// UnmarshalJSON implements [json.Unmarshaler].
func (l *List) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// Schema implements [huma.SchemaProvider].
func (List) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}}}}
}

// distinct returns l without blank or repeated entries.
func (l List) distinct() (kept List) {
	seen := map[string]bool{"": true}
	for _, entry := range l {
		if entry = strings.TrimSpace(entry); !seen[entry] {
			seen[entry], kept = true, append(kept, entry)
		}
	}
	return kept
}

// complete fills in the defaults, and refuses what could not be scheduled, compared or sent.
func (w *Watches) complete(d Definition) (Definition, error) {
	d.URL, d.URLs = "", append(List{d.URL}, d.URLs...).distinct()
	d.Include, d.Ignore, d.Email = d.Include.distinct(), d.Ignore.distinct(), d.Email.distinct()
	d.Name, d.Timezone, d.StartAt, d.Webhook = strings.TrimSpace(d.Name), strings.TrimSpace(d.Timezone), strings.TrimSpace(d.StartAt), strings.TrimSpace(d.Webhook)
	d.Schedule, d.Timezone = cmp.Or(strings.TrimSpace(d.Schedule), "daily"), cmp.Or(d.Timezone, "UTC")
	d.Format, d.Notify = cmp.Or(d.Format, "screenshot"), cmp.Or(d.Notify, notifyChange)
	d.keepFrames()
	d.FailureThreshold, d.History = cmp.Or(d.FailureThreshold, 2), cmp.Or(d.History, 50)
	switch {
	case len(d.URLs) == 0:
		return d, fault.BadRequest.Errorf(`a watch needs a page; give "urls"`)
	case len(d.URLs) > maxURLs:
		return d, fault.BadRequest.Errorf("a watch takes up to %d URLs, and this has %d; split it", maxURLs, len(d.URLs))
	case max(len(d.Include), len(d.Ignore), len(d.IgnoreText)) > maxRules:
		return d, fault.BadRequest.Errorf(`"include", "ignore" and "ignoreText" each take up to %d entries; join some`, maxRules)
	}
	plan, err := d.plan(time.Now())
	if err != nil {
		return d, err
	}
	if plan.Shortest() < w.cfg.MinInterval {
		return d, fault.BadRequest.Errorf("that schedule has runs %s apart; choose %s or more, or lower --min-watch-interval", plan.Shortest(), w.cfg.MinInterval)
	}
	if _, err := d.patterns(); err != nil {
		return d, err
	}
	if d.Webhook != "" {
		d.WebhookSecret = cmp.Or(d.WebhookSecret, notify.NewSecret())
	}
	d.Email, err = w.recipients(d.Email)
	return d, err
}

// keepFrames moves that field into Request. A node of the first release would drop it from its own place, and there refuses it by name.
func (d *Definition) keepFrames() {
	if d.Frames == "" {
		return
	}
	request := map[string]json.RawMessage{}
	maps.Copy(request, d.Request)
	if request["frames"], _ = json.Marshal(d.Frames); d.Frames == string(reader.SameSite) {
		delete(request, "frames")
	}
	d.Request, d.Frames = request, ""
}

func (w *Watches) recipients(written List) (addresses List, err error) {
	for _, entry := range written {
		parsed, err := mail.ParseAddressList(strings.Trim(strings.ReplaceAll(entry, ";", ","), ", "))
		if err != nil {
			return nil, fault.BadRequest.Errorf(`field "email": %.100q is not a mail address; write it like name@example.com`, entry)
		}
		for _, one := range parsed {
			addresses = append(addresses, strings.Trim((&mail.Address{Address: one.Address}).String(), "<>"))
		}
	}
	if addresses = addresses.distinct(); len(addresses) > maxRecipients {
		return nil, fault.BadRequest.Errorf(`field "email" takes up to %d addresses; use a mailing list`, maxRecipients)
	}
	for _, address := range addresses {
		if err := w.cfg.CheckRecipient(address); err != nil {
			return nil, fault.BadRequest.Errorf(`field "email": %v`, err)
		}
	}
	return addresses, nil
}

const offsetLayout = "Z07:00"

// startLayouts has no date that could be read in two ways, as 01/02/2027 can.
var startLayouts = func() (layouts []string) {
	for _, date := range []string{time.DateOnly, "2006/1/2", "2.1.2006", "2 Jan 2006", "2 January 2006"} {
		for _, clock := range []string{"", "T15:04", "T15:04:05", " 15:04", " 15:04:05"} {
			layouts = append(layouts, date+clock, date+clock+offsetLayout)
		}
	}
	return layouts
}()

// start returns StartAt. Unless that has an offset, it is a reading of the clock in the watch's zone, as a time in UTC.
func (d Definition) start() (start time.Time, onClock bool, err error) {
	for _, layout := range startLayouts {
		if start, err := time.Parse(layout, d.StartAt); err == nil && start.Year() >= 2000 && start.Year() < 2200 {
			return start, !strings.HasSuffix(layout, offsetLayout), nil
		}
	}
	return start, false, fault.BadRequest.Errorf(`field "startAt" is %.64q; write it like 2027-01-31T09:00, with a year from 2000 to 2199`, d.StartAt)
}

func (d Definition) plan(created time.Time) (plan schedule.Schedule, err error) {
	zone, err := time.LoadLocation(d.Timezone)
	if err != nil || zone == time.Local {
		return plan, fault.BadRequest.Errorf(`field "timezone": there is no zone %.64q; write it like Europe/Berlin or America/New_York`, d.Timezone)
	}
	start, onClock := created.Truncate(time.Second), false
	if d.StartAt != "" {
		if start, onClock, err = d.start(); err != nil {
			return plan, err
		}
	}
	if onClock {
		plan, err = schedule.ParseOnClock(d.Schedule, start, zone)
	} else {
		plan, err = schedule.Parse(d.Schedule, start.In(zone))
	}
	if err != nil {
		return plan, fault.BadRequest.Errorf(`field "schedule" is %.64q: %v`, d.Schedule, err)
	}
	return plan, nil
}

func (d Definition) patterns() (patterns []*regexp.Regexp, err error) {
	for _, text := range d.IgnoreText {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, fault.BadRequest.Errorf(`field "ignoreText": %.200v; put a \ before punctuation that stands for itself`, err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// Comparable returns the part of a page's visible text that counts: its lines, with
// single spaces, without what IgnoreText matches, and without those that are then blank.
func (d Definition) Comparable(text string) (string, error) {
	patterns, err := d.patterns()
	var kept strings.Builder
	for line := range strings.Lines(strings.ToValidUTF8(text, "\uFFFD")) {
		line = oneLine(line)
		for _, pattern := range patterns {
			line = pattern.ReplaceAllString(line, "")
		}
		if line = oneLine(line); line != "" {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String(), err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// terms differs between two definitions that may read different text from the same page.
func (d Definition) terms() string {
	encoded, _ := json.Marshal(Definition{ // all of it was decoded from JSON
		Device: d.Device, Profile: d.Profile, Cookies: d.Cookies, Request: d.Request, Connection: d.Connection,
		Include: d.Include, Ignore: d.Ignore, IgnoreText: d.IgnoreText,
	})
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

func (d Definition) title() string { return cmp.Or(d.Name, d.URLs[0]) }
