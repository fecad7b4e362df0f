package jar

import (
	"os"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/cdp"
)

// What is under testdata was written by a node, and is as users have it. Add to it; never change it.
func TestJarOfTheFirstFormatOpens(t *testing.T) {
	document, err := os.ReadFile("testdata/v1/6UKETGEE35K7Q4PFSA853N56578M9OM4/EDK6US0.json")
	if err != nil {
		t.Fatal(err)
	}
	client := startRedis(t)
	err = client.HSet(t.Context(), "{browserpool}:jars:default", "origin", "first", "bytes", len(document), "stamp:shop", "any", "jar:shop", document).Err()
	if err != nil {
		t.Fatal(err)
	}
	id := ID{Tenant: "default", Name: "shop"}
	want := []cdp.Cookie{
		{
			Name: "chips", Value: "1", Domain: ".shop.example", Path: "/a", Expires: 32503680000, Secure: true, SameSite: "None", Priority: "High",
			Partition: cdp.CookiePartition{TopLevelSite: "https://top.example", CrossSiteAncestor: true},
		},
		{Name: "visit", Value: "1", Domain: "shop.example", Path: "/", HTTPOnly: true},
	}
	for name, store := range map[string]Store{"folder": InFolder("testdata/v1"), "Redis": InRedis(client, "browserpool")} {
		if got, err := newJars(store).Cookies(t.Context(), id); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
		if list, err := newJars(store).List(t.Context(), id.Tenant); err != nil || len(list) != 1 || list[0].Name != id.Name || list[0].UpdatedAt.IsZero() {
			t.Errorf("%s: listed as %v, %v", name, list, err)
		}
	}
	deleted := cdp.Cookie{Name: "old", Value: "1", Domain: "shop.example", Path: "/"}
	if c, err := decode(record{stamp: "any", document: document}); err != nil || !slices.Contains(c.graves, graveOf(deleted)) {
		t.Errorf("the jar no longer knows what was deleted from it (%v)", err)
	}
}
