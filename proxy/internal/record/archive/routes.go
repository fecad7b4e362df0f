package archive

import (
	"errors"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	listRoute   = "GET /records"
	recordRoute = "GET /records/{id}"
	fileRoute   = "GET /records/{id}/files/{name}"
	deleteRoute = "DELETE /records/{id}"
)

// AddOff has /records answer with why none are kept.
func AddOff(n *node.Node, why error) {
	for _, pattern := range []string{listRoute, recordRoute, fileRoute, deleteRoute} {
		n.Web.Handle(pattern, func(http.ResponseWriter, *http.Request, string) error {
			return fault.RecordsOff.Errorf("%v; ask a node that keeps them, or start this one without it", why)
		})
	}
}

type routes struct {
	*node.Node
	archive *Archive
}

func addRoutes(n *node.Node, a *Archive) {
	t := routes{n, a}
	n.Web.Handle(listRoute, func(w http.ResponseWriter, r *http.Request, caller string) error {
		return explain(t.serveList(w, r, caller))
	})
	n.Web.Handle(fileRoute, t.withRecord(t.serveFile))
	n.Web.Handle(deleteRoute, t.withRecord(t.serveDelete))
	asJSON := n.Web.Checked(t.withRecord(serveRecord))
	n.Web.HandleOpen(recordRoute, func(w http.ResponseWriter, r *http.Request, _ string) error {
		w.Header().Add("Vary", "Accept")
		if id := r.PathValue("id"); prefersHTML(r) && idPattern.MatchString(id) && n.Web.ServesDashboard(r) {
			sendToDashboard(w, r, id)
			return nil
		}
		return asJSON(w, r, "")
	})
}

func explain(err error) error {
	switch {
	case errors.Is(err, results.ErrGone):
		return fault.NotFound.Errorf("the file is no longer stored; its record may have just been deleted")
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, results.ErrUnavailable):
		return fault.RecordsUnavailable.Errorf("%v", err)
	}
	return err
}

// scope returns the tenant whose records a request is about, or "" for all.
func (t routes) scope(r *http.Request, caller string) (string, error) {
	if t.Tenants.IsAdmin(caller) {
		return r.URL.Query().Get(web.TenantParameter), nil
	}
	return t.Web.Subject(r, caller)
}

func (t routes) serveList(w http.ResponseWriter, r *http.Request, caller string) error {
	f, err := parseFilter(r.URL.Query())
	if err == nil {
		f.tenant, err = t.scope(r, caller)
	}
	if err != nil {
		return err
	}
	found, err := t.archive.search(r.Context(), f)
	if err == nil {
		web.WriteJSON(w, http.StatusOK, found)
	}
	return err
}

// withRecord finds the record that a path names, if the caller may see it.
func (t routes) withRecord(serve func(http.ResponseWriter, *http.Request, *stored) error) web.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, caller string) error {
		for name := range r.URL.Query() {
			if name != web.TokenParameter && name != web.TenantParameter {
				return fault.BadOption.Errorf("%s takes no parameter %.64q; leave it out", r.Pattern, name)
			}
		}
		tenant, err := t.scope(r, caller)
		var found *stored
		if id := r.PathValue("id"); err == nil && idPattern.MatchString(id) {
			found, err = t.archive.find(r.Context(), id)
		}
		switch {
		case err != nil:
			return explain(err)
		case found == nil || tenant != "" && tenant != found.Tenant:
			return fault.NotFound.Errorf("there is no record %.64q; it may have been deleted, have expired or have made room for newer ones", r.PathValue("id"))
		}
		return explain(serve(w, r, found))
	}
}

func serveRecord(w http.ResponseWriter, _ *http.Request, s *stored) error {
	web.WriteJSON(w, http.StatusOK, s.Record)
	return nil
}

func (t routes) serveDelete(w http.ResponseWriter, r *http.Request, s *stored) error {
	err := t.archive.delete(r.Context(), s.ID)
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (t routes) serveFile(w http.ResponseWriter, r *http.Request, s *stored) error {
	name := r.PathValue("name")
	for i, file := range s.Files {
		if file.Name == name && i < len(s.pieces) {
			return sendFile(w, r, file, t.archive.open(r.Context(), s.pieces[i]))
		}
	}
	return fault.NotFound.Errorf("the record has no file %.64q; GET /records/%s lists those that it has, once its session has ended", name, s.ID)
}

// sendFile first opens the file where it will most likely be read, so that a failure to do so is a refusal.
func sendFile(w http.ResponseWriter, r *http.Request, file File, content *content) error {
	defer content.Close()
	from, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Range"), "bytes="), "-")
	offset, _ := strconv.ParseUint(from, 10, 31)
	if err := content.openAt(int(offset)); err != nil {
		return err
	}
	header := w.Header()
	header.Set("Content-Type", file.Type)
	header.Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": file.Name}))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'; media-src 'self'")
	header.Set("Cache-Control", "private, no-store")
	header.Set("ETag", strconv.Quote(r.PathValue("id"))) // a file never changes
	if strings.Contains(r.Header.Get("Range"), ",") {    // each range would be another call to the bucket
		r = r.Clone(r.Context())
		r.Header.Del("Range")
	}
	http.ServeContent(w, r, "", time.Time{}, content)
	return nil
}

// prefersHTML reports whether a request ranks HTML above JSON, as a browser's address bar does.
func prefersHTML(r *http.Request) bool {
	quality := map[string]float64{}
	for accepted := range strings.SplitSeq(r.Header.Get("Accept"), ",") {
		mediaType, params, _ := mime.ParseMediaType(accepted)
		if q, err := strconv.ParseFloat(params["q"], 64); err == nil {
			quality[mediaType] = q
		} else {
			quality[mediaType] = 1
		}
	}
	return quality["text/html"] > max(quality["application/json"], quality["*/*"])
}

// sendToDashboard gives a relative address, so that it holds behind a prefix.
func sendToDashboard(w http.ResponseWriter, r *http.Request, id string) {
	up := "../"
	if path, _, _ := strings.Cut(r.RequestURI, "?"); strings.HasSuffix(path, "/") {
		up = "../../"
	}
	w.Header().Set("Location", up+"dashboard#/history/"+id)
	w.WriteHeader(http.StatusSeeOther)
}
