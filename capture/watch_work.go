package capture

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/capture/internal/render"
	"github.com/browserpool/browserpool/capture/internal/watches"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

const (
	// vacant stands in an empty cell, or a value that moves to the next column would be no change.
	vacant = "–"
	// maxWatchedText bounds the work of a diff.
	maxWatchedText = 8 << 20
)

// archiveRequest returns the format and the fields of what a watch archives. With no archive, they still say how to load the page.
func archiveRequest(d watches.Definition) (string, fields) {
	f := fields(d.Request).with("device", d.Device)
	delete(f, "frames")
	if d.Format == "screenshot" && f["options"] == nil && f["selector"] == nil {
		f["options"] = json.RawMessage(`{"fullPage":true}`)
	}
	if d.Format == watches.FormatNone {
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
			return fault.In("request."+name, fault.BadRequest.Errorf(`field "request.%s" is not supported; a watch has its own "urls" and "format"`, name))
		}
	}
	for _, name := range []string{"token", "session", "keepAlive", "localhost"} {
		if _, given := d.Connection[name]; given {
			return fault.In("connection."+name, fault.BadRequest.Errorf(`field "connection.%s" does not apply to a watch; leave it out`, name))
		}
	}
	if _, err := readingOf(d); err != nil {
		return fault.In("request.frames", err)
	}
	if err := checkWatchedPages(d); err != nil {
		return err
	}
	check := func(query url.Values) error {
		options, err := j.options(tenant, query, egress)
		if err != nil {
			return err
		}
		return j.service.server.CheckStored(options)
	}
	err := check(watchQuery(d))
	if err == nil {
		return nil
	}
	// The field at fault is the first with which the options fail in this way.
	query := url.Values{}
	for _, part := range [][2]string{{"profile", d.Profile}, {"cookies", d.Cookies}} {
		query.Set(part[0], part[1])
		if sofar := check(query); sofar != nil && sofar.Error() == err.Error() {
			return fault.In(part[0], err)
		}
	}
	return fault.In("connection", err)
}

// checkWatchedPages tries one field after another, to name the one at fault.
func checkWatchedPages(d watches.Definition) error {
	if err := checkRenders("html", nil, d.URLs); err != nil {
		return fault.In("urls", err)
	}
	if _, err := parseRender("html", fields{}.with("device", d.Device), d.URLs[0]); err != nil {
		return fault.In("device", err)
	}
	format, f := archiveRequest(d)
	_, err := parseRender(format, f, d.URLs[0])
	return fault.In(strings.TrimSuffix("request."+fault.FieldOf(err), "."), err)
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
	options.Alone, options.Labels = input.Alone, append(options.Labels, watchLabel+input.Ref.Watch)
	var wreck *render.Picture
	status, err := j.visitWatched(ctx, options, d, input.URL,
		func(ctx context.Context, tab *render.Tab, look watches.Look, archive render.Request) (err error) {
			if d.Format != watches.FormatNone {
				output, err = collect(func(begin func(*render.Result) io.Writer) error { return tab.Capture(ctx, archive, begin) })
			} else if look.Doubtful() {
				picture, _ := tab.Picture(ctx, false) // the page has not failed for want of one
				output = outputOf(picture)
			}
			if err != nil {
				return err
			}
			return d.Output(look, &output)
		},
		func(ctx context.Context, tab *render.Tab) { wreck = tab.Wreck(ctx, false) })
	if err != nil {
		output = outputOf(wreck)
	}
	output.Status = status
	return output, err
}

func outputOf(picture *render.Picture) jobs.Output {
	if picture == nil {
		return jobs.Output{}
	}
	return jobs.Output{Type: render.PictureType, Content: picture.Image}
}

// visitWatched loads and reads one of a watch's pages, for a run or a preview, and returns the site's status.
// It passes seen what the page says and what would archive it. failed is as for [render.Visit].
func (j *Jobs) visitWatched(ctx context.Context, options proxy.Options, d watches.Definition, address string,
	seen func(context.Context, *render.Tab, watches.Look, render.Request) error, failed func(context.Context, *render.Tab),
) (status int, err error) {
	format, f := archiveRequest(d)
	archive, err := parseRender(format, f, address)
	if err != nil {
		return 0, err
	}
	reading, err := readingOf(d)
	if err != nil {
		return 0, err
	}
	err = render.Visit(ctx, j.service.engine, options, archive, func(ctx context.Context, tab *render.Tab) error {
		look, err := lookAt(ctx, tab, reading.Frames, reader.Wish{Include: d.Include, Ignore: d.Ignore, Vacant: vacant})
		if status = tab.Response().Status; status >= http.StatusBadRequest {
			return fault.ErrorStatus.Errorf("the site answered %d %s", status, http.StatusText(status))
		}
		if err != nil {
			return err
		}
		if tab.ShowsPDF() {
			archive = new(render.PDF) // which is the PDF itself
		}
		return seen(ctx, tab, look, archive)
	}, failed)
	return status, err
}

func lookAt(ctx context.Context, tab *render.Tab, frames reader.Frames, wish reader.Wish) (look watches.Look, err error) {
	// Half a page is no baseline, whatever bestAttempt says.
	if err := tab.Failure(ctx); err != nil {
		return look, err
	}
	err = tab.Read(ctx, frames, func(r *reader.Reader) (err error) {
		if look.FirstWay, look.Recoded, err = r.FirstWay(ctx, wish); err != nil {
			return err
		}
		look.Text, err = r.Text(ctx, wish)
		look.Missing, look.Incomplete = r.Missing(), tab.Incomplete()
		return err
	})
	if err == nil && len(look.Text.Text) > maxWatchedText {
		err = fault.TooLarge.Errorf(`the page has over %d MiB of text; watch a part of it with "include"`, maxWatchedText>>20)
	}
	return look, err
}

// readingOf returns the fields of a watch's request that are for its text, and not for its archive.
func readingOf(d watches.Definition) (render.Reading, error) {
	reading := render.Reading{Frames: reader.SameSite}
	if frames := d.Request["frames"]; frames != nil {
		err := api.Decode(fields{"frames": frames}.encode(), &reading)
		return reading, err
	}
	return reading, nil
}
