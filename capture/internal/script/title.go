package script

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/driver"
	"github.com/browserpool/browserpool/internal/mask"
)

// unnamed is the default of [settings.Name].
const unnamed = "api_script"

// Title returns what a list may call the script by: its name if it was given one, and the first web address
// that it opens, with its secrets masked. Either may be empty, and a long one is cut.
func (s *Script) Title() (name, address string) {
	if s.Name != unnamed {
		name = s.Name
	}
	return fmt.Sprintf("%.200s", name), mask.URL(firstAddress(s.steps))
}

func firstAddress(steps []step) string {
	for _, s := range steps {
		if address := cmp.Or(s.address(), firstAddress(s.body), firstAddress(s.otherwise)); address != "" {
			return address
		}
	}
	return ""
}

func (s step) address() (address string) {
	switch params := s.params.(type) {
	case *driver.GotoParams:
		address = params.URL
	case *driver.NewTabParams:
		address = params.URL
	}
	if address == "about:blank" || strings.HasPrefix(address, "data:") {
		return ""
	}
	return strings.TrimSpace(address)
}
