// Package userfile reads the lists and definitions that people write for jobs and watches.
package userfile

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 32 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readUpTo returns up to limit bytes of a file, without any byte order mark. The name - is standard input.
func readUpTo(path string, limit int64) (string, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, textunicode.BOMOverride(transform.Nop)), limit))
	return string(data), err
}

// read returns a file's [Text] with plain line ends, unless it is too large or no text.
func read(path string) (string, error) {
	text, err := readUpTo(path, maxFileBytes+1)
	switch {
	case err != nil:
		return "", err
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("%s is over %d MiB; split it", path, maxFileBytes>>20)
	case strings.ContainsRune(text, 0):
		return "", fmt.Errorf("%s is not text; save it as CSV or plain text, in UTF-8", path)
	}
	return lineEnds.Replace(text), nil
}

var (
	// bareSite is an address without its scheme.
	bareSite = regexp.MustCompile(`^([\pL\pN-]+\.)+\pL{2,}(:\d+)?([/?#].*)?$`)
	// urlHeading is what the column of addresses is called.
	urlHeading = regexp.MustCompile(`(?i)^((page|web|site|top)[ _-]?)?(urls?|uri|links?|address(es)?|pages?|(web)?sites?|domains?)$`)
	bullet     = regexp.MustCompile(`^([-*•]|\d+[.)])\s+`)
	remark     = regexp.MustCompile(`(^|\s)#.*`)
)

func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Address returns text as a web address, with https:// if it has no scheme, and reports whether it is one.
func Address(text string) (string, bool) {
	if text = trim(text); bareSite.MatchString(text) {
		text = "https://" + text
	}
	u, err := url.Parse(strings.ReplaceAll(text, "%", "%25")) // browsers take a bare %
	return text, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !strings.ContainsAny(u.Host, ",;") && utf8.ValidString(text)
}

// A cell is where an address should be.
type cell struct {
	line int
	text string
}

// URLs reads a list: an address on each line, a column of a table, or a JSON array. column, unless
// empty, is the heading of that column. Text above the first address is skipped, and told to note.
func URLs(path, column string, note func(string)) ([]string, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	cells, err := cellsOf(text, column, slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(path))))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var urls []string
	for _, c := range cells {
		switch address, ok := Address(c.text); {
		case address == "":
		case ok:
			urls = append(urls, address)
		case !utf8.ValidString(address) && (len(urls) > 0 || strings.ContainsAny(address, "./")):
			return nil, fmt.Errorf("%s, line %d: the address is not in UTF-8; save the file as UTF-8", path, c.line)
		case len(urls) > 0 || strings.Contains(address, "//"):
			return nil, fmt.Errorf("%s, line %d: %.80q is not a web address; write it like https://example.com/, or put # before it", path, c.line, address)
		case !urlHeading.MatchString(address):
			note(fmt.Sprintf("%s, line %d: skipped %.80q", path, c.line, address))
		}
	}
	if len(urls) == 0 {
		return nil, fmt.Errorf("%s has no web address; put one on each line, or in a column headed url", path)
	}
	return urls, nil
}

func cellsOf(text, column string, isTable bool) ([]cell, error) {
	var array []string
	if json.Unmarshal([]byte(text), &array) == nil {
		text, isTable = strings.Join(array, "\n"), false
	}
	tables := make([]table, 0, 4)
	for _, separator := range "\t;,|" {
		t := readTable(text, separator)
		if cells, err := t.underHeading(column); cells != nil || err != nil {
			return cells, err
		}
		tables = append(tables, t)
	}
	if column != "" {
		return nil, fmt.Errorf("no column is headed %q; check --column", column)
	}
	// With no heading to go by, only a file's name or a tab tells a table from addresses that have commas in them.
	for i, t := range tables {
		if isTable || i == 0 {
			if cells, err := t.byContent(); cells != nil || err != nil {
				return cells, err
			}
		}
	}
	return lines(text)
}

func lines(text string) (cells []cell, err error) {
	for i, line := range strings.Split(text, "\n") {
		line = bullet.ReplaceAllString(trim(remark.ReplaceAllString(line, "")), "")
		line = strings.Trim(strings.TrimRight(line, ",;"), `"<>“”`)
		if _, ok := Address(line); ok && (strings.ContainsFunc(line, unicode.IsSpace) || secondAddress.MatchString(line)) {
			return nil, fmt.Errorf("line %d: %.80q has more than an address; put one on each line with %%20 for a space, or head its column url", i+1, line)
		}
		cells = append(cells, cell{i + 1, line})
	}
	return cells, nil
}

// secondAddress is one that follows another before any query.
var secondAddress = regexp.MustCompile(`^[^?]*[,;]https?://`)

type row struct {
	line   int
	fields []string
}

type table []row

func readTable(text string, separator rune) (t table) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	for {
		fields, err := reader.Read()
		if err != nil { // with these settings, only the end
			return t
		}
		line, _ := reader.FieldPos(0)
		for i := range fields {
			fields[i] = trim(fields[i])
		}
		if first := fields[0]; first != "#" && strings.HasPrefix(first, "#") || strings.Join(fields, "") == "" {
			continue
		}
		t = append(t, row{line, fields})
	}
}

func (r row) addresses() (columns []int) {
	for i, field := range r.fields {
		if _, ok := Address(field); ok {
			columns = append(columns, i)
		}
	}
	return columns
}

func (t table) column(index int) []cell {
	cells := []cell{}
	for _, r := range t {
		if index < len(r.fields) {
			cells = append(cells, cell{r.line, r.fields[index]})
		}
	}
	return cells
}

// underHeading returns nil unless a row of several headings, above the first address, names a column that has some.
func (t table) underHeading(name string) ([]cell, error) {
	for at, r := range t {
		var named []int
		for i, heading := range r.fields {
			if name != "" && !strings.EqualFold(heading, name) || name == "" && (len(r.fields) == 1 || !urlHeading.MatchString(heading)) {
				continue
			}
			if slices.ContainsFunc(t[at+1:].column(i), func(c cell) bool { _, ok := Address(c.text); return ok }) {
				named = append(named, i)
			}
		}
		if exact := slices.IndexFunc(named, func(i int) bool { return strings.EqualFold(r.fields[i], "url") }); exact >= 0 {
			named = named[exact : exact+1]
		}
		switch {
		case strings.Contains(strings.Join(r.fields, ""), "://"):
			return nil, nil
		case len(named) > 1:
			return nil, fmt.Errorf("line %d: both %q and %q may hold the addresses; choose with --column", r.line, r.fields[named[0]], r.fields[named[1]])
		case len(named) == 1:
			return t[at+1:].under(r, named[0])
		}
	}
	return nil, nil
}

// under refuses a row that is wider than its headings, whose address a stray separator may have cut short.
func (t table) under(headings row, index int) ([]cell, error) {
	for _, r := range t {
		if len(r.fields) > len(headings.fields) && strings.Join(r.fields[len(headings.fields):], "") != "" {
			return nil, fmt.Errorf("line %d has more columns than the headings; put quotes round a value that has a separator in it", r.line)
		}
	}
	return slices.DeleteFunc(t.column(index), func(c cell) bool { return c.text == headings.fields[index] }), nil
}

// byContent returns nil unless every row with an address has several fields.
func (t table) byContent() ([]cell, error) {
	var columns []int
	for _, r := range t {
		found := r.addresses()
		if len(found) > 0 && len(r.fields) == 1 {
			return nil, nil
		}
		columns = append(columns, found...)
	}
	slices.Sort(columns)
	switch columns = slices.Compact(columns); len(columns) {
	case 0:
		return nil, nil
	case 1:
		return t.column(columns[0]), nil
	default:
		return nil, errors.New("several columns hold addresses; head the right one url, or name it with --column")
	}
}
