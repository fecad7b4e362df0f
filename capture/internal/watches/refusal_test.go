package watches

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/pool"
)

func TestTwoAddressesAreNotTakenForOne(t *testing.T) {
	for address, two := range map[string]bool{
		"https://a.example/x https://b.example":     true,
		"https://a.example/?q=1\thttp://b.example":  true,
		"https://a.example/x,https://b.example":     true,
		"https://a.example/x; b.example":            true,
		"https://a.example/x b.example/y":           true,
		"https://a.example/x example.com":           true,
		"https://a.example,b.example":               true,
		"a.example b.example":                       true,
		"https://a.example/xhttps://b.example":      true,
		"http://shop/x http://stock/y":              true,
		"https://a.example/@52.5,13.4,12z":          false,
		"https://a.example/?to=https://b.example/":  false,
		"https://a.example/?u=1,https://b.example/": false,
		"https://a.example/2020/https://b.example/": false,
		"https://a.example/price list.pdf":          false,
		"https://a.example/?at=52.5, 13.4":          false,
		"https://a.example/?q=red kettle, large":    false,
		"https://a.example/?q=is example.com down":  false,
		"https://a.example/#q=see www.b.example":    false,
		"https://a.example/Smith, John.pdf":         false,
		"https://a.example/Learn Node.js/intro":     false,
		"https://a.example/terms v2.de.pdf":         false,
		"https://a.example/vs/b.com,www.c.com":      false,
		"https://ann:a,b@a.example/":                false,
		"data:text/html,see https://b.example":      false,
	} {
		if err := (Definition{URLs: List{address}}).checkAdded(Definition{}); (fault.FieldOf(err) == "urls") != two {
			t.Errorf("%q gave %v", address, err)
		}
	}
}

// Whether these are valid depends on the Chrome, so they are not among those that are judged beside one.
func TestASelectorThatSomeChromeTakesIsNotRefused(t *testing.T) {
	for _, selector := range []string{
		":granted", "dialog:unbounded", "input:-internal-autofill-selected", "a::interest-button", "::view-transition-group-children(a)",
		"p:not(:yet-to-come(1, [2]))", `li:nth-child(2\6e)`, strings.Repeat(".advert, ", 2000) + "aside",
	} {
		if err := (Definition{Include: List{selector}}).checkAdded(Definition{}); err != nil {
			t.Error(err)
		}
	}
}

func TestAStoredWatchThatWouldNowBeRefusedCanStillBeEdited(t *testing.T) {
	n := newNode(t, storetest.Kinds["file"](t)())
	id := n.create(Definition{URL: "page"}).ID
	_, err := n.change(t.Context(), tenant, id, func(_ *store.Tx, r *record) error {
		r.URLs, r.Include = List{"https://a.example https://b.example"}, List{"div[["}
		return nil
	})
	n.must(err)
	n.edit(id, func(d *Definition) { d.Name, d.Include = "Kettle", append(d.Include, "main") })

	for field, edit := range map[string]func(*Definition){
		"include":          func(d *Definition) { d.Include = List{"p[["} },
		"ignore":           func(d *Definition) { d.Ignore = List{"div[["} },
		"request.selector": func(d *Definition) { d.Request = map[string]json.RawMessage{"selector": []byte(`"a >"`)} },
	} {
		_, err := n.Edit(t.Context(), tenant, id, pool.Egress{}, func(d Definition) (Definition, error) { edit(&d); return d, nil })
		if fault.FieldOf(err) != field {
			t.Errorf("got %v, want a refusal of %s", err, field)
		}
	}
}
