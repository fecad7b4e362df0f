package cdp

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json/jsontext"
)

func TestValuesAreCheckedHoweverTheyAreWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		c := connect(t, m, newTokens(1))
		_, page := c.openPage("http://a.test")
		for _, test := range []struct{ method, params, refusal string }{
			{"Emulation.setDevicePostureOverride", `{"posture":{"type":"folded"}}`, ""},
			{"Emulation.setDevicePostureOverride", `{"posture":{"type":"fold\u0065d","other":"flat"},"type":"flat"}`, ""},
			{"Emulation.setDevicePostureOverride", `{"x":[{"y":[]}],"p\u006fsture":{"type":"flat"}}`, "posture.type must be one of"},
			{"Emulation.setDevicePostureOverride", `{"posture":{"type":""}}`, "posture.type must be one of"},
			{"Emulation.setDevicePostureOverride", `{"posture":{"type":null}}`, ""},
			{"Input.dispatchTouchEvent", `{"touchPoints":[{"x":-1},{"x":1e9}]}`, "touchPoints.x must be from"},
			{"Page.printToPDF", `{"paperHeight":0.0099}`, "paperHeight must be 0 or from 0.01"},
			{"Page.printToPDF", `{"paperHeight":1E-2,"marginTop":-0}`, ""},
			{"Network.setCookie", `{"expires":1e19,"sourcePort":-1}`, ""},
			{"IO.read", `{"size":-1}`, "size must be from 0"},
		} {
			c.lastID++
			message := encode(object{"id": c.lastID, "sessionId": page, "method": test.method, "params": "PARAMS"})
			if err := c.conn.Send(t.Context(), jsontext.Value(strings.Replace(string(message), `"PARAMS"`, test.params, 1))); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if got := c.take()[0]; (got.Error != nil) != (test.refusal != "") || !strings.Contains(got.raw, test.refusal) {
				t.Errorf("%s %s gets %s", test.method, test.params, got.raw)
			}
		}
	})
}

func TestAnotherChromesEnumsReplaceTheBuiltInOnes(t *testing.T) {
	for product, want := range map[string]bool{"Chrome/" + builtIn().major + ".0.1.2": false, "HeadlessChrome/99.0.1.2": true} {
		if got := (Version{Product: product}).NeedsDescription(); got != want {
			t.Errorf("%s needs a description: %t", product, got)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		c := connect(t, m, newTokens(1))
		_, page := c.openPage("http://a.test")
		if m.Describe([]byte(`{}`)) == nil {
			t.Error("an empty description was taken")
		}
		err := m.Describe([]byte(`{"domains":[{"domain":"Page","commands":[{"name":"captureSnapshot","parameters":[{"name":"format","enum":["novel"]}]}]}]}`))
		if err != nil {
			t.Fatal(err)
		}
		for format, refused := range map[string]bool{"novel": false, "mhtml": true} {
			if got, _ := c.call(page, "Page.captureSnapshot", object{"format": format}); (got.Error != nil) != refused {
				t.Errorf("%s gets %s", format, got.raw)
			}
		}
	})
}
