package cache

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// fieldsOf reads "Name: value" pairs that are parted by |.
func fieldsOf(text string) (fields []field) {
	for pair := range strings.SplitSeq(text, "|") {
		if name, value, ok := strings.Cut(pair, ": "); ok {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}

func scriptRequest(tenant, path, header string) *request {
	return newRequest(tenant, "", http.MethodGet, "https://site.test"+path, "Script", headerOf(fieldsOf(header)))
}

func scriptEntry(r *request, header string, at time.Time) *entry {
	return newEntry(r, fieldsOf("Content-Type: text/javascript|"+header), at, at)
}

func TestAnAnswerIsFreshForAsLongAsTheStandardSays(t *testing.T) {
	const never = -1
	date := func(from time.Duration) string { return noon.Add(from).Format(http.TimeFormat) }
	for _, c := range []struct {
		request, answer string
		seconds         int
	}{
		{"", "Cache-Control: max-age=60", 60},
		{"", "Cache-Control: MAX-AGE=60, Public", 60},
		{"", `Cache-Control: max-age="60"`, 60},
		{"", "Cache-Control: max-age=60, s-maxage=10", 10},
		{"", "Cache-Control: max-age=60|Age: 50", 10},
		{"", "Cache-Control: max-age=60|Age: 99999999999999999999", never},
		{"", "Cache-Control: max-age=60|Date: " + date(-20*time.Second), 40},
		{"", "Cache-Control: max-age=60|Expires: 0", 60},
		{"", "Cache-Control: max-age=60|Cache-Control: private", never},
		{"", `Cache-Control: max-age=60, private="X-User"`, never},
		{"", "Cache-Control: max-age=60, No-Store", never},
		{"", "Cache-Control: max-age=10|Cache-Control: max-age=60", 10},
		{"", "Cache-Control: s-maxage=10, s-maxage=60", 10},
		{"", "Cache-Control: max-age=60, public;private", never},
		{"", "Cache-Control: public;no-store|Last-Modified: " + date(-1000*time.Second), never},
		{"", "Cache-Control: max-age=soon", never},
		{"", "Cache-Control: max-age=60, no-cache", never},
		{"", `Cache-Control: max-age=60, no-cache|Etag: "a"`, 0},
		{"", "Expires: " + date(time.Hour) + "|Date: " + date(time.Hour-time.Minute), 60},
		{"", "Last-Modified: " + date(-1000*time.Second), 100},
		{"", "Last-Modified: " + date(-1000*time.Second) + "|Expires: 0", 0},
		{"", "Last-Modified: " + date(-1000*time.Second) + "|Pragma: no-cache", 0},
		{"", "", never},
		{"Cookie: a=b", "Cache-Control: s-maxage=60", never},
		{"Authorization: a", "Cache-Control: max-age=60, must-revalidate", never},
		{"Authorization: a", "Cache-Control: max-age=60, public", 60},
		{"Cache-Control: max-age=5", "Cache-Control: max-age=60", 5},
		{"Cache-Control: min-fresh=5", "Cache-Control: max-age=60", 55},
		{"Cache-Control: no-cache", "Cache-Control: max-age=60", 0},
		{"Pragma: no-cache", "Cache-Control: max-age=60", 0},
	} {
		r, seconds := scriptRequest("a", "/", c.request), never
		if e := scriptEntry(r, c.answer, noon); e != nil {
			for seconds = 0; e.freshFor(r, noon.Add(time.Duration(seconds)*time.Second)); {
				seconds++
			}
		}
		if seconds != c.seconds {
			t.Errorf("%q to %q is fresh for %d s, want %d", c.answer, c.request, seconds, c.seconds)
		}
	}
}

func TestARequestForLessThanTheWholeIsLeftAlone(t *testing.T) {
	for _, header := range []string{"Range: bytes=0-1", `If-None-Match: "a"`, "Cache-Control: no-store"} {
		if scriptRequest("a", "/", header) != nil {
			t.Errorf("a request with %s was taken", header)
		}
	}
}

func TestHeadersThatSitesForgetToVaryByAreInTheKey(t *testing.T) {
	for header, same := range map[string]bool{"Host: other.test": false, "Origin: null": false, "X-Api-Key: a": false, "Referer: a": true, "sec-ch-ua: a": true} {
		if (scriptRequest("a", "/", header).key == scriptRequest("a", "/", "").key) != same {
			t.Errorf("with %s, the key should be the same: %t", header, same)
		}
	}
}

func TestTheWireHasTheLastWord(t *testing.T) {
	for _, c := range []struct {
		answer, sent string
		fits         bool
	}{
		{"Cache-Control: max-age=60", "Cookie: late", false},
		{"Cache-Control: max-age=60", "Authorization: late", false},
		{"Cache-Control: max-age=60, public", "Cookie: late", true},
		{"Cache-Control: max-age=60, public|Vary: cookie", "Cookie: late", false},
		{"Cache-Control: max-age=60, public|Set-Cookie: a=b", "", false},
		{"Cache-Control: max-age=60|Vary: Accept-Encoding, Origin|Vary: Accept-Language", "Accept-Encoding: gzip|Accept-Language: en", true},
		{"Cache-Control: max-age=60|Vary: Origin|Vary: *", "", false},
	} {
		r := scriptRequest("a", "/", "")
		if scriptEntry(r, c.answer, noon).fitsWire(r, headerOf(fieldsOf(c.sent)), headerOf(fieldsOf(c.answer))) != c.fits {
			t.Errorf("%q to %q should fit: %t", c.answer, c.sent, c.fits)
		}
	}
}

func TestA304UpdatesAllButWhatDescribesTheBody(t *testing.T) {
	r := scriptRequest("a", "/", "")
	old := scriptEntry(r, `Cache-Control: max-age=1|Etag: "a"|Age: 9|Content-Length: 7|Connection: X-Hop|X-Hop: 1|Date: `+noon.Format(http.TimeFormat), noon)
	later := noon.Add(time.Hour)
	e := newEntry(r, old.updatedBy(fieldsOf("cache-control: max-age=5|Content-Length: 0")), later, later)
	if !e.freshFor(r, later.Add(4*time.Second)) || e.header.Get("Content-Length") != "7" || e.header.Get("Etag") != `"a"` || e.header["X-Hop"] != nil {
		t.Errorf("the entry has become %v", e.fields)
	}
}
