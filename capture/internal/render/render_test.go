package render

import (
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
)

func TestBadRequestIsRefusedByTheFieldsName(t *testing.T) {
	for _, test := range []struct{ kind, body, want string }{
		{"content", ``, "empty"},
		{"content", `null`, "the body"},
		{"content", `[]`, "expected object"},
		{"content", `{"url":"http://a.test",}`, "at byte 22"},
		{"content", `{"url":"http://a.test","url":"http://b.test"}`, "duplicate"},
		{"content", `{}`, `"url" and "html"`},
		{"content", `{"url":"a.test","html":"x"}`, "not a web address"},
		{"content", `{"html":"x","failedResources":"ignore"}`, "failedResources"},
		{"content", `{"html":"x","requestInterceptors":[{"pattern":"a","response":{"body":"hunter2!","bodyEncoding":"base64"}}]}`, "requestInterceptors[0].response.body"},
		{"content", `{"url":"example.com"}`, "https://example.com/"},
		{"content", `{"url":"http://a.test:99999/"}`, "not a web address"},
		{"content", `{"url":"file:///etc/hosts"}`, "not a web address"},
		{"content", `{"url":"javascript:1//http://a.test"}`, "not a web address"},
		{"content", `{"url":"http://a.test/\nx"}`, "control character"},
		{"content", `{"URL":"http://a.test"}`, `"URL" is not supported`},
		{"content", `{"html":"x","stealth":true}`, `"stealth" is not supported`},
		{"content", `{"html":"x","options":{}}`, `"options" is not supported`},
		{"content", `{"html":"x","addScriptTag":[{"path":"a.js"}]}`, `"addScriptTag[0].path" is not supported`},
		{"content", `{"html":"x","addStyleTag":[{}]}`, "addStyleTag[0]"},
		{"content", `{"html":"x","gotoOptions":{"waitUntil":"idle"}}`, `"gotoOptions.waitUntil": expected one of ["quiet" "load"`},
		{"content", `{"html":"x","gotoOptions":{"waitUntil":[null]}}`, `gotoOptions.waitUntil`},
		{"content", `{"html":"x","gotoOptions":{"timeout":-1}}`, "gotoOptions.timeout"},
		{"content", `{"html":"x","userAgent":{"agent":"a"}}`, `"userAgent": expected a string or an object`},
		{"content", `{"html":"x","viewport":{"width":100}}`, "height"},
		{"content", `{"html":"x","viewport":{"width":"wide","height":1}}`, "viewport.width"},
		{"content", `{"html":"x","device":"toaster"}`, "toaster"},
		{"content", `{"html":"x","timezone":"Mars/Olympus"}`, "Mars/Olympus"},
		{"content", `{"html":"x","proxy":"ftp://me:hunter2@a.test:1"}`, `"proxy"`},
		{"content", `{"html":"x","setExtraHTTPHeaders":{"A":"hunter2\r\nB: 2"}}`, "setExtraHTTPHeaders"},
		{"content", `{"html":"x","cookies":[{"name":"a","value":"hunter2"}]}`, "cookies[0]"},
		{"content", `{"html":"x","rejectRequestPattern":["(?!a)"]}`, "rejectRequestPattern[0]"},
		{"content", `{"html":"x","rejectResourceTypes":["websocket"]}`, "rejectResourceTypes[0]"},
		{"content", `{"html":"x","waitForSelector":{"selector":"p","visible":true,"hidden":true}}`, "waitForSelector"},
		{"screenshot", `{"html":"x","options":{"quality":50}}`, "options.quality"},
		{"screenshot", `{"html":"x","options":{"fromSurface":false}}`, "options.fromSurface"},
		{"screenshot", `{"html":"x","options":{"fullPage":true,"clip":{"x":0,"y":0,"width":1,"height":1}}}`, "options.clip"},
		{"pdf", `{"html":"x","options":{"format":"B9"}}`, "options.format"},
		{"pdf", `{"html":"x","options":{"width":"3 furlongs"}}`, `"options.width": expected a number of pixels`},
		{"pdf", `{"html":"x","options":{"margin":{"top":"12in"}}}`, "options.margin"},
		{"pdf", `{"html":"x","options":{"width":1e-7}}`, "options.width"},
		{"pdf", `{"html":"x","options":{"height":"0.001mm","landscape":true}}`, "options.height"},
		{"pdf", `{"html":"x","options":{"width":100,"margin":{"left":99.999}}}`, "options.margin"},
		{"pdf", `{"html":"x","viewport":{"width":9,"height":9,"deviceScaleFactor":1e-9}}`, "viewport.deviceScaleFactor"},
		{"screenshot", `{"html":"x","selector":"p","viewport":{"width":9,"height":9,"deviceScaleFactor":1e-9}}`, "viewport.deviceScaleFactor"},
		{"screenshot", `{"html":"x","options":{"clip":{"x":1e300,"y":0,"width":1,"height":1}}}`, "options.clip"},
		{"scrape", `{"html":"x"}`, "elements"},
		{"scrape", `{"html":"x","elements":null}`, "elements"},
		{"scrape", `{"html":"x","elements":[null]}`, "elements[0]"},
	} {
		_, err := Parse(test.kind, []byte(test.body))
		if !fault.BadRequest.Is(err) || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s %s: got %v, want a refusal with %s and no secret", test.kind, test.body, err, test.want)
		}
	}
}

func TestRequestIsTakenAsPeopleWriteIt(t *testing.T) {
	for _, body := range []string{
		`{"url":"HTTPS://Example.com/100%/a b?q=%zz#x"}`,
		`{"url":"http://me:secret@[::1]:8080"}`,
		`{"html":"x","viewport":{"width":800.0,"height":6e2}}`,
		`{"url":"https://bücher.example"}`,
		`{"url":"http://a.test","html":null,"viewport":null,"userAgent":null,"cookies":null,"gotoOptions":{"waitUntil":null},"options":{"width":null}}`,
		`{"html":"x","options":{"format":"a4","margin":{"top":"1 CM","left":"10"}}}`,
		`{"html":"x","cookies":[{"name":"a","value":"","domain":"a.test","sameParty":false,"partitionKey":{"topLevelSite":"https://b.test"}}]}`,
	} {
		if _, err := Parse("pdf", []byte(body)); err != nil {
			t.Errorf("%s: %v", body, err)
		}
	}
}
