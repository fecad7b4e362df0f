package script

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/driver"
)

const (
	actionClose      = "close"
	actionEndHandoff = "end_handoff"
)

// A trait is something that sets an action apart.
type trait int

const (
	looks       trait = 0
	acts        trait = 1 << iota // it changes the page, so it waits while a person has that
	outputsFile                   // its output is the file that it makes, not its data
	standsAlone                   // it can be sent with no session
)

// An action is a row of the table from which scripts are checked, run and described.
type action struct {
	name    string
	traits  trait
	summary string
	params  reflect.Type
	data    reflect.Type
	run     func(d *driver.Driver, ctx context.Context, params any) (any, error)
}

var actions = slices.Concat([]*action{
	define("goto", acts, (*driver.Driver).Goto, "Opens a URL."),
	define("refresh", acts, (*driver.Driver).Refresh, "Loads the page again."),

	define("click", acts, (*driver.Driver).Click, "Waits until the element can be clicked, clicks it or a point of the viewport, and waits for any page that this opens in the tab."),
	define("hover", acts, (*driver.Driver).Hover, "Moves the mouse onto an element or a point."),
	define("drag", acts, (*driver.Driver).Drag, "Drags from an element or a point to another, with the mouse."),
	define("select", acts, (*driver.Driver).Select, "Chooses a select's option, or several, by value or label."),
	define("fill", acts, (*driver.Driver).Fill, "Replaces a field's content, or chooses a select's option by its value or label."),
	define("type", acts, (*driver.Driver).Type, "Adds text to a field, key by key."),
	define("send_key", acts, (*driver.Driver).SendKey, "Presses a key, such as enter, tab, down or ctrl+a."),
	define("scroll", acts, (*driver.Driver).Scroll, "Turns the mouse wheel by notches of 100 pixels; negative is down."),
	define("scroll_to_bottom", acts, (*driver.Driver).ScrollToBottom, "Scrolls a screen at a time until the page stops growing."),

	define("snapshot", looks, (*driver.Driver).Snapshot, "Reads the accessibility tree of the page or of one element, frames included, with a ref for each element."),
	define("get_text", looks, (*driver.Driver).GetText, "Reads the page's visible text."),
	define("get_html", looks, (*driver.Driver).GetHTML, "Reads the page's HTML as it is now."),
	define("get_page_info", looks, (*driver.Driver).GetPageInfo, "Reads the page's address, sizes and position."),
	define("get_interactive_elements", looks, (*driver.Driver).GetControls, "Lists links, buttons and fields, each with a selector."),
	define("get_element", looks, (*driver.Driver).GetElement, "Describes the first match."),
	define("get_elements", looks, (*driver.Driver).GetElements, "Describes the matches."),
	define("get_computed_style", looks, (*driver.Driver).GetStyle, "Reads the first match's CSS properties."),
	define("eval", acts, (*driver.Driver).Eval, "Runs JavaScript in the page. A function is called, and a promise awaited."),
	define("save_screenshot", outputsFile, (*driver.Driver).Screenshot, "Takes a PNG of the page or of one element, resized if a size is given."),

	define("wait_for_element", looks, (*driver.Driver).WaitForElement, "Waits for a selector to be in a state."),
	define("wait_for_text", looks, (*driver.Driver).WaitForText, "Waits for the page to show a text."),
	define("wait_for_url", looks, (*driver.Driver).WaitForURL, "Waits for the URL to match a pattern, in which ** is anything and * anything but a slash."),
	define("wait_for_network_idle", looks, (*driver.Driver).WaitForNetworkIdle, "Waits for the page to stop loading things."),
	define("sleep", standsAlone, (*driver.Driver).Sleep, "Waits."),

	define("list_tabs", looks, (*driver.Driver).ListTabs, "Lists the tabs, popups included."),
	define("new_tab", acts, (*driver.Driver).NewTab, "Opens a tab and makes it the active one."),
	define("switch_tab", acts, (*driver.Driver).SwitchTab, "Makes a tab the active one. The first has the index 0."),
	define("close_tab", acts, (*driver.Driver).CloseTab, "Closes a tab, by default the active one."),

	define("get_cookies", looks, (*driver.Driver).GetCookies, "Lists all cookies, or those that the URLs would be sent."),
	define("set_cookie", acts, (*driver.Driver).SetCookie, "Sets a cookie, which needs url or domain."),
	define("delete_cookies", acts, (*driver.Driver).DeleteCookies, "Deletes all cookies."),
	define("get_storage", looks, (*driver.Driver).GetStorage, "Reads the page's localStorage or sessionStorage."),
	define("set_storage", acts, (*driver.Driver).SetStorage, "Sets one item there."),
	define("clear_storage", acts, (*driver.Driver).ClearStorage, "Empties it."),

	define("handle_dialog", looks, (*driver.Driver).HandleDialog, "Says how to answer the next alert, confirm or prompt. Others are accepted."),
	define("get_last_dialog", looks, (*driver.Driver).GetLastDialog, "Describes the latest dialog, or gives null."),
	define("upload_file", acts, (*driver.Driver).Upload, "Chooses a file of the session's folder in a file input. With content, it writes the file first."),
	define("get_last_download", looks, (*driver.Driver).GetLastDownload, "Waits for the latest download to finish, or gives null."),

	define("start_recording", looks, (*driver.Driver).StartRecording, "Starts a video of the active tab."),
	define("stop_recording", outputsFile, (*driver.Driver).StopRecording, "Ends the video, an MP4."),
	define("begin_handoff", looks, (*driver.Driver).BeginHandoff, "Makes a link at which a person can use the browser. Steps that change the page wait meanwhile."),
	define(actionEndHandoff, looks, (*driver.Driver).EndHandoff, "Waits for the person to hand the browser back, or with wait false takes it back."),

	define("ping", standsAlone, (*driver.Driver).Ping, "Answers pong."),
	define(actionClose, acts, (*driver.Driver).Close, "Ends the session, even a sticky one."),
},
	logActions("network_log", "requests", (*driver.Driver).SetNetworkLog, (*driver.Driver).NetworkLog),
	logActions("console_log", "console messages and uncaught errors", (*driver.Driver).SetConsoleLog, (*driver.Driver).ConsoleLog),
)

// probes are the conditions that look at the page.
var probes = []*action{
	define("element", looks, (*driver.Driver).HasElement, ""),
	define("text", looks, (*driver.Driver).HasText, ""),
	define("url", looks, (*driver.Driver).HasURL, ""),
	define("javascript", looks, (*driver.Driver).Holds, ""),
}

func define[P, R any](name string, traits trait, run func(*driver.Driver, context.Context, P) (R, error), summary string) *action {
	return &action{name, traits, summary, reflect.TypeFor[P](), reflect.TypeFor[R](), func(on *driver.Driver, ctx context.Context, params any) (any, error) {
		return run(on, ctx, *params.(*P))
	}}
}

func logActions[L any](name, of string, set func(*driver.Driver, context.Context, bool) error, read func(*driver.Driver, bool) L) []*action {
	setTo := func(enabled bool) func(*driver.Driver, context.Context, driver.None) (driver.Enabled, error) {
		return func(on *driver.Driver, ctx context.Context, _ driver.None) (driver.Enabled, error) {
			return driver.Enabled{Enabled: enabled}, set(on, ctx, enabled)
		}
	}
	return []*action{
		define("enable_"+name, looks, setTo(true), "Starts to log the "+of+" of all tabs."),
		define("disable_"+name, looks, setTo(false), "Stops that, and keeps the entries."),
		define("get_"+name, looks, func(on *driver.Driver, _ context.Context, _ driver.None) (L, error) { return read(on, false), nil }, "Reads the entries."),
		define("getclear_"+name, looks, func(on *driver.Driver, _ context.Context, _ driver.None) (L, error) { return read(on, true), nil }, "Reads and removes them."),
		define("clear_"+name, looks, func(on *driver.Driver, _ context.Context, _ driver.None) (driver.Cleared, error) {
			read(on, true)
			return driver.Cleared{Cleared: true}, nil
		}, "Removes them."),
	}
}

func (a *action) is(t trait) bool { return a.traits&t != 0 }

// named returns nil if table has no such row.
func named(table []*action, name string) *action {
	if i := slices.IndexFunc(table, func(a *action) bool { return a.name == name }); i >= 0 {
		return table[i]
	}
	return nil
}

// ActionNames lists the actions.
func ActionNames() []string {
	var names []string
	for _, a := range actions {
		names = append(names, a.name)
	}
	return names
}

// ActionTable describes every action in Markdown, for people and for models. A parameter
// is written as name if it is required, name? if it is optional, or name=default. One that others
// can stand in for is written as required.
func ActionTable() string {
	var table strings.Builder
	table.WriteString("| Action | Parameters | Effect | Data |\n|---|---|---|---|\n")
	for _, a := range actions {
		var params, data []string
		for _, p := range paramsOf(a.params) {
			params = append(params, "`"+p.String()+"`")
		}
		for _, p := range paramsOf(a.data) {
			data = append(data, p.name)
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", a.name, strings.Join(params, ", "), strings.ReplaceAll(a.summary, "*", `\*`), strings.Join(data, ", "))
	}
	return table.String()
}
