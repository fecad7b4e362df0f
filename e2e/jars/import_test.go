package jars

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type receipt struct {
	Cookies, Imported, LeftOut int
	Warnings                   []string
}

func importInto(t *testing.T, node *harness.Node, method, jar string, cookies []harness.Params) receipt {
	t.Helper()
	file, err := json.Marshal(cookies)
	if err != nil {
		t.Fatal(err)
	}
	return harness.Decode[receipt](t, call(t, node, method, "/jars/"+jar, string(file), http.StatusOK))
}

// outlines words cookies alike, whether they are Chrome's or a storageState's.
func outlines(list cookieList) (all []string) {
	for _, c := range list.Cookies {
		var partition struct{ TopLevelSite string }
		if json.Unmarshal(c.PartitionKey, &partition) != nil {
			_ = json.Unmarshal(c.PartitionKey, &partition.TopLevelSite)
		}
		all = append(all, fmt.Sprintf("%q=%q %s %s secure=%t httpOnly=%t lasts=%t %s",
			c.Name, c.Value, c.Domain, c.Path, c.Secure, c.HTTPOnly, c.Expires > 0, partition.TopLevelSite))
	}
	slices.Sort(all)
	return all
}

// expectJarInSession checks that a session has the whole jar, and nothing else.
func expectJarInSession(t *testing.T, node *harness.Node, conn *harness.Conn, jar string, count int) {
	t.Helper()
	harness.Eventually(t, func() error {
		stored := outlines(harness.Decode[cookieList](t, node.Get("/jars/"+jar)))
		if diff := cmp.Diff(stored, outlines(cookiesOf(conn))); diff != "" || len(stored) != count {
			return fmt.Errorf("the jar has %d cookies, want %d; -jar +session:\n%s", len(stored), count, diff)
		}
		return nil
	})
}

// oddCookies are near each of Chrome's rules, on both sides. No two are the same cookie, and no site has many.
func oddCookies() (all []harness.Params) {
	add := func(members harness.Params) {
		c := harness.Params{"name": fmt.Sprint("c", len(all)), "value": "s3cret", "domain": fmt.Sprintf("site%d.example", len(all)), "path": "/"}
		maps.Copy(c, members)
		all = append(all, c)
	}
	for _, prefix := range []string{"__Secure-", "__secure-", "__Host-", "__HOST-", "__Http-", "__hTTp-", "__Host-Http-", "__host-http-", "__HostHttp-", "_Host-", "__Secure"} {
		for bits := range 16 {
			add(harness.Params{
				"name": prefix + "a", "secure": bits&1 != 0, "httpOnly": bits&2 != 0, "path": []string{"/", "/a"}[bits>>2&1],
				"domain": fmt.Sprintf("%ssite%d.example", []string{"", "."}[bits>>3], len(all)),
			})
		}
		add(harness.Params{"name": "", "value": prefix + "s3cret", "secure": true, "httpOnly": true})
	}
	for _, domain := range strings.Fields(`com .com co.uk .co.uk .shop.co.uk github.io .github.io .me.github.io .ck .any.ck .www.ck .com. example.com. .example.com.
		localhost .localhost .app.localhost .intranet 127.0.0.1 .127.0.0.1 [::1] .[::1] [::ffff:1.2.3.4] [2001:DB8:0:0::1] [fe80::1%eth0] 1.2.3.256 example.123 a.0x1f
		EXAMPLE.org bücher.example .BÜCHER.example ｅxample.net faß.example a_b.example -a-.example ab--c.example xn--bcher-kva.example
		example.com:8080 https://example.com a/b.example ..example.com example.com.. . ` + strings.Repeat("a.", 120) + "example") {
		add(harness.Params{"domain": domain})
		add(harness.Params{"domain": domain, "name": fmt.Sprint("__Host-", len(all)), "secure": true})
	}
	for _, site := range strings.Fields(`https://top.example http://top.example top.example //top.example https://www.top.example https://top.example:8443/a HTTPS://TOP.example
		https://co.uk https://a.b.co.uk https://a.me.github.io http://localhost:3000 http://127.0.0.1:80 http://[::1] https://bücher.example https://top.example. https:// null data:,a`) {
		for bits := range 3 {
			add(harness.Params{"secure": bits > 0, "partitionKey": harness.Params{"topLevelSite": site, "hasCrossSiteAncestor": bits < 2}})
		}
	}
	for r := range rune(0x82) {
		if r < '0' || r > '9' && r < 'A' || r > 'Z' && r < 'a' || r > 'z' {
			add(harness.Params{"name": fmt.Sprintf("a%cb", r)})
			add(harness.Params{"value": fmt.Sprintf("s3cret%cb", r)})
			add(harness.Params{"name": "", "value": fmt.Sprintf("s3cret%cb", r)})
			add(harness.Params{"path": fmt.Sprintf("/a%cb", r)})
		}
	}
	for _, path := range []string{"", "a", "/é", "/%41", "/%zz", "/%2e.a", "//a", "/a/", "/a ", "/.a", "/a/./b", "/a/b/..", "/../a", "/a/%2E%2e/b", "/a//../.", "/" + strings.Repeat("a", 1023), "/" + strings.Repeat("a", 1024), "/" + strings.Repeat("é", 171)} {
		add(harness.Params{"path": path})
	}
	for _, pair := range [][2]string{{"", ""}, {"a", ""}, {" a", "b\t"}, {"é", `"€"`}, {"a", strings.Repeat("b", 4095)}, {"a", strings.Repeat("b", 4096)}, {"", strings.Repeat("b", 4096)}} {
		add(harness.Params{"name": pair[0], "value": pair[1]})
	}
	for _, sameSite := range []string{"None", "Lax", "Strict"} {
		add(harness.Params{"sameSite": sameSite})
		add(harness.Params{"sameSite": sameSite, "secure": true})
	}
	for _, expires := range []int64{-1, 1, time.Now().Unix() - 60, time.Now().Unix() + 3600, 253402300799, math.MaxInt64} {
		add(harness.Params{"expires": expires})
	}
	add(harness.Params{"name": "twin", "domain": ".twins.example", "secure": true, "httpOnly": true})
	add(harness.Params{"name": "twin", "domain": "www.twins.example"})
	return all
}

func TestAnImportIsWhatChromeKeeps(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0")
		odd := oddCookies()
		got := importInto(t, node, http.MethodPut, "odd", odd)
		if got.Imported+got.LeftOut != len(odd) || strings.Contains(fmt.Sprint(got.Warnings), "s3cret") {
			t.Errorf("%d cookies gave %+v", len(odd), got)
		}
		expectJarInSession(t, node, harness.Connect(t, node.URL("cookies=odd")), "odd", got.Imported)

		// Nor is one left out that Chrome takes. It puts one for a public suffix under another domain, which is not what was meant.
		plain := harness.Connect(t, node.URL())
		for _, c := range odd {
			_ = plain.Call("", "Storage.setCookies", harness.Params{"cookies": []harness.Params{c}}, nil) // it refuses many
		}
		stored := outlines(harness.Decode[cookieList](t, node.Get("/jars/odd")))
		for _, c := range cookiesOf(plain).Cookies {
			asGiven := slices.ContainsFunc(odd, func(given harness.Params) bool {
				return given["name"] == c.Name && (given["domain"] == c.Domain || c.Domain[0] == '.')
			})
			if kept := outlines(cookieList{[]cookie{c}})[0]; asGiven && !slices.Contains(stored, kept) {
				t.Errorf("Chrome keeps %.200s, which the jar lacks", kept)
			}
		}

		crowd := func(name string, count int, members harness.Params) (list []harness.Params) {
			for i := range count {
				c := harness.Params{"name": fmt.Sprintf("%s%03d", name, i), "value": "1", "domain": fmt.Sprintf("host%d.crowd.co.uk", i%3), "secure": true}
				maps.Copy(c, members)
				list = append(list, c)
			}
			return list
		}
		conn := harness.Connect(t, node.URL("cookies=crowd"))
		for _, step := range []struct {
			method          string
			cookies         []harness.Params
			imported, total int
		}{
			{http.MethodPost, crowd("a", 100, nil), 100, 100},
			{http.MethodPost, slices.Concat(crowd("b", 100, nil), crowd("a", 10, nil), crowd("a", 10, nil)), 90, 180},
			{http.MethodPut, slices.Concat(crowd("a", 100, nil), crowd("c", 100, nil)), 180, 180},
			{http.MethodPost, crowd("d", 200, harness.Params{"partitionKey": "https://one.example"}), 180, 360},
			{http.MethodPost, crowd("e", 11, harness.Params{"partitionKey": "https://two.example", "value": strings.Repeat("v", 1020)}), 10, 370},
		} {
			if got := importInto(t, node, step.method, "crowd", step.cookies); got.Imported != step.imported || got.Cookies != step.total {
				t.Fatalf("got %+v, want %d of %d", got, step.imported, step.total)
			}
			expectJarInSession(t, node, conn, "crowd", step.total)
		}

		// Partitioned cookies are outside the limit for all sites together, and a cookie that replaces another needs no room.
		many := crowd("p", 5, harness.Params{"partitionKey": "https://one.example"})
		for i := range 3301 {
			many = append(many, harness.Params{"name": fmt.Sprint("c", i), "value": "1", "domain": fmt.Sprintf("site%d.example", i%40)})
		}
		many = append(many, crowd("q", 5, harness.Params{"partitionKey": "https://one.example"})...)
		if got := importInto(t, node, http.MethodPut, "many", many); got.Imported != 3310 || got.LeftOut != 1 || !strings.Contains(fmt.Sprint(got.Warnings), "3300 cookies") {
			t.Errorf("%d cookies gave %+v", len(many), got)
		}
		many[5]["value"] = "2"
		if got := importInto(t, node, http.MethodPost, "many", append(crowd("new", 1, nil), many[5])); got.Imported != 1 || got.Cookies != 3310 {
			t.Errorf("two more gave %+v", got)
		}
		expectJarInSession(t, node, harness.Connect(t, node.URL("cookies=many")), "many", 3310)
	})
}

func TestALoginMadeWithCurlReachesAPage(t *testing.T) {
	t.Parallel()
	site, file := startShop(t), filepath.Join(t.TempDir(), "cookies.txt")
	site.HandleFunc("/more", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{"empty=", `quoted="a b"; Max-Age=3600; Path=/x`, "long=s3cret; Path=/" + strings.Repeat("a", 1024)}
	})
	node := harness.StartNode(t, "--warm-pages=0")
	harness.Start(t, exec.Command("curl", "-sS", "--noproxy", "*", "-c", file, site.URL+"/sign-in", site.URL+"/more")).Finish()
	command := harness.Start(t, exec.Command(harness.Binary(t), "jar", "import", "--url="+node.Addr, "shop", file))
	if command.Wait() != 0 || command.Stdout() != "imported 3 into shop, which now has 3; left out 1\n" ||
		!strings.Contains(command.Stderr(), `("long" for 127.0.0.1)`) || strings.Contains(command.Stderr(), "s3cret") {
		t.Errorf("%s%s", command.Stdout(), command.Stderr())
	}
	conn := harness.Connect(t, node.URL("cookies=shop"))
	if diff := cmp.Diff([]string{
		`"empty"="" 127.0.0.1 / secure=false httpOnly=false lasts=false `,
		`"quoted"="\"a b\"" 127.0.0.1 /x secure=false httpOnly=false lasts=true `,
		`"sid"="s3cret" 127.0.0.1 / secure=false httpOnly=true lasts=false `,
	}, outlines(cookiesOf(conn))); diff != "" {
		t.Error(diff)
	}
	waitUser(t, conn.NewPage(site.URL), "s3cret")
}
