package cache

import (
	"net/http"
	"testing"
)

const mustValidate = "?Cache-Control=no-cache&Etag=%221%22"

func TestAValidationAcrossOriginsNeedsNoPreflight(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	o.HandleFunc("OPTIONS /", func(w http.ResponseWriter, _ *http.Request) {
		t.Error("the site got a preflight")
		w.WriteHeader(http.StatusMethodNotAllowed)
	})
	for range 2 {
		b := open(t, node.URL(shared), o.otherSite()+"/")
		b.expect(o.URL+"/a.js"+mustValidate+"&Access-Control-Allow-Origin=*", "1", `crossOrigin: "anonymous"`)
		b.leave(node)
	}
	waitMetric(t, node, 1, "requests_total", `outcome="revalidated"`)
}

func TestAValidationThatIsRedirectedGetsTheNewFile(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	o.HandleFunc("/old.js", func(w http.ResponseWriter, r *http.Request) {
		if len(o.seen(r.URL.Path)) == 1 {
			o.serveFile(w, r)
		} else {
			http.Redirect(w, r, "/new.js"+mustValidate, http.StatusFound)
		}
	})
	visit(t, node, o.URL+"/", "/old.js"+mustValidate, "1", shared)
	visit(t, node, o.URL+"/", "/old.js"+mustValidate, "1", shared)
	if seen := o.seen("/new.js"); len(seen) != 1 || seen[0].Get("If-None-Match") != "" {
		t.Errorf("the requests for the new file were %v", seen)
	}
}
