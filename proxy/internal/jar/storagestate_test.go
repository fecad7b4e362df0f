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
		if got, warnings, err := Import([]byte(file)); err != nil || warnings != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %v, %v, %v", tool, got, warnings, err)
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
		if got, _, err := Import([]byte(`[{"name": "a", "value": "b", ` + members + `}]`)); err != nil || len(got) != 1 || got[0] != want {
			t.Errorf("%s: %v, %v", members, got, err)
		}
	}
}

func TestImportSaysWhatItLeavesOut(t *testing.T) {
	got, warnings, err := Import([]byte(`{"cookies": [{"name": "a", "value": "b", "domain": "a.example", "expires": 1}], "origins": [{"origin": "https://a.example"}]}`))
	if err != nil || got != nil || len(warnings) != 2 || !strings.Contains(warnings[0], "expired") || !strings.Contains(warnings[1], "localStorage") {
		t.Errorf("%v, %q, %v", got, warnings, err)
	}
}

func TestABadFileIsRefusedWithItsCauseAndNoValue(t *testing.T) {
	one := func(members string) string {
		return `[{"name": "a", "value": "s3cret", "domain": "a.example", ` + members + `}]`
	}
	for file, cause := range map[string]string{
		"":                                    "not valid JSON at line 1",
		"# Netscape HTTP Cookie File\ns3cret": "not valid JSON at line 1",
		"{\n\"cookies\": [\n{},\n]}":          "at line 4",
		`{"a": "s3cret"}`:                     "no list of cookies",
		`["a=s3cret"]`:                        "cookie 1 is malformed",
		`[{"name": "a"}]`:                     "lacks its name or its value",
		one(`"name": "a=s3cret"`):             "in its name",
		one(`"value": "s3cret; b=c"`):         `cookie 1 ("a") has a semicolon`,
		one(`"value": 5`):                     "for value; make it a string",
		one(`"expires": 1893456000000`):       "not milliseconds",
		one(`"expires": "2030-01-01"`):        "give a number of seconds",
		one(`"domain": "https://a.example"`):  "no scheme or port",
		one(`"domain": ""`):                   "give a host name",
		one(`"path": "a"`):                    "begins with /",
		one(`"sameSite": "sometimes"`):        "Strict, Lax or None",
		one(`"name": "__Secure-a"`):           "must be secure",
		one(`"partitionKey": 5`):              "partitionKey",
		one(`"path": "/a", "name": "__Host-a", "secure": true`): "the path /",
		one(`"value": "` + strings.Repeat("s3cret", 700) + `"`): "4096 bytes",
	} {
		if _, _, err := Import([]byte(file)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.100s: %v", file, err)
		}
	}
}
