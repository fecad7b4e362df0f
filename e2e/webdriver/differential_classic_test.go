package webdriver

import (
	"fmt"
	"path"
	"strings"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func (s *scenario) classic() {
	s.see(`200 ["*"]`, s.try("GET /window/handles", ""))
	s.see(`HeadlessChrome`, s.run("return [innerWidth, outerHeight, screen.width, screen.height, navigator.userAgent, navigator.languages]"))
	s.see(`"height":600,"width":900`, s.try("POST /window/rect", `{"x":10,"y":20,"width":900,"height":600}`))
	for _, part := range []func(){
		s.navigation, s.elements, s.frames, s.windows, s.alerts, s.cookies, s.actions, s.scripts,
		s.pictures, s.logs, s.emulation, s.authenticators, s.timeouts,
	} {
		s.must("POST /url", `{"url":%q}`, s.home)
		part()
	}
	s.see(`200 []`, s.try("DELETE /window", ""))
	s.note("404 invalid session id", failureOf(s.try("GET /url", "")))
}

// failureOf leaves out the message, for an error that the node may word itself.
func failureOf(a rawAnswer) string { return fmt.Sprint(a.Status, " ", a.text("error")) }

func (s *scenario) navigation() {
	s.see(`"Scenario"`, s.try("GET /title", ""))
	s.see(`<title>Scenario</title>`, s.try("GET /source", ""))
	s.must("POST "+s.find("#link")+"/click", "{}")
	s.see(`/popup.html"`, s.try("GET /url", ""))
	for _, step := range [][2]string{{"back", "Scenario"}, {"forward", "Popup"}, {"refresh", "Popup"}} {
		s.must("POST /"+step[0], "{}")
		s.see(step[1], s.try("GET /title", ""))
	}
	s.must("POST /url", `{"url":%q}`, s.otherSite)
	s.see(harness.SiteTitle, s.try("GET /title", ""))
	s.see("ERR_NAME_NOT_RESOLVED", s.try("POST /url", `{"url":"http://nowhere.invalid/"}`))
	s.see("invalid argument", s.try("POST /url", `{"url":"no url"}`))
	s.must("POST /url", `{"url":"data:text/html,<title>Data</title>"}`)
	s.see("Data", s.try("GET /title", ""))
	s.note("404 unknown command", failureOf(s.try("GET /nothing", "")))
	s.see("invalid argument", s.try("POST /url", `[`))
}

func (s *scenario) elements() {
	name := s.find("#name")
	s.must("POST "+name+"/clear", "{}")
	s.must("POST "+name+"/value", `{"text":"/Zo\u00eb 日本x\ue003"}`)
	for _, ask := range [][2]string{
		{"property/value", `"/Zoë 日本"`}, {"attribute/value", `"old"`}, {"css/display", "inline-block"}, {"name", "input"}, {"rect", `"width"`},
		{"enabled", "true"}, {"displayed", "true"}, {"computedrole", "textbox"}, {"computedlabel", "Name"}, {"attribute/xml%3Alang", "null"},
	} {
		s.see(ask[1], s.try("GET "+name+"/"+ask[0], ""))
	}
	s.note("true", s.must("GET /element/active", "").text(elementKey) == path.Base(name))
	s.must("POST "+s.find("#box")+"/click", "{}")
	s.see("true", s.try("GET "+s.find("#box")+"/selected", ""))
	for _, by := range [][2]string{{"xpath", "//input"}, {"link text", "Next page"}, {"partial link text", "Next"}, {"tag name", "p"}} {
		s.see(elementKey, s.try("POST /elements", `{"using":%q,"value":%q}`, by[0], by[1]))
	}
	shadow := s.must("GET "+s.find("#host")+"/shadow", "").text("shadow-6066-11e4-a52e-4f735466cecf")
	inner := s.must("POST /shadow/"+shadow+"/element", `{"using":"css selector","value":"b"}`).text(elementKey)
	s.see("In the shadow", s.try("GET /element/"+inner+"/text", ""))

	s.see("no such shadow root", s.try("GET "+s.find("#link")+"/shadow", ""))
	s.see("no such element", s.try("POST /element", `{"using":"css selector","value":"#none"}`))
	s.see("invalid selector", s.try("POST /element", `{"using":"xpath","value":"///"}`))
	s.see("element not interactable", s.try("POST "+s.find("#hidden")+"/click", "{}"))
	s.see("invalid element state", s.try("POST "+s.find("#off")+"/clear", "{}"))
	s.must("POST /refresh", "{}")
	s.see("stale element reference", s.try("GET "+name+"/text", ""))
}

func (s *scenario) frames() {
	for _, site := range []string{s.site, s.otherSite} {
		frame := s.run(fmt.Sprintf("return addFrame(%q)", site))
		s.must("POST /frame", `{"id":%s}`, frame.Value)
		s.must("POST "+s.find("#name")+"/value", `{"text":"frame"}`)
		s.see(site+" frame", s.run("return location.origin + ' ' + document.querySelector('#name').value"))
		s.must("POST /frame/parent", "{}")
		s.see("Scenario", s.run("return document.title"))
	}
	s.see("no such frame", s.try("POST /frame", `{"id":7}`))
}

func (s *scenario) windows() {
	first := s.must("GET /window", "").Value
	visit := func(handle string) {
		s.must("POST /window", `{"handle":%s}`, handle)
		s.see(`"visible"`, s.run("return document.visibilityState"))
		s.see(`200 ["*"]`, s.try("DELETE /window", ""))
		s.see("no such window", s.try("GET /title", ""))
		s.must("POST /window", `{"handle":%s}`, first)
	}
	for _, kind := range []string{"tab", "window"} {
		visit(s.see(kind, s.try("POST /window/new", `{"type":%q}`, kind)).get("handle"))
	}
	s.must("POST "+s.find("#popup")+"/click", "{}")
	both := s.until(`["*","*"]`, func() rawAnswer { return s.try("GET /window/handles", "") })
	s.note("true", both.get("0") == string(first))
	visit(both.get("1"))

	s.see(`"height":600,"width":900,"x":10,"y":20`, s.try("GET /window/rect", ""))
	for _, change := range []string{"maximize", "minimize", "fullscreen"} {
		s.see(`"width"`, s.try("POST /window/"+change, "{}"))
	}
	s.see(`"height":500,"width":700`, s.try("POST /window/rect", `{"x":0,"y":0,"width":700,"height":500}`))
	s.until("[700,", func() rawAnswer { return s.run("return [innerWidth, outerHeight]") })
}

func (s *scenario) alerts() {
	s.see("no such alert", s.try("GET /alert/text", ""))
	ask := func(call string) {
		s.run("setTimeout(() => { window.answer = " + call + "('Well?') })")
		s.until("Well?", func() rawAnswer { return s.try("GET /alert/text", "") })
	}
	ask("prompt")
	s.must("POST /alert/text", `{"text":"typed"}`)
	s.must("POST /alert/accept", "{}")
	s.see(`"typed"`, s.run("return answer"))
	ask("confirm")
	s.must("POST /alert/dismiss", "{}")
	s.see("false", s.run("return answer"))
	ask("alert")
	s.see("unexpected alert open", s.try("GET /title", ""))
}

func (s *scenario) cookies() {
	s.see("200 []", s.try("GET /cookie", ""))
	s.must("POST /cookie", `{"cookie":{"name":"a","value":"1","sameSite":"Strict"}}`)
	s.must("POST /cookie", `{"cookie":{"name":"b","value":"2","httpOnly":true}}`)
	s.see(`"httpOnly":true`, s.try("GET /cookie/b", ""))
	s.see(`"a=1"`, s.run("return document.cookie"))
	s.see("invalid cookie domain", s.try("POST /cookie", `{"cookie":{"name":"c","value":"3","domain":"other.invalid"}}`))
	s.must("DELETE /cookie/a", "")
	s.see("no such cookie", s.try("GET /cookie/a", ""))
	s.must("DELETE /cookie", "")
	s.see("200 []", s.try("GET /cookie", ""))
}

const (
	clickOnPad = `{"type":"pointer","id":"mouse","actions":[{"type":"pointerMove","x":210,"y":220},{"type":"pointerDown","button":0},{"type":"pointerUp","button":0}]}`
	shiftAndA  = `{"type":"key","id":"keys","actions":[{"type":"keyDown","value":"\ue008"},{"type":"keyDown","value":"a"},{"type":"keyUp","value":"a"}]}`
)

func (s *scenario) actions() {
	s.must("POST /actions", `{"actions":[%s]}`, clickOnPad)
	s.must("POST /actions", `{"actions":[{"type":"wheel","id":"wheel","actions":[{"type":"scroll","x":220,"y":230,"deltaX":0,"deltaY":40}]}]}`)
	s.until(`["pointerdown 210,220","click 210,220","wheel 220,230"]`, func() rawAnswer { return s.run("return heard") })
	s.run("document.querySelector('#name').select()")
	s.must("POST /actions", `{"actions":[%s]}`, shiftAndA)
	s.must("DELETE /actions", "")
	s.see(`["A",true]`, s.run("return [document.querySelector('#name').value, document.hasFocus()]"))
	s.see("move target out of bounds", s.try("POST /actions", `{"actions":[%s]}`, strings.Replace(clickOnPad, "210", "9000", 1)))
}

func (s *scenario) scripts() {
	s.see(`[1.5,"é",null,{"a":[true]}]`, s.try("POST /execute/sync", `{"script":"return [...arguments]","args":[1.5,"é",null,{"a":[true]}]}`))
	s.see("200 7", s.try("POST /execute/async", `{"script":"setTimeout(arguments[0], 0, 7)","args":[]}`))
	s.see("javascript error: boom", s.run("throw new Error('boom')"))
	s.see("circular reference", s.run("const a = {}; a.a = a; return a"))
	s.see("200 true", s.run("return navigator.webdriver"))
	s.note("1000002", len(s.run("return 'x'.repeat(1e6)").Value))
	s.see("200 1000000", s.try("POST /execute/sync", `{"script":"return arguments[0].length","args":[%q]}`, strings.Repeat("x", 1e6)))
	s.see(`"value":2`, s.try("POST /goog/cdp/execute", `{"cmd":"Runtime.evaluate","params":{"expression":"1+1"}}`))
}

func (s *scenario) pictures() {
	s.notePicture("(100,50) 0 128 0", s.must("GET "+s.find("#pad")+"/screenshot", "").text(""))
	s.must("POST /goog/cdp/execute", `{"cmd":"Emulation.setDeviceMetricsOverride","params":{"width":500,"height":450,"deviceScaleFactor":1,"mobile":false}}`)
	s.notePicture("(500,450) 0 128 0", s.must("GET /screenshot", "").text(""))
	s.must("POST /goog/cdp/execute", `{"cmd":"Emulation.clearDeviceMetricsOverride","params":{}}`)
	s.notePDF("1 /MediaBox [0 0 792 612]", s.must("POST /print", `{"orientation":"landscape"}`).text(""))
}

func (s *scenario) logs() {
	s.see(`"performance"`, s.try("GET /se/log/types", ""))
	s.must("POST /se/log", `{"type":"browser"}`)
	s.run("console.warn('careful')")
	s.see(`"level":"WARNING"`, s.try("POST /se/log", `{"type":"browser"}`))
	traffic := s.must("POST /se/log", `{"type":"performance"}`).String()
	s.note("true false", strings.Contains(traffic, "Network.responseReceived"), strings.Contains(traffic, "/compare/"))
}

func (s *scenario) emulation() {
	for _, state := range []string{"denied", "granted", "prompt"} {
		s.must("POST /permissions", `{"descriptor":{"name":"geolocation"},"state":%q}`, state)
		s.see(state, s.run("return navigator.permissions.query({name: 'geolocation'}).then(p => p.state)"))
	}
	s.must("POST /time_zone", `{"time_zone":"Asia/Tokyo"}`)
	s.see("Asia/Tokyo", s.run("return Intl.DateTimeFormat().resolvedOptions().timeZone"))
	s.must("POST /sensor", `{"type":"gravity"}`)
	s.see("requestedSamplingFrequency", s.try("GET /sensor/gravity", ""))
	s.must("POST /deviceposture", `{"posture":"folded"}`)
	s.until("folded", func() rawAnswer { return s.run("return navigator.devicePosture.type") })
	const fetch = "return fetch('/echo').then(r => r.text(), () => 'offline')"
	s.must("POST /chromium/network_conditions", `{"network_conditions":{"offline":true,"latency":0,"throughput":0}}`)
	s.see("offline", s.run(fetch))
	s.must("DELETE /chromium/network_conditions", "")
	s.see("echo", s.run(fetch))
}

func (s *scenario) authenticators() {
	s.must("POST /url", `{"url":%q}`, s.otherSite) // an address is no relying party
	id := s.must("POST /webauthn/authenticator", `{"protocol":"ctap2","transport":"usb","hasResidentKey":true,"hasUserVerification":true,"isUserVerified":true}`).text("")
	s.see("public-key", s.run(`return navigator.credentials.create({publicKey: {challenge: new Uint8Array(16), rp: {name: 'Site'},
		user: {id: new Uint8Array(1), name: 'u', displayName: 'U'}, pubKeyCredParams: [{type: 'public-key', alg: -7}]}}).then(c => c.type)`))
	s.note("1", s.must("GET /webauthn/authenticator/"+id+"/credentials", "").get("0.signCount"))
	s.see("200 ", s.try("DELETE /webauthn/authenticator/"+id, ""))
}

func (s *scenario) timeouts() {
	s.see(`{"implicit":0,"pageLoad":300000,"script":30000}`, s.try("GET /timeouts", ""))
	s.must("POST /timeouts", `{"implicit":60000}`)
	s.run("setTimeout(() => document.body.append(document.createElement('hr')), 100)")
	s.see("hr", s.try("GET "+s.find("hr")+"/name", ""))
	s.must("POST /timeouts", `{"script":100}`)
	s.note("500 script timeout", failureOf(s.try("POST /execute/async", `{"script":"","args":[]}`)))
	s.must("POST /timeouts", `{"pageLoad":300}`)
	s.note("500 timeout", failureOf(s.try("POST /url", `{"url":"%s/never"}`, s.site)))
	s.must("POST /timeouts", `{"pageLoad":300000}`)
	s.see("invalid argument", s.try("POST /timeouts", `{"script":-1}`))
}
