package script

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
)

// unnamed is the default of [settings.Name].
const unnamed = "api_script"

// Title returns what a list may call the script by: its name if it was given one, and the first web address
// that it opens, without any login. Either may be empty, and a long one is cut.
func (s *Script) Title() (name, address string) {
	if s.Name != unnamed {
		name = s.Name
	}
	return fmt.Sprintf("%.200s", name), fmt.Sprintf("%.2000s", firstAddress(s.steps))
}

func firstAddress(steps []step) string {
	for _, s := range steps {
		if address := cmp.Or(s.address(), firstAddress(s.body), firstAddress(s.otherwise)); address != "" {
			return address
		}
	}
	return ""
}

func (s step) address() string {
	if s.name != "goto" && s.name != "new_tab" {
		return ""
	}
	address, err := url.Parse(reflect.ValueOf(s.params).Elem().FieldByName("URL").String())
	if err != nil || address.Opaque != "" { // as data: and about: are
		return ""
	}
	address.User = nil
	return address.String()
}
