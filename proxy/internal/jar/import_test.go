package jar

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/browserpool/browserpool/cdp"
)

const year2100 = 4102444800

func TestEachCookieLeftOutOrChangedIsNamedWithItsReason(t *testing.T) {
	var file []string
	for _, members := range []string{
		`"name": "__Http-a", "secure": true`,
		`"name": "b", "secure": true, "partitionKey": "top.example"`,
		`"name": "c", "domain": ".co.uk"`,
		`"name": "d=s3cret"`,
		`"name": "e"`,
		`"name": "e", "value": "last", "sameSite": "None"`,
		`"name": "f", "domain": ".github.io"`,
	} {
		file = append(file, `{"value": "s3cret", "domain": "a.example", `+members+`}`)
	}
	got, err := Import([]byte("["+strings.Join(file, ",")+"]"), nil)
	want := Imported{Cookies: []cdp.Cookie{{Name: "e", Value: "last", Domain: "a.example", Path: "/"}}, LeftOut: 6, Warnings: []string{
		`left out, since a cookie with the prefix __Http- or __Host-Http- must be httpOnly: cookie 1 ("__Http-a" for a.example)`,
		`left out, since its partitionKey is not a site such as https://example.com: cookie 2 ("b" for a.example)`,
		`left out, since its domain is a public suffix, whose sites may not share a cookie: cookie 3 ("c" for .co.uk), cookie 7 ("f" for .github.io)`,
		`left out, since it has a semicolon, an equals sign or a control character in its name: cookie 4 (for a.example)`,
		`left out, since a later one has the same name, domain and path: cookie 5 ("e" for a.example)`,
		`imported without sameSite None, which Chrome allows only with secure: cookie 6 ("e" for a.example)`,
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAWarningNamesOnlySoMany(t *testing.T) {
	got, err := Import([]byte(strings.Repeat("a.example\tFALSE\t/\tFALSE\t1\told\t1\n", 1000)), nil)
	if err != nil || got.LeftOut != 1000 || len(got.Warnings) != 1 || !strings.HasSuffix(got.Warnings[0], `line 20 ("old" for a.example), and 980 more`) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAnExpiryIsReadHoweverItIsWritten(t *testing.T) {
	for _, c := range []struct {
		want    float64
		warning string
		texts   []string
	}{
		{year2100, "", []string{
			"4102444800", " 4102444800.0 ", "4.1024448E+09", "2100-01-01T00:00:00Z", "2100-01-01t00:00:00.000z", "2100-01-01T01:00:00+01:00",
			"2099-12-31 19:00:00-0500", "2100-01-01 00:00:00 UTC", "Fri, 01 Jan 2100 00:00:00 GMT", "Fri, 01-Jan-2100 00:00:00 GMT",
			"Friday, 1 Jan 2100 02:00:00 +0200", "Fri Jan 01 2100 01:00:00 GMT+0100 (Central European Standard Time)",
		}},
		{2840140800, "", []string{"Thursday, 01-Jan-60 00:00:00 GMT"}},
		{year2100 + .5, "", []string{"4102444800.5", "2100-01-01T00:00:00.5Z"}},
		{year2100, "UTC", []string{"2100-01-01", "2100-01-01T00:00:00", "Fri Jan  1 00:00:00 2100"}},
		{year2100, "milliseconds", []string{"4102444800000"}},
		{year2100, "microseconds", []string{"4102444800000000", "15746918400000000"}},
		{lastExpiry, "", []string{"9223372036854775807", "999999999999", "1e999", "9999-12-31T23:59:59.999Z"}},
		{0, "", []string{"", "0", "-1", "Session", "session", "0001-01-01T00:00:00Z", "1969-12-31T23:59:59.000Z"}},
		{-1, "expired", []string{"1", "Thu, 01 Jan 1970 00:00:00 GMT", "2001-01-01T00:00:00Z", "1600000000000", "13200000000000000"}},
	} {
		for _, text := range c.texts {
			files := []string{"a.example\tFALSE\t/\tFALSE\t" + text + "\ta\tb"}
			for _, field := range []string{"expires", "expiry", "expirationDate"} {
				files = append(files, fmt.Sprintf(`[{"name": "a", "value": "b", "domain": "a.example", %q: %q}]`, field, text))
			}
			var want []cdp.Cookie
			if c.want >= 0 {
				want = []cdp.Cookie{{Name: "a", Value: "b", Domain: "a.example", Path: "/", Expires: c.want}}
			}
			for _, file := range files {
				got, err := Import([]byte(file), nil)
				if warned := strings.Join(got.Warnings, ""); err != nil || !slices.Equal(got.Cookies, want) || !strings.Contains(warned, c.warning) || c.warning == "" && warned != "" {
					t.Errorf("%s: %+v, %v", file, got, err)
				}
			}
		}
	}
}

func TestACookiesTxtIsReadHoweverItWasSaved(t *testing.T) {
	const (
		header = "# Netscape HTTP Cookie File\n# This is a generated file!  Do not edit.\n\n"
		lines  = "[::1]\tFALSE\t/\tFALSE\t0\tempty\t\n" +
			"#HttpOnly_.example.com\tTRUE\t/\tTRUE\t4102444800\tid\té #1\n" +
			"example.com\tFALSE\t/a\tFALSE\t\t1P_session\t\"a=b c\"\n"
	)
	want := Imported{Cookies: []cdp.Cookie{
		{Name: "empty", Domain: "[::1]", Path: "/"},
		{Name: "id", Value: "é #1", Domain: ".example.com", Path: "/", Expires: year2100, HTTPOnly: true, Secure: true},
		{Name: "1P_session", Value: `"a=b c"`, Domain: "example.com", Path: "/a"},
	}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(header + lines)
	for how, file := range map[string]string{
		"as written":       header + lines,
		"with no header":   strings.TrimSpace(lines),
		"by Notepad":       "\ufeff" + strings.ReplaceAll(header+lines, "\n", "\r\n"),
		"by PowerShell":    utf16,
		"with bare CRs":    strings.ReplaceAll(header+lines, "\n", "\r"),
		"trimmed":          strings.ReplaceAll(lines, "\t\n", "\n"),
		"with one space":   strings.ReplaceAll(lines, "\t", " "),
		"with four spaces": strings.ReplaceAll(lines, "\t", "    "),
		"indented":         strings.ReplaceAll(header+lines, "\n", "\n  "),
		"in lower case":    strings.NewReplacer("TRUE", "true", "FALSE", "False").Replace(lines),
		"with no dot":      strings.Replace(lines, "_.example", "_example", 1),
	} {
		got, err := Import([]byte(file), nil)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(how, err, diff)
		}
	}
}

func TestTheHostsThatOtherToolsWriteAreRepairedAndSaid(t *testing.T) {
	for fields, want := range map[string]string{
		"127.0.0.1:8080\tFALSE":   "127.0.0.1",
		".example.com:8443\tTRUE": ".example.com",
		"localhost.local\tFALSE":  "localhost",
		".localhost\tTRUE":        "localhost",
		".example.com\tFALSE":     "example.com",
	} {
		got, err := Import([]byte(fields+"\t/\tFALSE\t0\ta\tb\n"), nil)
		if err != nil || len(got.Cookies) != 1 || got.Cookies[0].Domain != want || len(got.Warnings) != 1 {
			t.Errorf("%s: %+v, %v", fields, got, err)
		}
	}
}
