package main

import (
	"bytes"
	"fmt"
	"html"
	"maps"
	"slices"
)

// charted are the rows that get a panel, two panels abreast.
var charted = []string{
	"rate/swagger/slow", "load/swagger/slow", "rate/swagger/fast", "load/swagger/fast",
	"ready/puppeteer", "half-load-ready-p99", "rate/puppeteer", "memory",
}

// chart draws bars from zero, as SVG. It has its own background, to be legible on a dark page.
func (r *report) chart() []byte {
	const margin, panelWidth, labelWidth, longestBar, line = 16, 460, 96, 270, 22
	panelHeight := line*(len(r.Endpoints)+1) + margin
	var body bytes.Buffer
	panels := 0
	for _, name := range charted {
		i := slices.IndexFunc(r.Rows, func(row row) bool { return row.Name == name })
		if i < 0 {
			continue
		}
		row, better := r.Rows[i], "lower"
		if row.HigherIsBetter {
			better = "higher"
		}
		x, y := margin+panels%2*panelWidth, margin+panels/2*panelHeight+line/2
		panels++
		fmt.Fprintf(&body, `<text x="%d" y="%d"><tspan font-weight="bold">%s</tspan><tspan dx="6" fill="#59636e">%s is better</tspan></text>`+"\n",
			x, y, html.EscapeString(row.Title), better)
		largest := slices.Max(slices.Collect(maps.Values(row.Values)))
		for _, side := range r.Endpoints {
			value, ok := row.Values[side]
			if !ok {
				continue
			}
			y += line
			length, colour := 1, "#afb8c1"
			if value > 0 {
				length = max(1, int(longestBar*value/largest))
			}
			if side == poolSide || side == cachedSide {
				colour = "#0969da"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="16" fill="%s"/><text x="%d" y="%[2]d">%[9]s %s</text>`+"\n",
				x, y, html.EscapeString(side), x+labelWidth, y-12, length, colour, x+labelWidth+length+6, short(value), row.Unit)
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>browserpool beside other CDP servers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, 2*panelWidth+2*margin, (panels+1)/2*panelHeight+margin, body.Bytes())
}
