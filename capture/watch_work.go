package capture

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/capture/internal/render"
	"github.com/browserpool/browserpool/capture/internal/watches"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

const (
	formatNone = "none"
	// maxWatchedText bounds the work of a diff.
	maxWatchedText = 8 << 20
)

// archiveRequest returns the format and the fields of what a watch archives. With no archive, they still say how to load the page.
func archiveRequest(d watches.Definition) (string, fields) {
	f := fields(d.Request).with("device", d.Device)
	if d.Format == "screenshot" && f["options"] == nil && f["selector"] == nil {
		f["options"] = json.RawMessage(`{"fullPage":true}`)
	}
	if d.Format == formatNone {
		return "html", f
	}
	return d.Format, f
}

func watchQuery(d watches.Definition) url.Values {
	query := url.Values{"profile": {d.Profile}, "cookies": {d.Cookies}}
	for name, value := range d.Connection {
		query.Set(name, value)
	}
	return query
}

func (j *Jobs) checkWatch(tenant string, egress pool.Egress, d watches.Definition) error {
	if d.Webhook != "" {
		hook := notify.Webhook{URL: d.Webhook, Secret: d.WebhookSecret, Egress: egress}
		if err := hook.Check(j.service.server.EgressOf(tenant)); err != nil {
			return err
		}
	}
	for _, name := range []string{"url", "html", "format"} {
		if d.Request[name] != nil {
			return fault.BadRequest.Errorf(`field "request.%s" is not supported; a watch has its own "urls" and "format"`, name)
		}
	}
	for _, name := range []string{"token", "session", "keepAlive", "localhost"} {
		if _, given := d.Connection[name]; given {
			return fault.BadRequest.Errorf(`field "connection.%s" does not apply to a watch; leave it out`, name)
		}
	}
	format, f := archiveRequest(d)
	if err := checkRenders(format, f, d.URLs); err != nil {
		return err
	}
	options, err := j.options(tenant, watchQuery(d), egress)
	if err != nil {
		return err
	}
	return j.service.server.CheckStored(options)
}

// look takes a page's text and its archive from one load.
func (j *Jobs) look(ctx context.Context, input jobs.Input) (output jobs.Output, err error) {
	var request watches.Request
	if err := json.Unmarshal(input.Request, &request); err != nil {
		return output, err
	}
	d := request.Definition
	options, err := j.options(input.Ref.Tenant, watchQuery(d), request.Egress)
	if err != nil {
		return output, err
	}
	options.Alone = input.Alone
	format, f := archiveRequest(d)
	archive, err := parseRender(format, f, input.URL)
	if err != nil {
		return output, err
	}
	var load render.Load
	if err := json.Unmarshal(f.with("url", input.URL).encode(), &load); err != nil {
		return output, err
	}
	var status int
	err = render.Visit(ctx, j.service.engine, options, &load, func(ctx context.Context, tab *render.Tab) error {
		var text string
		err := tab.Read(ctx, reader.SameSite, func(r *reader.Reader) (err error) {
			text, err = r.FirstWay(ctx, reader.Wish{Include: d.Include, Ignore: d.Ignore})
			return err
		})
		if status = tab.Response().Status; status >= http.StatusBadRequest {
			return fault.ErrorStatus.Errorf("the site answered %d %s", status, http.StatusText(status))
		}
		if err == nil && len(text) > maxWatchedText {
			err = fault.TooLarge.Errorf(`the page has over %d MiB of text; watch a part of it with "include"`, maxWatchedText>>20)
		}
		if err == nil {
			text, err = d.Comparable(text)
		}
		if err == nil && d.Format != formatNone {
			output, err = collect(func(begin func(*render.Result) io.Writer) error { return tab.Capture(ctx, archive, begin) })
		}
		output.Text = &text
		return err
	})
	if err != nil {
		output = jobs.Output{}
	}
	output.Status = status
	return output, err
}
