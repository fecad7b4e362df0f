package jar

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/browserpool/browserpool/cdp"
)

// maxNamed is how many cookies one warning names. The reasons are a closed set, so that bounds the warnings.
const maxNamed = 20

// Imported is what came of a file.
type Imported struct {
	Cookies  []cdp.Cookie // as Chrome will hold them
	LeftOut  int
	Warnings []string // which were left out or changed, and why
}

// An entry is a cookie of a file. A reader fills in all but its Domain, which comes of host and subdomains.
type entry struct {
	cdp.Cookie
	host       string
	subdomains bool
	place      string // such as "line 3"
	garbled    bool   // it is not UTF-8
	opaque     bool   // it is partitioned under an opaque origin
	changes    []reason
}

// A reason says why cookies were left out, or how they were changed. It holds nothing from the file.
type reason string

const (
	hasExpired reason = "it has expired"
	isRepeated reason = "a later one has the same name, domain and path"
)

// label names the entry with only what cannot be a value: a name that is malformed may have run into its own.
func (e *entry) label() string {
	var known []string
	if e.Name != "" && validName(e.Name) {
		known = append(known, fmt.Sprintf("%.64q", e.Name))
	}
	if e.Domain != "" {
		known = append(known, "for "+e.Domain)
	}
	if known == nil {
		return e.place
	}
	return fmt.Sprintf("%s (%s)", e.place, strings.Join(known, " "))
}

type importer struct {
	now              time.Time
	entries          []entry // that Chrome would take, each by itself
	hasOrigins       bool
	leftOut, changed tally
}

// Import reads a storageState, a JSON list of cookies or a Netscape cookies.txt. It leaves out what Chrome would
// not keep beside the cookies that are staying. Errors and warnings are for the file's owner, and quote no value.
func Import(file []byte, staying []cdp.Cookie) (Imported, error) {
	// Windows PowerShell saves UTF-16, and Notepad may add a byte order mark.
	file, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return Imported{}, fmt.Errorf("the file is not text: %w", err)
	}
	im := importer{now: time.Now()}
	if isJSON(file) {
		err = im.readJSON(file)
	} else {
		err = im.readNetscape(string(file))
	}
	if err != nil {
		return Imported{}, err
	}
	result := Imported{Cookies: im.choose(staying)}
	result.LeftOut, result.Warnings = im.leftOut.total, im.leftOut.sentences("left out, since ")
	// Such a file is more likely wrong than meant to empty a jar.
	if result.Cookies == nil && slices.ContainsFunc(im.leftOut.rows, func(r tallyRow) bool { return r.why != hasExpired }) {
		return Imported{}, fmt.Errorf("none of the file's cookies can be imported. %s", strings.Join(im.leftOut.sentences("Left out, since "), ". "))
	}
	result.Warnings = append(result.Warnings, im.changed.sentences("imported ")...)
	if im.hasOrigins {
		result.Warnings = append(result.Warnings, "the file's localStorage and IndexedDB were left out, since a jar holds only cookies; use a profile for a login that needs them")
	}
	return result, nil
}

// isJSON allows for a cookies.txt that begins with an IPv6 address.
func isJSON(file []byte) bool {
	file = bytes.TrimSpace(file)
	return len(file) == 0 || file[0] == '{' || file[0] == '[' && !bracketedHost.Match(file)
}

func (im *importer) add(e entry) {
	why := e.conform()
	if expired(e.Cookie, im.now) {
		why = hasExpired
	}
	if why != "" {
		im.leftOut.add(why, &e)
	} else {
		im.entries = append(im.entries, e)
	}
}

// choose takes the last of each cookie, for as long as Chrome has room.
func (im *importer) choose(staying []cdp.Cookie) (list []cdp.Cookie) {
	last := map[key]int{}
	for i, e := range im.entries {
		last[keyOf(e.Cookie)] = i
	}
	old, held := index(staying), loads{sites: map[siteKey]siteLoad{}}
	for _, c := range old {
		held.add(c, 1)
	}
	for i, e := range im.entries {
		why := isRepeated
		if k := keyOf(e.Cookie); last[k] == i {
			why = held.replace(old[k], e.Cookie)
		}
		if why != "" {
			im.leftOut.add(why, &e)
			continue
		}
		list = append(list, e.Cookie)
		for _, how := range e.changes {
			im.changed.add(how, &e)
		}
	}
	return list
}

// A tally groups cookies by reason, so that thousands with one do not hide a few with another.
type tally struct {
	rows  []tallyRow
	total int
}

type tallyRow struct {
	why   reason
	named []string
	more  int
}

func (t *tally) add(why reason, e *entry) {
	i := slices.IndexFunc(t.rows, func(r tallyRow) bool { return r.why == why })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, tallyRow{why: why})
	}
	t.total++
	if row := &t.rows[i]; len(row.named) < maxNamed {
		row.named = append(row.named, e.label())
	} else {
		row.more++
	}
}

func (t *tally) sentences(opening string) (all []string) {
	for _, row := range t.rows {
		sentence := fmt.Sprintf("%s%s: %s", opening, row.why, strings.Join(row.named, ", "))
		if row.more > 0 {
			sentence += fmt.Sprintf(", and %d more", row.more)
		}
		all = append(all, sentence)
	}
	return all
}
