package capture

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/capture/internal/render"
	"github.com/browserpool/browserpool/capture/internal/script"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

const (
	maxJobURLs = 10_000
	// maxStoredURL keeps lists of jobs small.
	maxStoredURL   = 16 << 10
	maxResultBytes = 256 << 20

	formatScript = "script"

	// These begin the label that each of a job's or a watch's sessions gets.
	jobLabel, watchLabel = "jobId:", "watchId:"
)

// jobFields are those of a job's body that are not its format's own.
type jobFields struct {
	_             struct{} `additionalProperties:"true"`
	Format        string   `json:"format,omitempty" enum:"html,text,markdown,screenshot,pdf,scrape,script" doc:"By default, script if there are steps, yaml or an action, scrape if there are elements, and otherwise html."`
	URL           string   `json:"url,omitempty" doc:"One page."`
	URLs          []string `json:"urls,omitempty" minItems:"1" maxItems:"10000" doc:"Several pages, each with the same request."`
	Attempts      int      `json:"attempts,omitzero" minimum:"1" maximum:"20" doc:"How often a page may be begun, if its browser or node fails. By default, --job-attempts."`
	Webhook       string   `json:"webhook,omitempty" maxLength:"4096" doc:"Where to post the job when it ends."`
	WebhookSecret string   `json:"webhookSecret,omitempty" maxLength:"256" doc:"What that is signed with. By default, one is made."`
}

var jobFieldNames = []string{"format", "url", "urls", "attempts", "webhook", "webhookSecret"}

// fields is a JSON object whose values another package reads.
type fields map[string]json.RawMessage

func (f fields) with(name, value string) fields {
	changed := fields{}
	maps.Copy(changed, f)
	if value != "" {
		changed[name], _ = json.Marshal(value) // a string always encodes
	}
	return changed
}

func (f fields) encode() []byte {
	encoded, _ := json.Marshal(f) // all of it was decoded from JSON
	return encoded
}

// jobRequest is what is stored for each of a job's pages to be done by.
type jobRequest struct {
	Format string      `json:"format"`
	Fields fields      `json:"fields"`
	Query  url.Values  `json:"query,omitempty"`
	Egress pool.Egress `json:"egress"`
	// FailedResources is that field, unless it is to fail. A node that doesn't know it ignores it here, and would refuse it among Fields.
	FailedResources string `json:"failedResources,omitempty"`
	// Labels are kept out of Query for the same reason.
	Labels []string `json:"labels,omitempty"`
}

// parseJob refuses all that the format's own route would refuse before it queued.
func (j *Jobs) parseJob(body []byte, query url.Values, options proxy.Options) (order jobs.Order, err error) {
	var own jobFields
	rest, mine := fields{}, fields{}
	if err := api.Decode(body, &rest); err != nil {
		return order, err
	}
	for _, name := range jobFieldNames {
		if value, given := rest[name]; given && (name != "url" || rest["action"] == nil) {
			mine[name] = value
			delete(rest, name)
		}
	}
	if err := api.Decode(mine.encode(), &own); err != nil {
		return order, err
	}
	request := &jobRequest{Format: cmp.Or(own.Format, rest.impliedFormat()), Fields: rest, Query: maps.Clone(query), Egress: options.Egress, Labels: options.Labels}
	request.Query.Del("label")
	order = jobs.Order{
		Ref: jobs.Ref{Tenant: options.Tenant, ID: store.NewID()}, Format: request.Format, URLs: own.URLs, Request: request, Attempts: own.Attempts,
		Labels: options.Labels,
	}
	if own.URLs == nil {
		order.URLs = []string{own.URL}
	}
	switch {
	case own.URL != "" && own.URLs != nil:
		return order, fault.BadRequest.Errorf(`give one of the fields "url" and "urls"`)
	case len(order.URLs) > 1 && options.Name != "":
		return order, fault.BadOption.Errorf(`a list's pages run in sessions of their own; leave out option "session"`)
	case request.Format == formatScript && (own.URL != "" || own.URLs != nil):
		return order, fault.BadRequest.Errorf(`a script takes no "url" or "urls"; begin it with a step that goes to the page`)
	case request.Format == formatScript:
		var parsed *script.Script
		if parsed, err = script.Parse(rest.encode()); err == nil {
			order.Name, order.Address = parsed.Title()
		}
	default:
		err = checkRenders(request.Format, rest, order.URLs)
		request.fitAnyNode(order.URLs[0] != "")
	}
	if err != nil || own.Webhook == "" {
		return order, err
	}
	order.Webhook = &notify.Webhook{
		URL: strings.TrimSpace(own.Webhook), Secret: cmp.Or(own.WebhookSecret, notify.NewSecret()), Tenant: options.Tenant, Egress: options.Egress,
	}
	return order, order.Webhook.Check(j.service.server.EgressOf(options.Tenant))
}

func (f fields) impliedFormat() string {
	switch {
	case f["steps"] != nil, f["yaml"] != nil, f["action"] != nil:
		return formatScript
	case f["elements"] != nil:
		return "scrape"
	default:
		return "html"
	}
}

// checkRenders reads the request once, and each URL alone. It trims them.
func checkRenders(format string, f fields, urls []string) error {
	for i := range urls {
		urls[i] = strings.TrimSpace(urls[i])
		if len(urls[i]) > maxStoredURL {
			return fault.BadRequest.Errorf(`URL %d of %d is over %d KiB; shorten it, or send a page's markup as "html"`, i+1, len(urls), maxStoredURL>>10)
		}
		if len(urls) == 1 {
			break
		}
		if err := (&render.Load{URL: urls[i]}).Validate(); err != nil {
			return fault.BadRequest.Errorf("URL %d of %d, %.100q: %v", i+1, len(urls), urls[i], err)
		}
	}
	_, err := parseRender(format, f, urls[0])
	return err
}

func parseRender(format string, f fields, address string) (render.Request, error) {
	switch f = f.with("url", address); format {
	case "html", "text", "markdown":
		return render.Parse("content", f.with("format", format).encode())
	default:
		return render.Parse(format, f.encode())
	}
}

// options returns those of a session for work that was accepted earlier.
func (j *Jobs) options(tenant string, query url.Values, accepted pool.Egress) (proxy.Options, error) {
	options, err := proxy.ParseOptions(query)
	options.Tenant, options.Egress = tenant, j.egressNow(tenant, accepted)
	return options, err
}

func (j *Jobs) work(ctx context.Context, input jobs.Input) (output jobs.Output, err error) {
	if input.Ref.Watch != "" {
		return j.look(ctx, input)
	}
	var request jobRequest
	if err := json.Unmarshal(input.Request, &request); err != nil {
		return output, err
	}
	options, err := j.options(input.Ref.Tenant, request.Query, request.Egress)
	if err != nil {
		return output, err
	}
	options.Alone, options.Labels = input.Alone, append(request.Labels, jobLabel+input.Ref.ID)
	if request.Format == formatScript {
		return j.runScript(ctx, options, request.Fields)
	}
	parsed, err := parseRender(request.Format, request.Fields.with("failedResources", request.FailedResources), input.URL)
	if err != nil {
		return output, err
	}
	return collect(func(begin func(*render.Result) io.Writer) error {
		return render.Once(ctx, j.service.engine, options, parsed, begin)
	})
}

// collect returns what a capture writes, unless it fails.
func collect(capture func(begin func(*render.Result) io.Writer) error) (jobs.Output, error) {
	var output jobs.Output
	var content resultBuffer
	err := capture(func(result *render.Result) io.Writer {
		output.Type, output.Status, output.Gaps = result.ContentType, result.Response.Status, gapsOf(result)
		return &content
	})
	if err != nil {
		return jobs.Output{}, err
	}
	output.Content = content.buffer.Bytes()
	return output, nil
}

type resultBuffer struct{ buffer bytes.Buffer }

func (b *resultBuffer) Write(data []byte) (int, error) {
	if b.buffer.Len()+len(data) > maxResultBytes {
		return 0, fault.TooLarge.Errorf("the result is over %d MiB; ask for a part of the page", maxResultBytes>>20)
	}
	return b.buffer.Write(data)
}

// runScript keeps the report of a script that failed too. Such a script is not run again,
// even if it failed because its Chrome died, since its steps may have had effects.
func (j *Jobs) runScript(ctx context.Context, options proxy.Options, document fields) (output jobs.Output, err error) {
	parsed, err := script.Parse(document.encode())
	if err != nil {
		return output, err
	}
	limit := j.service.engine.Timeout
	options.Timeout = min(cmp.Or(options.Timeout, limit), limit)
	report, err := script.Run(ctx, j.service.server, options, parsed, nil)
	if err != nil {
		return output, err
	}
	output.Type = "application/json"
	if output.Content, err = json.Marshal(report); err == nil && !report.Success {
		err = fault.ScriptFailed.Errorf("%.1000s", report.Error)
	}
	return output, err
}
