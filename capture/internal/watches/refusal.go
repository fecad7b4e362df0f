package watches

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/selector"
	"github.com/browserpool/browserpool/internal/fault"
)

// refuse returns a refusal of one field. The problem names no field, so that a form can put it beside its own.
func refuse(field, problem string, args ...any) error {
	return fault.In(field, fault.BadRequest.Errorf("field %q: %s", field, fmt.Sprintf(problem, args...)))
}

// secondAddress matches where another address plainly begins. Words of a search, and a file's name with a space in it, are the first's own.
var secondAddress = regexp.MustCompile(strings.Join([]string{
	`(?i:\s[,;|]?https?://)`,
	`(?i:^[^?#]*[,;|a-z\d]https?://)`,
	`^[^?#]*\s[,;|]?(www\.|[\w.-]+\.(com|org|net|edu|gov|io|co|uk|de|fr|example)([\s/?#:,;]|$))`,
	`(?i:^(https?://)?[^/?#@]*\.[^/?#@]*[,;|\s][^/?#@]*\.[^/?#@]*([/?#]|$))`, // in the host
}, "|"))

// checkAdded refuses the pages and selectors that could never work, apart from those that old has.
// Earlier releases stored such, and their watches can still be edited.
func (d Definition) checkAdded(old Definition) error {
	for _, address := range d.URLs {
		if !strings.HasPrefix(address, "data:") && secondAddress.MatchString(address) && !slices.Contains(old.URLs, address) {
			return refuse("urls", "%.200q looks like two addresses; give each by itself, or if it is one, write its space as %%20 or its comma as %%2C", address)
		}
	}
	had := old.selectors()
	for i, field := range d.selectors() {
		for _, one := range field.selectors {
			if err := selector.Check(one); err != nil && !slices.Contains(had[i].selectors, one) {
				return refuse(field.name, "%.200q is not a valid selector, since %v; correct it", one, err)
			}
		}
	}
	return nil
}

type selectorField struct {
	name      string
	selectors []string
}

func (d Definition) selectors() []selectorField {
	// A request of the wrong shape is refused where it is parsed.
	var wait struct {
		Selector List `json:"selector"`
	}
	var pictured List
	_ = json.Unmarshal(d.Request["waitForSelector"], &wait)
	_ = json.Unmarshal(d.Request["selector"], &pictured)
	return []selectorField{
		{"include", d.Include}, {"ignore", d.Ignore},
		{"request.waitForSelector.selector", wait.Selector.distinct()}, {"request.selector", pictured.distinct()},
	}
}
