package cdp

import "github.com/go-json-experiment/json/jsontext"

// The commands here are harmless in themselves, but Chrome (156) takes some values
// unchecked, and its browser process dies of them or runs out of memory, with
// every session in it.

const (
	maxWindowSide = 16384     // pixels
	maxReadBytes  = 128 << 20 // as base64, it still fits in a message
	maxTaps       = 1000
)

// checked passes a command on to handler, or to Chrome if that is nil, unless check fails.
func checked(check, handler func(*command) error) func(*command) error {
	return func(cmd *command) error {
		if err := check(cmd); err != nil {
			return err
		}
		if handler != nil {
			return handler(cmd)
		}
		cmd.forward(cmd.from)
		return nil
	}
}

func checkDisplayFeatures(cmd *command) error {
	if cmd.from.target.info.Type != typePage {
		return errorf(codeServer, "Command can only be executed on top-level targets")
	}
	features, err := param[[]jsontext.Value](cmd, "features")
	if err == nil && len(features) == 0 {
		err = errorf(codeInvalidParams, "features must not be empty; use Emulation.clearDisplayFeaturesOverride")
	}
	return err
}

func checkComposition(cmd *command) error {
	for _, name := range []string{"replacementStart", "replacementEnd"} {
		position, err := param[float64](cmd, name)
		if err != nil {
			return err
		}
		if position < 0 {
			return errorf(codeInvalidParams, "%s must not be negative", name)
		}
	}
	return nil
}

// checkTaps bounds a gesture, each tap of which Chrome queues at once.
func checkTaps(cmd *command) error {
	taps, err := param[float64](cmd, "tapCount")
	if err == nil && taps > maxTaps {
		err = errorf(codeInvalidParams, "tapCount may be at most %d", maxTaps)
	}
	return err
}

// readStream asks for less than the client would take, if that is a lot: Chrome allocates it all at once.
func readStream(cmd *command) error {
	size, err := param[float64](cmd, "size")
	if err != nil {
		return err
	}
	if size > maxReadBytes {
		cmd.set("size", maxReadBytes)
	}
	return onStream(cmd)
}

// setCookies keeps the command from workers, where a bad cookie is fatal.
func setCookies(cmd *command) error {
	if cmd.from.target.kind == kindWorker {
		return errorf(codeServer, "Network.setCookies is not available on a worker; use Storage.setCookies, or send it to a page")
	}
	cmd.forward(cmd.from)
	return nil
}

func checkWindowSize(cmd *command) error {
	size, err := allParams[struct {
		area
		Bounds area `json:"bounds"`
	}](cmd)
	if max(size.Width, size.Height, size.Bounds.Width, size.Bounds.Height) > maxWindowSide {
		return errorf(codeInvalidParams, "a window may be at most %d pixels wide and high", maxWindowSide)
	}
	return err
}
