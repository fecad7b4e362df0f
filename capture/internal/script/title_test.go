package script

import (
	"fmt"
	"testing"
)

func TestATitleHasTheFirstWebAddressAndNoSecret(t *testing.T) {
	for given, want := range map[string]string{
		"https://ann:hunter2@example.com/in?token=hunter2": "https://***@example.com/in?token=***",
		"https://example.com/#access_token=hunter2":        "https://example.com/#access_token=***",
		" https://example.com/100% ":                       "https://example.com/100%",
		"data:text/html,hunter2":                           "https://example.org/",
	} {
		s, err := Parse(fmt.Appendf(nil, `[{"action":"new_tab"},{"action":"goto","url":%q},{"action":"new_tab","url":"https://example.org/"}]`, given))
		if err != nil {
			t.Fatal(err)
		}
		if name, address := s.Title(); name != "" || address != want {
			t.Errorf("%q is called %q at %q, want no name at %q", given, name, address, want)
		}
	}
}
