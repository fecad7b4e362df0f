package cdp

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
)

// boundedDomains are those whose numbers the browser process or its helpers compute with.
// The rest go to the renderer, where a bad one costs only the page.
var boundedDomains = []string{"Browser", "DeviceOrientation", "Emulation", "Fetch", "IO", "Input", "Network", "Page", "Storage", "Target", "WebAuthn"}

// bounds are the values that a number may have.
type bounds struct {
	min, max float64
	least    float64 // the smallest above zero: a tinier one is rounded to zero after Chrome has checked that it isn't
}

// quantities gives the bounds of a number by its name, which is all that the protocol says of
// what it measures. The first that matches holds, so a new command's numbers are covered too.
var quantities = []struct {
	names  *regexp.Regexp
	bounds *bounds
}{
	{regexp.MustCompile(`^(id|expires|signCount)$|Id$`), nil},
	{regexp.MustCompile(`^paper`), &bounds{0, 1e5, 0.01}}, // inches
	{regexp.MustCompile(`^margin`), &bounds{0, 1e5, 0}},
	{regexp.MustCompile(`(?i)scale(Factor)?$`), &bounds{0, 1000, 0.001}},
	{regexp.MustCompile(`(?i)(width|height)$`), &bounds{0, 1e7, 0.001}},
	{regexp.MustCompile(`^(x|y|left|top)$`), &bounds{-1e8, 1e8, 0}},
	{regexp.MustCompile(`Throughput$`), &bounds{-1e16, 1e16, 0.001}}, // a negative one means no limit
	{regexp.MustCompile(`^(timestamp|initialVirtualTime|budget|delta[XY]|latency)$`), &bounds{-1e16, 1e16, 0}},
	{regexp.MustCompile(`^max.*Size$`), ordinary}, // -1 means no limit
	{regexp.MustCompile(`^quotaSize$`), &bounds{0, 1e16, 0}},
	{regexp.MustCompile(`(?i)(size|count|length|offset|duration|delayMs|frameRate|frequency)$`), &bounds{0, math.MaxInt32, 0}},
}

var ordinary = &bounds{math.MinInt32, math.MaxInt32, 0}

// boundsOf returns nil for a number that may be anything.
func boundsOf(name string) *bounds {
	for _, q := range quantities {
		if q.names.MatchString(name) {
			return q.bounds
		}
	}
	return ordinary
}

func (b *bounds) hold(value float64) bool {
	return b.min <= value && value <= b.max && (value <= 0 || value >= b.least)
}

func (b *bounds) String() string {
	span := func(from, to float64) string {
		return fmt.Sprintf("from %s to %s", strconv.FormatFloat(from, 'f', -1, 64), strconv.FormatFloat(to, 'f', -1, 64))
	}
	switch {
	case b.least == 0:
		return span(b.min, b.max)
	case b.min == 0:
		return "0 or " + span(b.least, b.max)
	}
	return span(b.min, 0) + " or " + span(b.least, b.max)
}
