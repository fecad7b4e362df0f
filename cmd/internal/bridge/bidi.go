package bridge

import (
	"errors"
	"regexp"
	"strings"

	"github.com/chromedp/cdproto/target"
)

// chromedriver hands each BiDi command, as a string, to a script in a hidden page. That script's own CDP commands
// begin on the node, so a path or a file: URL can be carried only here.
const bidiCall = "onBidiMessage("

var namesFileByBiDi = regexp.MustCompile(`^\{"expression":"onBidiMessage\(.*((?i:file):|input\.setFiles|browser\.setDownloadBehavior)`)

// carryBiDi takes the parameters of Runtime.evaluate. chromedriver reads no reply to that, so a refusal goes as the script's would.
func (c *client) carryBiDi(params members) {
	var expression, text, method string
	var command members
	_ = decode(params["expression"], &expression) // anything of another shape is left as it is
	quoted, isCall := strings.CutPrefix(expression, bidiCall)
	if !isCall || decode([]byte(strings.TrimSuffix(quoted, ")")), &text) != nil || decode([]byte(text), &command) != nil ||
		decode(command["method"], &method) != nil {
		return
	}
	var change func(members) error
	switch method {
	case "browsingContext.navigate":
		change = c.carryBiDiNavigation
	case "input.setFiles":
		change = func(params members) error { return c.session.upload(c.ctx, params) }
	case "browser.setDownloadBehavior":
		change = refuseBiDiDownloadFolder
	default:
		return
	}
	call := bidiCall
	var err error
	if command["params"], err = changed(command["params"], change); err != nil {
		delete(command, "method")
		delete(command, "params")
		command["type"], command["error"], command["message"] = encode("error"), encode("unknown error"), encode(err.Error())
		call = "sendBidiResponse("
	}
	params["expression"] = encode(call + string(encode(string(encode(command)))) + ")")
}

func (c *client) carryBiDiNavigation(params members) error {
	s, address := c.session, fileURLIn(params)
	if address == "" {
		return nil
	}
	var page target.ID
	_ = decode(params["context"], &page) // or it names no page
	missing, err := s.files.ask(address)
	if err != nil {
		return err
	}
	if missing {
		return errors.New("net::ERR_FILE_NOT_FOUND")
	}
	if err := s.interceptOn(c.ctx, "", page); err != nil {
		return err
	}
	params["url"] = encode(s.files.standIn(address))
	return nil
}

// refuseBiDiDownloadFolder is needed because the script cannot have files named by their download's id, as fetching them takes.
func refuseBiDiDownloadFolder(params members) error {
	var behavior struct {
		Type string `json:"type"`
	}
	if _ = decode(params["downloadBehavior"], &behavior); behavior.Type == "allowed" {
		return errors.New("a destinationFolder would be the server's; name this machine's in the preference download.default_directory, or with CDP's Browser.setDownloadBehavior")
	}
	return nil
}
