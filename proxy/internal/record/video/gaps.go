package video

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/internal/tap"
)

// maxNamed is how many pages a sentence names.
const maxNamed = 10

// A lack is a reason for which a video, or a part of one, is missing.
type lack int

const (
	unsupported lack = iota
	unreadable
	crowded
	dropped
	undrawn
	thinned
	hidden
	crashed
	cutShort
	kindsOfLack
)

var missed = map[tap.Miss]lack{tap.Unsupported: unsupported, tap.Crowded: crowded, tap.Hidden: hidden, tap.Crashed: crashed, tap.NoLastPicture: cutShort}

// In each of these, PAGES stands for the pages that it is about.
var wording = [kindsOfLack]string{
	unsupported: "There is no video of PAGES: this browser lacks Page.startScreencast, or its WebP format.",
	unreadable:  "Pictures of PAGES are missing: this browser did not give them as lossy WebP.",
	crowded:     fmt.Sprintf("There is no video of PAGES: at most %d pages are filmed at once.", tap.MaxFilming),
	dropped:     fmt.Sprintf("There is no video of PAGES: a record keeps the latest %d videos, within %d MiB.", maxVideos, maxBytes>>20),
	undrawn:     "There is no video of PAGES: Chrome drew nothing, as happens with a page that is in the background or ends at once.",
	thinned:     fmt.Sprintf("Older parts of the video of PAGES have fewer pictures, so that the record's videos fit in %d MiB.", maxBytes>>20),
	hidden:      "The video of PAGES stands still while the page is in the background, where Chrome does not draw it.",
	crashed:     "The video of PAGES stands still from just before the page crashed, until it is loaded again.",
	cutShort:    "The video of PAGES may lack its last moments: the page or its browser went, or stopped drawing, before a last picture was taken.",
}

// gaps are the pages that have each lack. The zero value has none.
type gaps [kindsOfLack]struct {
	named []int
	more  int
}

func (g *gaps) add(why lack, page int) {
	if pages := &g[why]; len(pages.named) < maxNamed {
		pages.named = append(pages.named, page)
	} else {
		pages.more++
	}
}

func (g *gaps) sentences() (all []string) {
	for why, pages := range g {
		var names []string
		for _, page := range slices.Sorted(slices.Values(pages.named)) {
			names = append(names, strconv.Itoa(page))
		}
		if pages.more > 0 {
			names = append(names, fmt.Sprintf("%d more", pages.more))
		}
		if last := len(names) - 1; last == 0 {
			all = append(all, strings.Replace(wording[why], "PAGES", "page "+names[0], 1))
		} else if last > 0 {
			all = append(all, strings.Replace(wording[why], "PAGES", "pages "+strings.Join(names[:last], ", ")+" and "+names[last], 1))
		}
	}
	return all
}
