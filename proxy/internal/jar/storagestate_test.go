package jar

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/browserpool/browserpool/cdp"
)

const playwrightState = `{"cookies": [{"name": "id", "value": "é", "domain": ".example.com", "path": "/", "expires": 4102444800,
	"httpOnly": true, "secure": true, "sameSite": "None", "partitionKey": "https://top.example", "_crHasCrossSiteAncestor": false}], "origins": []}`

func TestEveryToolsFileGivesTheSameCookie(t *testing.T) {
	want := []cdp.Cookie{{
		Name: "id", Value: "é", Domain: ".example.com", Path: "/", Expires: 4102444800, HTTPOnly: true, Secure: true, SameSite: "None",
		Partition: cdp.CookiePartition{TopLevelSite: "https://top.example"},
	}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(playwrightState)
	exported, _ := json.Marshal(Export(want))
	const common = `"name": "id", "value": "é", "httpOnly": true, "secure": true, `
	for tool, file := range map[string]string{
		"Playwright":  playwrightState,
		"Notepad":     "\ufeff" + strings.ReplaceAll(playwrightState, "\n", "\r\n"),
		"PowerShell":  utf16,
		"browserpool": string(exported),
		"Puppeteer": `[{` + common + `"domain": ".example.com", "path": "/", "expires": 4102444800, "size": 4, "session": false, "sameSite": "None",
			"priority": "Medium", "partitionKey": {"sourceOrigin": "https://top.example", "hasCrossSiteAncestor": false}}]`,
		"an extension": ` [{` + common + `"domain": "Example.com", "hostOnly": false, "expirationDate": 4102444800, "sameSite": "no_restriction",
			"storeId": null, "partitionKey": {"topLevelSite": "https://top.example", "hasCrossSiteAncestor": false}}]`,
	} {
		if got, err := Import([]byte(file), nil); err != nil || got.Warnings != nil || !slices.Equal(got.Cookies, want) {
			t.Errorf("%s: %v, %v", tool, got, err)
		}
	}
}

func TestImportFillsInWhatIsLeftOut(t *testing.T) {
	for members, want := range map[string]cdp.Cookie{
		`"url": "https://example.com:8443/a/b"`:                             {Domain: "example.com", Path: "/a/", Secure: true},
		`"domain": "bücher.example", "expires": -1, "partitionKey": null`:   {Domain: "xn--bcher-kva.example", Path: "/"},
		`"domain": ".127.0.0.1", "expiry": 4102444800, "sameSite": null`:    {Domain: "127.0.0.1", Path: "/", Expires: 4102444800},
		`"domain": "localhost", "expires": "4102444800", "sameSite": "lax"`: {Domain: "localhost", Path: "/", Expires: 4102444800, SameSite: "Lax"},
		`"domain": "[::1]", "sameSite": "None"`:                             {Domain: "[::1]", Path: "/"},
	} {
		want.Name, want.Value = "a", "b"
		if got, err := Import([]byte(`[{"name": "a", "value": "b", `+members+`}]`), nil); err != nil || !slices.Equal(got.Cookies, []cdp.Cookie{want}) {
			t.Errorf("%s: %v, %v", members, got, err)
		}
	}
}

func TestImportSaysWhatItLeavesOut(t *testing.T) {
	got, err := Import([]byte(`{"cookies": [{"name": "a", "value": "b", "domain": "a.example", "expires": 1}], "origins": [{"origin": "https://a.example"}]}`), nil)
	if warnings := got.Warnings; err != nil || got.Cookies != nil || len(warnings) != 2 || !strings.Contains(warnings[0], "expired") || !strings.Contains(warnings[1], "localStorage") {
		t.Errorf("%v, %q, %v", got, warnings, err)
	}
}

func TestABadFileIsRefusedWithItsCauseAndNoValue(t *testing.T) {
	one := func(members string) string {
		return `[{"name": "a", "value": "s3cret", "domain": "a.example", ` + members + `}]`
	}
	for file, cause := range map[string]string{
		"":                                       "not valid JSON at line 1",
		"# Netscape HTTP Cookie File\ns3cret":    "line 2 does not belong in a cookies.txt",
		"# a note":                               "only comments",
		"a.example\tFALSE\t/\tFALSE\tid\ts3cret": "the expiry in line 1 is not a time",
		"a.example\tFALSE\t/\tFALSE\ts3cret\tid": "the expiry in line 1 is not a time",
		"a.example FALSE / FALSE id s3cret":      "line 1 does not belong",
		"a.example    FALSE    /    FALSE    0":  "line 1 does not belong",
		"a.example    FALSE    /    FALSE    never    id    s3cret": "line 1 does not belong",
		"{\n\"cookies\": [\n{},\n]}":                                "at line 4",
		`{"a": "s3cret"}`:                                           "no list of cookies",
		`["a=s3cret"]`:                                              "cookie 1 is malformed",
		`[{"name": "a"}]`:                                           "lacks its name or its value",
		one(`"name": "a=s3cret"`):                                   "in its name",
		one(`"value": "s3cret; b=c"`):                               `in its value: cookie 1 ("a" for a.example)`,
		one(`"value": 5`):                                           "for value; make it a string",
		one(`"expires": "01/02/2030"`):                              `cookie 1 ("a") expires at "01/02/2030", which is ambiguous`,
		one(`"expires": "Tue, 01 Jan 2030 00:00:00 CST"`):           "give a number of seconds",
		one(`"expires": "2030-02-30"`):                              "give a number of seconds",
		one(`"expires": "NaN"`):                                     "give a number of seconds",
		one(`"expires": true`):                                      "give a number of seconds",
		one("\"value\": \"s3cret\xe9\""):                            "not in UTF-8",
		one(`"domain": "https://a.example"`):                        "no scheme or port",
		one(`"domain": ""`):                                         "give a host name",
		one(`"path": "a"`):                                          "begins with /",
		one(`"sameSite": "sometimes"`):                              "Strict, Lax or None",
		one(`"name": "__Secure-a"`):                                 "must be secure",
		one(`"partitionKey": 5`):                                    "partitionKey",
		one(`"path": "/a", "name": "__Host-a", "secure": true`):     "the path /",
		one(`"value": "` + strings.Repeat("s3cret", 700) + `"`):     "4096 bytes",
	} {
		if _, err := Import([]byte(file), nil); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.100s: %v", file, err)
		}
	}
}
