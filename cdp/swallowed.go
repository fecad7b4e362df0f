package cdp

import (
	"bytes"
	"fmt"
	"regexp"
	"time"

	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/runtime"
)

// swallowed is a refusal that its client is known to keep from its user. It is given again, once, to the next command
// on that target session whose failure the client does show.
type swallowed struct {
	refusal error
	until   time.Time
	// tell reports whether it has answered a command with the refusal.
	tell func(cmd *command, refusal error) bool
}

// noteSwallowed sees each command that the policy refuses.
func (c *command) noteSwallowed(refusal error) {
	switch {
	case c.method == dom.CommandSetFileInputFiles && c.uploadErr != nil:
		c.from.swallowed = &swallowed{refusal, time.Now().Add(2 * time.Second), failFolderCheck}
	case c.method == "Tracing.start" && bytes.Contains(c.params, []byte("disabled-by-default-lighthouse")):
		c.from.swallowed = &swallowed{refusal, time.Now().Add(time.Minute), failAudit}
	}
}

// tellSwallowed reports whether it has answered the command.
func (c *command) tellSwallowed() bool {
	s := c.from.swallowed
	if s == nil {
		return false
	}
	late := time.Now().After(s.until)
	told := !late && s.tell(c, s.refusal)
	if late || told {
		c.from.swallowed = nil
	}
	return told
}

// folderCheck matches the script with which Playwright asks whether an input takes a folder.
var folderCheck = regexp.MustCompile(`directoryUpload\\*",(\\*"v\\*":)?true`)

// failFolderCheck is for Playwright (1.66), which after any error but a script's tries an upload again until its time is up.
func failFolderCheck(cmd *command, refusal error) bool {
	if cmd.method != runtime.CommandCallFunctionOn || !folderCheck.Match(cmd.params) {
		return false
	}
	thrown := &runtime.RemoteObject{Type: "object", Subtype: "error", ClassName: "Error", Description: refusal.Error()}
	cmd.answer(runtime.CallFunctionOnResult{Result: thrown, ExceptionDetails: &runtime.ExceptionDetails{Text: "Uncaught", Exception: thrown}})
	return true
}

// failAudit is for Lighthouse (12), which carries on without a trace and succeeds with no scores.
func failAudit(cmd *command, refusal error) bool {
	if cmd.method != methodNavigate {
		return false
	}
	cmd.fail(fmt.Errorf("no scores can come of this Lighthouse run, since %w", refusal))
	return true
}
