package mask

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestURLKeepsThePlaceAndHidesTheValues(t *testing.T) {
	for given, want := range map[string]string{
		"https://shop.example/cart":                            "https://shop.example/cart",
		"https://shop.example/?q=boots&page=2":                 "https://shop.example/?q=***&page=***",
		"https://shop.example/?a[0].b=1;c=2":                   "https://shop.example/?a[0].b=***",
		"https://shop.example/reset?c2VjcmV0":                  "https://shop.example/reset?***",
		"https://shop.example/reset?c2VjcmV0cw==":              "https://shop.example/reset?***",
		"https://shop.example/?next=/a?key=1":                  "https://shop.example/?next=***",
		"https://ann:p@ss@shop.example/a@b":                    "https://***@shop.example/a@b",
		"https://shop.example/cart;jsessionid=AB12/x":          "https://shop.example/cart;jsessionid=***/x",
		"https://shop.example/#access_token=abc&state=1":       "https://shop.example/#access_token=***&state=***",
		"https://shop.example/#/orders/7?key=abc":              "https://shop.example/#/orders/7?key=***",
		"https://shop.example/#getting-started":                "https://shop.example/#getting-started",
		"https://shop.example/#9f86d081884c7d659a2feaa0c55ad0": "https://shop.example/#***",
		"https://shop.example/#/a=b":                           "https://shop.example/#***",
		"data:text/html;charset=utf-8,<script>secret</script>": "data:text/html,***",
		"data:secret":                           "data:,***",
		"JavaScript:login('secret')":            "javascript:***",
		"view-source:https://shop.example/?k=1": "view-source:https://shop.example/?k=***",
		"view-source:data:text/html,secret":     "view-source:data:text/html,***",
		"about:blank":                           "about:blank",
		"":                                      "",
	} {
		if got := URL(given); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
		if again := URL(want); again != want {
			t.Errorf("%s became %s when it was masked again", want, again)
		}
	}
}

func TestTextMasksEachURL(t *testing.T) {
	got := Text(`from "https://a.example/?k=1" to ws://b:pw@b.example/ and data:image/png;base64,AAAA here`)
	if want := `from "https://a.example/?k=***" to ws://***@b.example/ and data:image/png,*** here`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALongURLIsCutBetweenCharacters(t *testing.T) {
	got := URL("https://shop.example/" + strings.Repeat("ü", 5000) + "?key=secret")
	if len(got) > maxURLBytes+len("…") || !utf8.ValidString(got) || !strings.HasSuffix(got, "ü…") {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}

func TestTextLeavesNoPartOfAnOddURL(t *testing.T) {
	for given, want := range map[string]string{
		`at data:text/html,<script>key = "hush"</script>:1:9` + "\nat f": "at data:text/html,***\nat f",
		`at data:,a hush`:                        "at data:,***",
		`to javascript:login('a', 'hush')`:       "to javascript:***",
		`cannot load app://home/?k=hush now`:     "cannot load app://home/?k=*** now",
		`at 'https://a.example/it's?k=hush' now`: "at 'https://a.example/it's?k=***' now",
		`https://a.example/People('x')?k=hush`:   "https://a.example/People('x')?k=***",
		`['http://a/?k=hush','ws://u:hush@b/']`:  "['http://a/?k=***','ws://***@b/']",
		`JavaScript: no data: here`:              "JavaScript: no data: here",
	} {
		if got := Text(given); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestOnlyTheBeginningOfAHugeURLIsRead(t *testing.T) {
	huge := strings.Repeat("hush", 1<<19)
	for given, want := range map[string]string{
		"https://a.example/?k=" + huge + "&late=1": "https://a.example/?k=***…",
		"https://a.example/#k=" + huge + "&late=1": "https://a.example/#k=***…",
		"https://ann:" + huge + "@a.example/?k=1":  "https://***@a.example/?k=***",
	} {
		if got := URL(given); got != want {
			t.Errorf("%.40s became %.100s, want %s", given, got, want)
		}
	}
}
