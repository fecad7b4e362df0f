package capture

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/browserpool/browserpool/proxy"
)

func TestAStoredJobHasOnlyFieldsThatAnyNodeMustHeed(t *testing.T) {
	for body, want := range map[string]string{
		`{"url":"http://a.test","html":"x","failedResources":"list"}`: `{}`,
		`{"html":"x","viewport":{"height":"600","width":"800"}}`:      `{"html":"x","viewport":{"height":600,"width":800}}`,
		`{"html":"x","failedResources":"fail"}`:                       `{"failedResources":"fail","html":"x"}`,
	} {
		order, err := new(Jobs).parseJob([]byte(body), url.Values{}, proxy.Options{})
		stored, _ := json.Marshal(order.Request)
		var request struct{ Fields json.RawMessage }
		if json.Unmarshal(stored, &request) != nil || err != nil || string(request.Fields) != want {
			t.Errorf("%s is stored as %s (%v), want the fields %s", body, stored, err, want)
		}
	}
}
