package engine

import "math"

// LongestPaper returns the longest side of a sheet that this Chrome prints, in inches.
// Full Chromium 156 fails on one over 65,535 points. The headless shell has no such limit.
func (b *Browser) LongestPaper() float64 {
	if b.minder == nil {
		return math.Inf(1)
	}
	return 910
}
