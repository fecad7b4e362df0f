package main

import (
	"bytes"
	"context"
	"fmt"
	"image/color"
	"image/png"
	"io/fs"
	"slices"
	"time"
)

// A trial is one application on one line, with the sides that load it.
type trial struct {
	bench // a copy, with those sides
	app   *application
	site  *site
	usual page
}

// onLines returns a measurement that takes a trial for each application and line. The side with the
// shared cache is a node of its own, so that the cache can do nothing for the other or to it.
func (b *bench) onLines(take func(*trial, context.Context) ([]row, error), lines ...line) func(context.Context, string) error {
	return func(ctx context.Context, _ string) error {
		cached, err := b.startNode(ctx)
		if err != nil {
			return err
		}
		defer cached.stop()
		cached.name, cached.url = cachedSide, cached.url+"?cache=shared"
		if !slices.Contains(b.Endpoints, cachedSide) {
			b.Endpoints = slices.Insert(b.Endpoints, 1, cachedSide)
		}
		for _, app := range b.apps {
			if _, err := fs.Stat(app.files, "."); err != nil {
				return fmt.Errorf("%s is not installed; run deploy/setup.sh bench", app.title)
			}
			for _, l := range lines {
				t := &trial{bench: *b.without(freshSide), app: app, site: l.serve(app)}
				t.servers, t.usual = slices.Insert(t.servers, 1, cached.side), page{t.site.URL, app.started}
				t.roundLength *= 2 // Its sessions take seconds.
				t.samples, t.rounds = b.appSamples, b.appRounds
				rows, err := take(t, ctx)
				t.site.Close()
				if err != nil {
					return fmt.Errorf("%s on the %s line: %w", app.title, l.name, err)
				}
				b.addRows(rows, app.name+"/"+l.name, fmt.Sprintf("%s, %g Mbit/s", app.title, l.megabits))
			}
		}
		return nil
	}
}

// load times one session at a time.
func (t *trial) load(ctx context.Context) ([]row, error) {
	all, err := t.oneAtATime(ctx, t.usual.visit)
	return []row{
		{Name: "load", Title: "Time to load", Unit: "ms", Values: quantiles(all.each(session.work), 0.5)},
		{Name: "connect-and-load", Title: "The same from the connect", Unit: "ms", Values: quantiles(all.each(session.whole), 0.5)},
	}, err
}

// rate also counts the bytes of its sessions. The cache has been filled by then.
func (t *trial) rate(ctx context.Context) ([]row, error) {
	run := visit(t.usual.visit).client
	if err := t.warm(ctx, run); err != nil {
		return nil, err
	}
	crossed, counts := map[string]float64{}, map[string]float64{}
	rates, err := t.rates(ctx, func(ctx context.Context, s side, atOnce int, length time.Duration) ([]session, error) {
		before := t.site.bytes.Load()
		sessions, err := run(ctx, s, atOnce, length)
		crossed[s.name] += float64(t.site.bytes.Load()-before) / kilobyte
		counts[s.name] += float64(len(sessions))
		return sessions, err
	})
	for name, count := range counts {
		crossed[name] /= count
	}
	return []row{
		{Name: "rate", Title: "Sessions a second", Unit: "/s", HigherIsBetter: true, Values: rates},
		{Name: "bytes", Title: "Bytes for each session", Unit: "KB", Values: crossed},
	}, err
}

func (t *trial) memory(ctx context.Context) ([]row, error) { return t.memoryRows(ctx, t.usual) }

// content sets the default wait against the bare Chrome's time to load. Further endpoints are left
// out, since browserless's default is the load event, at which neither application has started.
func (t *trial) content(ctx context.Context) ([]row, error) {
	t.servers = t.servers[:len(t.servers)-len(t.further)]
	render := rendering("/content", fmt.Sprintf(`{"url":%q}`, t.usual.url), func(markup []byte) error {
		if !bytes.Contains(markup, []byte(t.app.text)) {
			return fmt.Errorf("the content lacks %q", t.app.text)
		}
		return nil
	})
	all, err := t.oneAtATime(ctx, render.except(bareSide, t.usual.visit))
	return []row{{Name: "content", Title: "/content by default, or time to load", Unit: "ms", Values: quantiles(all.each(session.work), 0.5)}}, err
}

func (t *trial) screenshot(ctx context.Context) ([]row, error) {
	run := rendering("/screenshot", t.usual.request(), t.app.isPictured).client
	renderers := t.without(bareSide)
	if err := renderers.warm(ctx, run); err != nil {
		return nil, err
	}
	rates, err := renderers.rates(ctx, run)
	return []row{{Name: "screenshot", Title: "/screenshot a second", Unit: "/s", HigherIsBetter: true, Values: rates}}, err
}

func (t *trial) pdf(ctx context.Context) ([]row, error) {
	long := page{t.site.URL + "/?long", t.app.startedLong}
	all, err := t.without(bareSide).oneAtATime(ctx, rendering("/pdf", long.request(), func(pdf []byte) error { return hasSheets(pdf, longParts) }))
	return []row{{Name: "pdf", Title: fmt.Sprintf("A /pdf of %d pages", longParts), Unit: "ms", Values: quantiles(all.each(session.whole), 0.5)}}, err
}

// request is the body of a render that waits for just what a session waits for.
func (p page) request() string {
	return fmt.Sprintf(`{"url":%q%s,"waitForSelector":{"selector":%q}}`, p.url, untilLoad, p.started)
}

func (a *application) isPictured(file []byte) error {
	picture, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		return err
	}
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if color.RGBAModel.Convert(picture.At(x, y)) == a.colour {
				return nil
			}
		}
	}
	return fmt.Errorf("the picture does not show %s", a.title)
}
