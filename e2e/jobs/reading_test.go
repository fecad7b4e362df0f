package jobs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A stage is a site whose answers a test changes between runs.
type stage struct {
	*httptest.Server
	answers sync.Map
}

func startStage(t *testing.T) *stage {
	s := new(stage)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, _ := s.answers.Load(r.URL.Path)
		if serve, ok := answer.(http.HandlerFunc); ok {
			serve(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// show answers a path with content, and promises short bytes more than it sends.
func (s *stage) show(path, contentType, content string, short int) {
	s.answers.Store(path, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Length", fmt.Sprint(len(content)+short))
		fmt.Fprint(w, content)
	}))
}

func (s *stage) page(path, html string) { s.show(path, "text/html", html, 0) }

func TestAWatchSeesWhatAReaderSees(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		mailbox := startMailbox(t)
		node := start(t, append(mailbox.flags, "--chrome="+chrome)...).node
		each := func(name string, fields object, test func(c client, s *stage, watch string)) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c, s := client{t: t, node: node}, startStage(t)
				fields["url"], fields["paused"] = s.URL+"/", true
				test(c, s, c.watch(fields))
			})
		}
		diff := func(c client, watch string) string {
			c.t.Helper()
			return c.file(c.get(c.run(watch, "changed", 0)).Pages[0].Diff).Body
		}
		failure := func(c client, watch string) string {
			c.t.Helper()
			return c.get(c.run(watch, "failed", 0)).Pages[0].Error.Message
		}

		each("selectors", object{"format": "none", "include": []string{"h1", "#prcie", "#price", ".far", "img"}, "ignore": ".advert", "email": "ann@example.com"}, func(c client, s *stage, watch string) {
			page := `<h1>Kettle</h1><img><input id=price value=%d>` + strings.Repeat(`<section style="content-visibility:auto;height:900px"></section>`, 5) +
				`<section style="content-visibility:auto;height:900px"><div><template shadowrootmode=open><p class=far>Far %[1]d</template></div></section>`
			s.page("/", fmt.Sprintf(page, 10))
			if run := c.get(c.run(watch, "baseline", 0)); fmt.Sprint(run.Partial, run.Pages[0].Unmatched) != "1 [#prcie img .advert]" {
				c.t.Errorf("the run is %+v", run)
			}
			s.page("/", fmt.Sprintf(page, 7))
			expectIn(c.t, c.file(c.get(c.run(watch, "changed", 1)).Pages[0].Diff).Body, " Kettle\n-10\n-Far 10\n+7\n+Far 7\n")
			letter := receive(c.t, mailbox.letters)
			expectIn(c.t, letter.text, "No text matches #prcie\n", "+ Far 7")
			expectIn(c.t, letter.html, "<code>#prcie</code>", "<td>Far 7</td>")
		})
		each("a page that is cut or empty", object{"format": "none", "request": object{"bestAttempt": true}}, func(c client, s *stage, watch string) {
			s.page("/", "<p>One<p>Two")
			c.run(watch, "baseline", 0)
			s.show("/", "text/html", "<p>One", 6)
			expectIn(c.t, failure(c, watch), "only a part")
			for _, empty := range []string{"", `<div style="background:url(/x)"></div>`} {
				s.page("/", empty)
				expectIn(c.t, failure(c, watch), "no text")
			}
			s.page("/", "<p>One<p>Two")
			c.run(watch, "unchanged", 0)
		})
		each("frames", object{"format": "none"}, func(c client, s *stage, watch string) {
			s.page("/", `Shop<iframe src=/own></iframe><iframe src="`+strings.Replace(s.URL, "127.0.0.1", "localhost", 1)+`/advert"></iframe>`)
			s.page("/own", "Price 10")
			s.page("/advert", "Offer 1")
			c.run(watch, "baseline", 0)
			s.show("/own", "text/html", "Price", 3)
			expectIn(c.t, failure(c, watch), "/own is missing")
			s.page("/own", "")
			expectIn(c.t, failure(c, watch), "/own is missing, since it is empty")
			s.page("/own", "Price 7")
			s.page("/advert", "Offer 2")
			if got := diff(c, watch); !strings.HasSuffix(got, " Shop\n-Price 10\n+Price 7\n") {
				c.t.Errorf("the diff is %q", got)
			}
			c.send(http.StatusOK, http.MethodPatch, watch, object{"frames": "all"})
			c.run(watch, "baseline", 0)
			s.page("/advert", "Offer 3")
			expectIn(c.t, diff(c, watch), "-Offer 2\n+Offer 3\n")
		})
		each("a table beside a frame", object{"format": "none", "include": "table"}, func(c client, s *stage, watch string) {
			s.page("/", "<table><tr><td>a<td><td>5</table><iframe src=/other></iframe>")
			s.page("/other", "Other")
			c.run(watch, "baseline", 0)
			s.page("/", "<table><tr><td>a<td>5<td></table><iframe src=/other></iframe>")
			s.show("/other", "text/html", "Other", 3)
			expectIn(c.t, diff(c, watch), "-a – 5\n+a 5 –\n")
		})
		each("a PDF", object{}, func(c client, s *stage, watch string) {
			var document string
			publish := func(html string) {
				document = c.send(http.StatusOK, http.MethodPost, "/pdf", object{"html": html}).Body
				s.show("/", "application/pdf", document, 0)
			}
			publish("Price: 10")
			if c.file(c.get(c.run(watch, "baseline", 0)).Pages[0].Archive).Body != document {
				c.t.Error("the archive is not the PDF")
			}
			publish("Price: 7")
			expectIn(c.t, diff(c, watch), "-Price: 10\n+Price: 7\n")
		})
		each("XML", object{"format": "none", "include": "item > title"}, func(c client, s *stage, watch string) {
			s.show("/", "text/xml", "<rss><built>1</built><item><title>Old</title></item></rss>", 0)
			c.run(watch, "baseline", 0)
			s.show("/", "text/xml", "<rss><built>2</built><item><title>New</title></item></rss>", 0)
			expectIn(c.t, diff(c, watch), "@@\n-Old\n+New\n")
		})
	})
}
