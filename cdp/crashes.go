package cdp

import "github.com/go-json-experiment/json/jsontext"

// These commands are harmless in themselves, but Chrome (156) takes some values
// unchecked and its browser process dies of them, with every session in it.

func setDisplayFeatures(cmd *command) error {
	features, err := param[[]jsontext.Value](cmd, "features")
	if err != nil {
		return err
	}
	if len(features) == 0 {
		return errorf(codeInvalidParams, "features must not be empty; use Emulation.clearDisplayFeaturesOverride")
	}
	cmd.forward(cmd.from)
	return nil
}

// notNegative checks those of the named parameters that a command has.
func notNegative(names ...string) func(*command) error {
	return func(cmd *command) error {
		for _, name := range names {
			value, err := param[float64](cmd, name)
			if err != nil {
				return err
			}
			if value < 0 {
				return errorf(codeInvalidParams, "%s must not be negative", name)
			}
		}
		cmd.forward(cmd.from)
		return nil
	}
}
