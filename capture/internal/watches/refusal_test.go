package watches

import (
	"encoding/json"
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
		"https://ann:a,b@a.example/":                false,
		"data:text/html,see https://b.example":      false,
	} {
		if err := (Definition{URLs: List{address}}).checkAdded(Definition{}); (fault.FieldOf(err) == "urls") != two {
			t.Errorf("%q gave %v", address, err)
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
