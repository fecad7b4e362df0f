package devtools

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/query"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	blankPage = "about:blank"

	// pageURLParameter carries a placeholder's URL in its socket's address, so
	// that any node can open it.
	pageURLParameter = "url"
	maxPageURLBytes  = 16 << 10

	// placeholderPrefix tells a placeholder's id from that of a real target,
	// which is private to its session and has no socket of its own.
	placeholderPrefix = "B9001000"

	// Placeholders from /json/new are listed for this long, and this many at most.
	placeholderTTL  = 5 * time.Minute
	maxPlaceholders = 1000
)

var placeholderID = regexp.MustCompile("^" + placeholderPrefix + "[0-9A-F]{24}$")

// A placeholder stands for a page that opens, in a session of its own, when a
// page-level client connects to it. Until then it takes no token.
type placeholder struct {
	id, url        string
	tenant, client string
	made           time.Time
}

func (d *Door) newPlaceholder(r *http.Request, tenant, pageURL string) placeholder {
	var random [12]byte
	rand.Read(random[:])
	return placeholder{fmt.Sprintf("%s%X", placeholderPrefix, random), pageURL, tenant, d.Web.Client(r), time.Now()}
}

// placeholders are those that /json/new made and nobody has connected to. They
// are kept only because chrome-remote-interface looks an id up in /json/list.
type placeholders struct {
	mu   sync.Mutex
	kept []placeholder // oldest first
}

func (p *placeholders) add(page placeholder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.kept) == maxPlaceholders {
		p.kept = slices.Delete(p.kept, 0, 1)
	}
	p.kept = append(p.kept, page)
}

func (p *placeholders) of(tenant, client string) []placeholder {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept = slices.DeleteFunc(p.kept, func(page placeholder) bool { return time.Since(page.made) > placeholderTTL })
	return slices.DeleteFunc(slices.Clone(p.kept), func(page placeholder) bool { return page.tenant != tenant || page.client != client })
}

// take forgets a placeholder and returns its URL, if it was kept.
func (p *placeholders) take(tenant, id string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.kept, func(page placeholder) bool { return page.tenant == tenant && page.id == id })
	if i < 0 {
		return ""
	}
	pageURL := p.kept[i].url
	p.kept = slices.Delete(p.kept, i, i+1)
	return pageURL
}

type pageDescription struct {
	Description string `json:"description"`
	ID          string `json:"id"`
	Title       string `json:"title"`
	Type        string `json:"type"`
	URL         string `json:"url"`
	Socket      string `json:"webSocketDebuggerUrl"`
}

func (d *Door) describe(r *http.Request, page placeholder, query url.Values) pageDescription {
	if page.url != blankPage {
		query = maps.Clone(query)
		query.Set(pageURLParameter, page.url)
	}
	return pageDescription{ID: page.id, Title: page.url, Type: "page", URL: page.url, Socket: d.Web.SocketURL(r, "/devtools/page/"+page.id, query)}
}

// listPages puts a fresh placeholder first, since that is the one that clients pick.
func (d *Door) listPages(w http.ResponseWriter, r *http.Request, tenant string) error {
	query, options, err := d.connectQuery(r, tenant, r.URL.RawQuery)
	if err != nil {
		return err
	}
	if options.Join {
		return d.listTargets(w, r, session.Key{Tenant: options.Tenant, Name: options.Name}, query)
	}
	fresh := d.newPlaceholder(r, tenant, blankPage)
	list := []pageDescription{d.describe(r, fresh, query)}
	for _, page := range d.pages.of(tenant, fresh.client) {
		list = append(list, d.describe(r, page, query))
	}
	web.WriteJSON(w, http.StatusOK, list)
	return nil
}

func (d *Door) newPage(w http.ResponseWriter, r *http.Request, tenant string) error {
	_, asSent, _ := strings.Cut(r.RequestURI, "?") // to a page's site, a semicolon and its escape may differ
	pageURL, options := splitNewPageQuery(asSent)
	query, parsed, err := d.connectQuery(r, tenant, options)
	if err != nil {
		return err
	}
	if parsed.Join {
		return fault.BadOption.Errorf(`option "join" cannot go with /json/new; join at the path /, and send Target.createTarget`)
	}
	if err := d.checkPageURL(pageURL); err != nil {
		return err
	}
	page := d.newPlaceholder(r, tenant, pageURL)
	d.pages.add(page)
	web.WriteJSON(w, http.StatusOK, d.describe(r, page, query))
	return nil
}

// splitNewPageQuery parts the query of /json/new, which to Chrome is a URL,
// percent-encoded or not, from the connection options before and after it.
func splitNewPageQuery(raw string) (pageURL, options string) {
	isOption := func(part string) bool {
		name, _, _ := strings.Cut(part, "=")
		return query.Has(name) || name == "launch" || name == "trackingId"
	}
	parts := strings.Split(raw, "&")
	first, end := 0, len(parts)
	for first < end && isOption(parts[first]) {
		first++
	}
	for first < end && isOption(parts[end-1]) {
		end--
	}
	pageURL = strings.Join(parts[first:end], "&")
	if decoded, err := url.PathUnescape(pageURL); err == nil && !strings.Contains(pageURL, "://") {
		pageURL = decoded
	}
	return cmp.Or(pageURL, blankPage), strings.Join(slices.Concat(parts[:first], parts[end:]), "&")
}

func (d *Door) checkPageURL(pageURL string) error {
	if len(pageURL) > maxPageURLBytes {
		return fault.BadOption.Errorf("the page's URL is over %d bytes; open a blank page and use Page.navigate", maxPageURLBytes)
	}
	if err := cdp.CheckURL(pageURL, d.HostFiles); err != nil {
		return fault.BadOption.Errorf("%v", err)
	}
	return nil
}

// claimPage returns the placeholder that r connects to, and takes its URL out of query.
func (d *Door) claimPage(r *http.Request, tenant string, query url.Values) (placeholder, error) {
	id, err := pageID(r)
	if err != nil {
		return placeholder{}, err
	}
	page := placeholder{id: id, url: cmp.Or(query.Get(pageURLParameter), d.pages.take(tenant, id), blankPage)}
	query.Del(pageURLParameter)
	return page, d.checkPageURL(page.url)
}

func pageID(r *http.Request) (string, error) {
	// chrome-remote-interface escapes a query that alterPath adds into the socket's path.
	id, _, _ := strings.Cut(r.PathValue("page"), "?")
	if !placeholderID.MatchString(id) {
		return "", fault.NotFound.Errorf("there is no page %.64q; take an id from /json/list or /json/new, or reach a session's own targets with Target.attachToTarget", id)
	}
	return id, nil
}

// activatePage has nothing to do: a placeholder's page is alone in its window.
func (d *Door) activatePage(w http.ResponseWriter, r *http.Request, _ string) error {
	if _, err := pageID(r); err != nil {
		return err
	}
	fmt.Fprint(w, "Target activated")
	return nil
}

// closePage succeeds for a page that has gone, since scripts disconnect first and close it afterwards.
func (d *Door) closePage(w http.ResponseWriter, r *http.Request, tenant string) error {
	id, err := pageID(r)
	if err != nil {
		return err
	}
	d.pages.take(tenant, id)
	d.Sessions.End(fault.EndPageClosed, func(t *session.Terms) bool { return t.Tenant == tenant && t.Page == id })
	fmt.Fprint(w, "Target is closing")
	return nil
}
