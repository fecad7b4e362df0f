package main

import "math"

// rivalSide is the further endpoint that some targets are set against.
const rivalSide = "browserless"

// A figure names one value in a report.
type figure struct{ row, side string }

// A target bounds one figure, or its ratio to another.
type target struct {
	title    string
	of, over figure
	atLeast  bool
	bound    float64
}

func sooner(title, row string, times float64) target {
	return target{title, figure{row, rivalSide}, figure{row, poolSide}, true, times}
}

func against(title, row, side string, atLeast bool, bound float64) target {
	return target{title, figure{row, poolSide}, figure{row, side}, atLeast, bound}
}

// withCache bounds the ratio of the side with the shared cache to the bare Chrome.
func withCache(title, row string, atLeast bool, bound float64) target {
	return target{title, figure{row, cachedSide}, figure{row, bareSide}, atLeast, bound}
}

var targets = []target{
	withCache("Swagger UI with the cache, 10 Mbit/s: times the bare Chrome's rate", "rate/swagger/slow", true, 1.8),
	withCache("Swagger UI with the cache, 10 Mbit/s: times the bare Chrome's bytes", "bytes/swagger/slow", false, 0.05),
	withCache("Swagger UI with the cache, 50 Mbit/s: times the bare Chrome's time to load", "load/swagger/fast", false, 0.85),
	withCache("Swagger UI with the cache, 50 Mbit/s: times the bare Chrome's rate", "rate/swagger/fast", true, 1),
	against("/content of Swagger UI: times the bare Chrome's time to load", "content/swagger/fast", bareSide, false, 1.25),
	sooner("Ready, raw CDP: times sooner than browserless", "ready/raw", 30),
	sooner("Ready, chromedp: times sooner than browserless", "ready/chromedp", 25),
	sooner("Ready, Puppeteer: times sooner than browserless", "ready/puppeteer", 15),
	sooner("Ready under half load, p99: times sooner than browserless", "half-load-ready-p99", 20),
	against("Rate, raw CDP: times browserless's", "rate/raw", rivalSide, true, 4),
	against("Rate, raw CDP: times the bare Chrome's", "rate/raw", bareSide, true, 1),
	against("Rate, chromedp: times the bare Chrome's", "rate/chromedp", bareSide, true, 1),
	against("Rate, Puppeteer: times browserless's", "rate/puppeteer", rivalSide, true, 3),
	against("Memory for each session: times browserless's", "memory", rivalSide, false, 0.2),
	against("Round trip: times the bare Chrome's", "round-trip", bareSide, false, 1.15),
	against("A 10 MB reply: times the bare Chrome's", "large", bareSide, false, 1.15),
	{title: "The proxy's share of CPU, %", of: figure{"cpu", poolSide}, bound: 5},
	{title: "The proxy's memory idle, MB", of: figure{"own-memory", poolSide}, bound: 40},
	{title: "The proxy's memory for each idle session, KB", of: figure{"own-memory-session", poolSide}, bound: 200},
	{title: "CPU for a page: many sessions over few", of: figure{"page-many", poolSide}, over: figure{"page-few", poolSide}, bound: 1},
	{title: "CPU for a command: many sessions over few", of: figure{"message-many", poolSide}, over: figure{"message-few", poolSide}, bound: 1},
	against("/content: times browserless's rate", "content", rivalSide, true, 3),
	against("/content, waiting for quiet: times browserless's rate", "content-default", rivalSide, true, 3),
	against("/screenshot: times browserless's rate", "screenshot", rivalSide, true, 3.5),
	sooner("One /pdf of an invoice: times sooner than browserless", "invoice", 6),
	{"/content: times a chromedp program's rate", figure{"content", poolSide}, figure{"content/chromedp", poolSide}, true, 0.9},
	{"/screenshot: times a chromedp program's rate", figure{"screenshot", poolSide}, figure{"screenshot/chromedp", poolSide}, true, 0.9},
	{"Ready, WebDriver: times sooner than chromedriver", figure{"ready/webdriver", freshSide}, figure{"ready/webdriver", poolSide}, true, 4},
	against("Rate, WebDriver: times chromedriver's", "rate/webdriver", freshSide, true, 2.5),
	{title: "The default record: % of the rate with none", of: figure{"records-rate/raw/default", poolSide}, atLeast: true, bound: 98},
	{title: "Logs, raw CDP: % of the rate with no record", of: figure{"records-rate/raw/logs", poolSide}, atLeast: true, bound: 90},
	{title: "Logs, chromedp: % of the rate with no record", of: figure{"records-rate/chromedp/logs", poolSide}, atLeast: true, bound: 90},
	{title: "Logs, Puppeteer: % of the rate with no record", of: figure{"records-rate/puppeteer/logs", poolSide}, atLeast: true, bound: 90},
}

// A verdict is a target's outcome.
type verdict struct {
	Title   string   `json:"title"`
	AtLeast bool     `json:"atLeast"` // or else at most
	Bound   float64  `json:"bound"`
	Value   *float64 `json:"value"`
	Outcome string   `json:"outcome"` // "met", "missed", "within the noise" or "not measured"
}

func (r *report) judge() {
	values := map[figure]float64{{}: 1} // A target with no second figure divides by one.
	spreads := map[string]float64{}
	for _, row := range r.Rows {
		spreads[row.Name] = row.Spread
		for side, value := range row.Values {
			values[figure{row.Name, side}] = value
		}
	}
	for _, t := range targets {
		v := verdict{Title: t.title, AtLeast: t.atLeast, Bound: t.bound, Outcome: "not measured"}
		// A cost that is not above zero is noise, and proves nothing.
		if values[t.of] > 0 && values[t.over] > 0 {
			value := values[t.of] / values[t.over]
			v.Value, v.Outcome = &value, "missed"
			if math.Abs(value-t.bound) < spreads[t.of.row] {
				v.Outcome = "within the noise"
			} else if t.atLeast && value >= t.bound || !t.atLeast && value <= t.bound {
				v.Outcome = "met"
			}
		}
		r.Targets = append(r.Targets, v)
	}
}
