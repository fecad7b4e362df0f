package watches

import (
	_ "embed"
	"fmt"
	htmltemplate "html/template"
	"net/url"
	"strings"
	"text/template"

	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/proxy"
)

// A notification holds only so much of the diffs: Gmail cuts a message off at about 100 kB.
const (
	maxExcerptBytes = 32 << 10 // for all pages together
	maxExcerptLines = 200      // for each
	maxLineRunes    = 4000
)

var (
	//go:embed mail.txt
	textSource string
	//go:embed mail.html
	htmlSource string

	textMail = template.Must(template.New("text").Parse(textSource))
	htmlMail = htmltemplate.Must(htmltemplate.New("html").Parse(htmlSource))
)

// An excerpt is the first lines of a unified diff's hunks.
type excerpt struct {
	Text string
	Cut  bool
}

func excerptOf(hunks string, room int) excerpt {
	var text strings.Builder
	lines := 0
	for line := range strings.Lines(hunks) {
		if short := fmt.Sprintf("%.*s", maxLineRunes, line); short != line {
			line = short + "…\n"
		}
		if lines++; lines > maxExcerptLines || text.Len()+len(line) > room {
			break
		}
		text.WriteString(line)
	}
	return excerpt{text.String(), text.String() != hunks}
}

// Report is what a caller or a webhook is told of a page of a run.
type Report struct {
	URL        string       `json:"url"`
	Outcome    string       `json:"outcome" enum:"changed,failed,baseline,unchanged"`
	Status     int          `json:"status,omitzero" doc:"The site's HTTP status."`
	Error      *proxy.Error `json:"error,omitempty"`
	Added      int          `json:"added,omitzero" doc:"Lines."`
	Removed    int          `json:"removed,omitzero" doc:"Lines."`
	Archive    string       `json:"archive,omitempty" doc:"The path from which it is fetched."`
	Type       string       `json:"archiveType,omitempty" doc:"The archive's media type."`
	Screenshot string       `json:"screenshot,omitempty" doc:"If it failed, the path from which a picture of what it showed is fetched."`
	Diff       string       `json:"diff,omitempty" doc:"The path from which a unified diff is fetched."`
	Earlier    string       `json:"earlier,omitempty" doc:"If the bucket kept it from having a diff, the path from which its text before the change is fetched."`
	Excerpt    string       `json:"excerpt,omitempty" doc:"In a webhook, the first lines of that diff."`
	ExcerptCut bool         `json:"excerptCut,omitzero"`
	Notes
}

// Reports describes the pages of a run of a watch.
func (r Run) Reports(watch string) []Report {
	reports := make([]Report, len(r.Pages))
	for i, p := range r.Pages {
		reports[i] = Report{URL: p.URL, Outcome: p.Outcome, Status: p.Status, Error: p.Error, Added: p.Added, Removed: p.Removed, Notes: p.Notes}
		path := fmt.Sprintf("/watches/%s/runs/%s/pages/%d/", watch, r.ID, i)
		if p.Screenshot() != nil {
			reports[i].Screenshot = path + "screenshot"
		}
		if p.Archive != nil && !p.Wreck {
			reports[i].Archive, reports[i].Type = path+"archive", p.Archive.Type
		}
		if p.Diff != nil {
			reports[i].Diff = path + "diff"
		}
		if p.Earlier != nil {
			reports[i].Earlier = path + "earlier"
		}
	}
	return reports
}

// A notice is all that may be said of a run.
type notice struct {
	*record
	run         Run
	differences map[int]difference
	newFailure  bool
}

type event struct {
	Watch struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"watch"`
	Run   RunSummary `json:"run"`
	Pages []Report   `json:"pages"`
	Link  string     `json:"link,omitempty"`
}

func (n notice) post(tx *store.Tx, site *url.URL) error {
	if n.Notify == notifyNever || n.Notify != notifyAlways && n.run.Changed == 0 && !n.newFailure {
		return nil
	}
	e := event{Run: n.run.RunSummary, Pages: n.run.Reports(n.ID)}
	e.Watch.ID, e.Watch.Name = n.ID, n.title()
	for i, d := range n.differences {
		e.Pages[i].Excerpt, e.Pages[i].ExcerptCut = d.excerpt.Text, d.excerpt.Cut
	}
	if site != nil {
		link := site.JoinPath("dashboard")
		link.Scheme, link.Fragment = strings.Replace(link.Scheme, "ws", "http", 1), "/watches/"+n.ID+"/"+n.run.ID
		e.Link = link.String()
	}
	if n.Webhook != "" {
		hook := notify.Webhook{URL: n.Webhook, Secret: n.WebhookSecret, Tenant: n.Tenant, Egress: n.Egress}
		if err := hook.Post(tx, n.run.ID, "watch."+n.run.Outcome, e); err != nil {
			return err
		}
	}
	if len(n.Email) == 0 {
		return nil
	}
	mail, err := e.mail()
	for _, mail.To = range n.Email {
		mail.Post(tx, n.run.ID)
	}
	return err
}

var headlines = map[string]string{
	outcomeChanged: "Changed", outcomeFailed: "Failed to load", outcomeBaseline: "First look", outcomeUnchanged: "No change",
}

// letter is what the two templates are given.
type letter struct {
	Subject, Link, When string
	Sections            []section
	Others              int // pages with nothing to report
}

type section struct {
	Report
	Lines []diffLine
}

// diffLine has the sign +, - or a space, or else stands for lines that are left out.
type diffLine struct{ Sign, Text string }

// subject tells of failed pages unless its headline is true of every page. It cuts the name, so that they stay in sight.
func (e event) subject() string {
	headline, name := headlines[e.Run.Outcome], oneLine(e.Watch.Name)
	if e.Run.Failed == 0 || e.Run.Failed == len(e.Pages) {
		return headline + ": " + name
	}
	return fmt.Sprintf("%s: %.100s (%d of %d pages failed)", headline, name, e.Run.Failed, len(e.Pages))
}

func (e event) mail() (notify.Mail, error) {
	l := letter{Subject: e.subject(), Link: e.Link, When: e.Run.EndedAt.Format("2 January 2006 at 15:04 MST")}
	for _, page := range e.Pages {
		if page.Outcome != outcomeChanged && page.Outcome != outcomeFailed && !page.any() {
			l.Others++
			continue
		}
		s := section{Report: page}
		for line := range strings.Lines(page.Excerpt) {
			switch {
			case line[0] != '@':
				s.Lines = append(s.Lines, diffLine{line[:1], strings.TrimSuffix(line[1:], "\n")})
			case len(s.Lines) > 0:
				s.Lines = append(s.Lines, diffLine{" ", "…"})
			}
		}
		l.Sections = append(l.Sections, s)
	}
	var text, html strings.Builder
	err := textMail.Execute(&text, l)
	if err == nil {
		err = htmlMail.Execute(&html, l)
	}
	return notify.Mail{Subject: l.Subject, Text: text.String(), HTML: html.String()}, err
}
