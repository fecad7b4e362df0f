package cookies

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// maxStateBytes leaves room for the localStorage that a storageState may have.
const maxStateBytes = 64 << 20

func (f *feature) addRoutes() {
	f.Web.Handle("GET /jars", f.listJars)
	f.handleJar("GET /jars/{name}", f.exportJar)
	f.handleJar("PUT /jars/{name}", f.importJar)
	f.handleJar("POST /jars/{name}", f.importJar)
	f.handleJar("DELETE /jars/{name}", f.deleteJar)
}

// handleJar finds out which jar a request is about, and words the handler's errors.
func (f *feature) handleJar(pattern string, handler func(http.ResponseWriter, *http.Request, jar.ID) error) {
	f.Web.Handle(pattern, func(w http.ResponseWriter, r *http.Request, caller string) error {
		tenant, err := f.Web.Subject(r, caller)
		if err != nil {
			return err
		}
		name := r.PathValue("name")
		if err := session.CheckName(name); err != nil {
			return fault.BadOption.Errorf("%.64q is not a jar's name: %v", name, err)
		}
		err = handler(w, r, jar.ID{Tenant: tenant, Name: name})
		switch _, refused := errors.AsType[*fault.Error](err); {
		case err == nil, refused, r.Context().Err() != nil:
			return err
		case errors.Is(err, jar.ErrNotFound):
			return fault.NotFound.Errorf("the tenant %.64q has no jar named %q; GET /jars lists those that there are", tenant, name)
		case errors.Is(err, jar.ErrFull):
			return fault.JarFull.Errorf("%v", err)
		default:
			return jarUnavailable(name, err)
		}
	})
}

func (f *feature) listJars(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := f.Web.Subject(r, caller)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	list, err := f.jars.List(ctx, tenant)
	if err != nil {
		return fault.JarUnavailable.Errorf("the jars cannot be listed: %v", err)
	}
	web.WriteJSON(w, http.StatusOK, struct {
		Jars []jar.Summary `json:"jars"`
	}{list})
	return nil
}

func (f *feature) exportJar(w http.ResponseWriter, r *http.Request, id jar.ID) error {
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	cookies, err := f.jars.Cookies(ctx, id)
	if err == nil {
		web.WriteJSON(w, http.StatusOK, jar.Export(cookies))
	}
	return err
}

// importJar adds to a jar on POST, and replaces it on PUT.
func (f *feature) importJar(w http.ResponseWriter, r *http.Request, id jar.ID) error {
	file, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxStateBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fault.JarFull.Errorf(`the file is larger than %d MiB; leave out its "origins"`, maxStateBytes>>20)
	} else if err != nil {
		return fault.BadCookies.Errorf("the file did not arrive whole (%v); send it again", err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	replace := r.Method == http.MethodPut
	var staying []cdp.Cookie
	if !replace {
		if staying, err = f.jars.Cookies(ctx, id); err != nil && !errors.Is(err, jar.ErrNotFound) {
			return err
		}
	}
	imported, err := jar.Import(file, staying)
	if err != nil {
		return fault.BadCookies.Errorf("%v", err)
	}
	if f.dir != "" {
		if err := disk.Measure(f.dir).Room(0); err != nil {
			return err
		}
	}
	summary, err := f.jars.Put(ctx, id, imported.Cookies, replace)
	if err != nil {
		return err
	}
	f.Log.Info("jar imported", "jar", id.Name, "tenant", id.Tenant, "cookies", len(imported.Cookies), "client", f.Web.Client(r))
	web.WriteJSON(w, http.StatusOK, struct {
		jar.Summary
		Imported int      `json:"imported"`
		LeftOut  int      `json:"leftOut"`
		Warnings []string `json:"warnings,omitempty"`
	}{summary, len(imported.Cookies), imported.LeftOut, imported.Warnings})
	return nil
}

func (f *feature) deleteJar(w http.ResponseWriter, r *http.Request, id jar.ID) error {
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	if err := f.jars.Delete(ctx, id); err != nil {
		return err
	}
	f.Log.Info("jar deleted", "jar", id.Name, "tenant", id.Tenant, "client", f.Web.Client(r))
	w.WriteHeader(http.StatusNoContent)
	return nil
}
