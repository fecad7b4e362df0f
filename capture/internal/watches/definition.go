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
)

// When a watch notifies.
const (
	notifyAlways = "always"
	notifyChange = "change"
	notifyNever  = "never"
)

// FormatNone is that of a watch which archives nothing.
const FormatNone = "none"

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
	d, err := d.completeReading()
	if err != nil {
		return d, err
	}
	d.Name, d.Timezone, d.StartAt, d.Webhook = strings.TrimSpace(d.Name), strings.TrimSpace(d.Timezone), strings.TrimSpace(d.StartAt), strings.TrimSpace(d.Webhook)
	d.Schedule, d.Timezone = cmp.Or(strings.TrimSpace(d.Schedule), "daily"), cmp.Or(d.Timezone, "UTC")
	d.Notify, d.Email = cmp.Or(d.Notify, notifyChange), d.Email.distinct()
	d.FailureThreshold, d.History = cmp.Or(d.FailureThreshold, 2), cmp.Or(d.History, 50)
	plan, err := d.plan(time.Now())
	if err != nil {
		return d, err
	}
	if plan.Shortest() < w.cfg.MinInterval {
		return d, refuse("schedule", "its runs are %s apart; choose %s or more, or lower --min-watch-interval", plan.Shortest(), w.cfg.MinInterval)
	}
	if d.Webhook != "" {
		d.WebhookSecret = cmp.Or(d.WebhookSecret, notify.NewSecret())
	}
	d.Email, err = w.recipients(d.Email)
	return d, err
}

// completeReading is the part of complete that is about the pages, and how they are read.
func (d Definition) completeReading() (Definition, error) {
	d.URL, d.URLs = "", append(List{d.URL}, d.URLs...).distinct()
	d.Include, d.Ignore, d.Format = d.Include.distinct(), d.Ignore.distinct(), cmp.Or(d.Format, "screenshot")
	d.keepFrames()
	switch {
	case len(d.URLs) == 0:
		return d, refuse("urls", "a watch needs a page; give its address")
	case len(d.URLs) > maxURLs:
		return d, refuse("urls", "a watch takes up to %d URLs, and this has %d; split it", maxURLs, len(d.URLs))
	}
	for field, rules := range map[string]List{"include": d.Include, "ignore": d.Ignore, "ignoreText": d.IgnoreText} {
		if len(rules) > maxRules {
			return d, refuse(field, "it takes up to %d entries; join some", maxRules)
		}
	}
	_, err := d.patterns()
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
			return nil, refuse("email", `%.100q is not a mail address; write it like name@example.com`, entry)
		}
		for _, one := range parsed {
			addresses = append(addresses, strings.Trim((&mail.Address{Address: one.Address}).String(), "<>"))
		}
	}
	if addresses = addresses.distinct(); len(addresses) > maxRecipients {
		return nil, refuse("email", `it takes up to %d addresses; use a mailing list`, maxRecipients)
	}
	for _, address := range addresses {
		if err := w.cfg.CheckRecipient(address); err != nil {
			return nil, refuse("email", "%v", err)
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
	return start, false, refuse("startAt", `%.64q cannot be read as a date; write it like 2027-01-31T09:00, with a year from 2000 to 2199`, d.StartAt)
}

func (d Definition) plan(created time.Time) (plan schedule.Schedule, err error) {
	zone, err := time.LoadLocation(d.Timezone)
	if err != nil || zone == time.Local {
		return plan, refuse("timezone", `there is no zone %.64q; write it like Europe/Berlin or America/New_York`, d.Timezone)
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
		return plan, refuse("schedule", "%.64q will not do: %v", d.Schedule, err)
	}
	return plan, nil
}

func (d Definition) patterns() (patterns []*regexp.Regexp, err error) {
	for _, text := range d.IgnoreText {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, refuse("ignoreText", `%.200v; put a \ before punctuation that stands for itself`, err)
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

// Revision differs between two definitions, unless only by a pause. It is not stored, so a node of any release may rewrite the watch.
func (d Definition) Revision() string {
	d.Paused = false
	// The second encoding is the same however Request's values were spaced, ordered and escaped.
	var plain any
	encoded, _ := json.Marshal(d) // all of it was decoded from JSON
	_ = json.Unmarshal(encoded, &plain)
	encoded, _ = json.Marshal(plain)
	return fmt.Sprintf("%.12x", sha256.Sum256(encoded))
}

// reading returns what it takes to load and read a page.
func (d Definition) reading() Definition {
	return Definition{
		Format: d.Format, Device: d.Device, Profile: d.Profile, Cookies: d.Cookies, Request: d.Request, Connection: d.Connection,
		Include: d.Include, Ignore: d.Ignore, IgnoreText: d.IgnoreText,
	}
}

func (d Definition) title() string { return cmp.Or(d.Name, d.URLs[0]) }
