package script_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/browserpool/browserpool/e2e/internal/mcpclient"
)

func testSDKWorksFromSnapshots(f fleet, c caller) {
	c.site.HandleFunc("GET /checkout", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><h1>Checkout</h1><iframe src="%s/card"></iframe>`, strings.Replace(c.site.URL, "127.0.0.1", "localhost", 1))
	})
	c.site.HandleFunc("GET /card", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!DOCTYPE html><input aria-label="Card"><button onclick="this.textContent = 'Paid by ' + this.previousSibling.value">Pay</button>`)
	})
	agent := mcpclient.Connect(c.t, mcpclient.Server{URL: "http://" + f.gateway.Addr + "/mcp"})
	seen := agent.Must("run_script", `{"session":"shopper","steps":[{"action":"goto","url":"`+c.site.URL+`/checkout"},{"action":"snapshot"}]}`, `"snapshot":"attachment:1"`)
	ref := func(line string) string {
		found := regexp.MustCompile(`(?m)^ *- ` + line + `.*\[ref=(\w+)\]`).FindStringSubmatch(seen.Texts[1])
		if found == nil {
			c.t.Fatalf("there is no line with %s in %s", line, seen.Texts[1])
		}
		return found[1]
	}
	paid := agent.Must("run_script", fmt.Sprintf(`{"session":"shopper","steps":[{"action":"fill","ref":%q,"value":"4242"},{"action":"click","ref":%q},
		{"repeat":{"count":1,"steps":[{"action":"snapshot"}]}},{"action":"snapshot","output_id":"last"},{"action":"close"}]}`,
		ref(`textbox "Card"`), ref(`button "Pay"`)), `button "Paid by 4242"`)
	if len(paid.Texts) != 2 || strings.Contains(paid.Texts[0], "[ref=") || strings.Count(paid.Texts[0], `"attachment:1"`) != 3 {
		c.t.Errorf("both steps and the output should point to one text: %q", paid.Texts)
	}
}
