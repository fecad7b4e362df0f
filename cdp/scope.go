package cdp

func forward(cmd *command) error {
	cmd.forward(cmd.from)
	return nil
}

// inContext confines a command to one of the caller's contexts. Without an id it
// would act on Chrome's real default context.
func inContext(cmd *command) error {
	if _, err := scopeContext(cmd); err != nil {
		return err
	}
	cmd.forward(cmd.from)
	return nil
}

// cookiesInContext also moves the command to the browser, since any other target
// rejects a context id and acts on the real default context.
func cookiesInContext(cmd *command) error {
	if _, err := scopeContext(cmd); err != nil {
		return err
	}
	cmd.forward(cmd.conn.browser)
	return nil
}

func onOwnTarget(cmd *command) error {
	if _, err := scopeTarget(cmd, true); err != nil {
		return err
	}
	cmd.forward(cmd.from)
	return nil
}

// getWindowForTarget never passes Chrome a target id: the headless shell (156)
// crashes on one that has just closed. It asks the target itself instead.
func getWindowForTarget(cmd *command) error {
	t, err := scopeTarget(cmd, false)
	if err != nil {
		return err
	}
	if t.kind == kindWorker {
		return errorf(codeServer, "No web contents in the target")
	}
	record := func(r reply) {
		window, err := result[struct {
			ID int64 `json:"windowId"`
		}](r)
		if err == nil {
			cmd.conn.session.windows[window.ID] = struct{}{}
		}
		cmd.relay(r)
	}
	if m := cmd.conn.mux; t == cmd.from.target {
		m.call(cmd.from, cmd.method, nil, record)
	} else {
		m.callOnTarget(t, cmd.method, nil, record)
	}
	return nil
}

// onOwnWindow takes only the windows that the session has been told of. Contexts
// never share a window.
func onOwnWindow(cmd *command) error {
	id, err := param[int64](cmd, "windowId")
	if err != nil {
		return err
	}
	if _, ours := cmd.conn.session.windows[id]; !ours {
		return errNoWindow
	}
	cmd.forward(cmd.from)
	return nil
}

// maxQuotaBytes caps a context's storage, which Chrome keeps in memory.
const maxQuotaBytes = 1 << 30

func overrideQuota(cmd *command) error {
	size, err := param[float64](cmd, "quotaSize")
	if err != nil {
		return err
	}
	if size > maxQuotaBytes {
		return errorf(codeInvalidParams, "quotaSize may be at most %d in a shared browser; connect with ?mode=dedicated for more", maxQuotaBytes)
	}
	return forwardIfRunning(cmd)
}

func closeBrowser(cmd *command) error {
	cmd.done()
	cmd.conn.session.stop(ErrBrowserClosed)
	return nil
}

// getCommandLine gives what is true of every Chrome of ours. The real one has the host's paths and the operator's flags.
func getCommandLine(cmd *command) error {
	cmd.answer(struct {
		Arguments []string `json:"arguments"`
	}{[]string{"chrome", "--headless"}})
	return nil
}

func doNothing(cmd *command) error {
	cmd.done()
	return nil
}
