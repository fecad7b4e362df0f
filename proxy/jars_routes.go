package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/jar"
)

// maxStateBytes leaves room for the localStorage that a storageState may have.
const maxStateBytes = 64 << 20

func (s *Server) addJarRoutes() {
	s.Handle("GET /jars", s.listJars)
	s.handleJar("GET /jars/{name}", s.exportJar)
	s.handleJar("PUT /jars/{name}", s.importJar)
	s.handleJar("POST /jars/{name}", s.importJar)
	s.handleJar("DELETE /jars/{name}", s.deleteJar)
}

// handleJar finds out which jar a request is about, and words the handler's errors.
func (s *Server) handleJar(pattern string, handler func(http.ResponseWriter, *http.Request, jar.ID) error) {
	s.Handle(pattern, func(w http.ResponseWriter, r *http.Request, caller string) error {
		tenant, err := s.subject(r, caller)
		if err != nil {
			return err
		}
		name := r.PathValue("name")
		if err := parseJar(new(Options), name); err != nil {
			return fault.BadOption.Errorf("%.64q is not %v", name, err)
		}
		err = handler(w, r, jar.ID{Tenant: tenant, Name: name})
		switch _, refused := errors.AsType[*Error](err); {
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

func (s *Server) listJars(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := s.subject(r, caller)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	list, err := s.jars.List(ctx, tenant)
	if err != nil {
		return fault.JarUnavailable.Errorf("the jars cannot be listed: %v", err)
	}
	writeJSON(w, http.StatusOK, struct {
		Jars []jar.Summary `json:"jars"`
	}{list})
	return nil
}

func (s *Server) exportJar(w http.ResponseWriter, r *http.Request, id jar.ID) error {
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	cookies, err := s.jars.Cookies(ctx, id)
	if err == nil {
		writeJSON(w, http.StatusOK, jar.Export(cookies))
	}
	return err
}

// importJar adds to a jar on POST, and replaces it on PUT.
func (s *Server) importJar(w http.ResponseWriter, r *http.Request, id jar.ID) error {
	file, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxStateBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fault.JarFull.Errorf(`the file is larger than %d MiB; leave out its "origins"`, maxStateBytes>>20)
	} else if err != nil {
		return fault.BadCookies.Errorf("the file did not arrive whole (%v); send it again", err)
	}
	cookies, warnings, err := jar.Import(file)
	if err != nil {
		return fault.BadCookies.Errorf("%v", err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	summary, err := s.jars.Put(ctx, id, cookies, r.Method == http.MethodPut)
	if err != nil {
		return err
	}
	s.log.Info("jar imported", "jar", id.Name, "tenant", id.Tenant, "cookies", len(cookies), "client", s.address.client(r))
	writeJSON(w, http.StatusOK, struct {
		jar.Summary
		Imported int      `json:"imported"`
		Warnings []string `json:"warnings,omitempty"`
	}{summary, len(cookies), warnings})
	return nil
}

func (s *Server) deleteJar(w http.ResponseWriter, r *http.Request, id jar.ID) error {
	ctx, cancel := context.WithTimeout(r.Context(), jarTimeout)
	defer cancel()
	if err := s.jars.Delete(ctx, id); err != nil {
		return err
	}
	s.log.Info("jar deleted", "jar", id.Name, "tenant", id.Tenant, "client", s.address.client(r))
	w.WriteHeader(http.StatusNoContent)
	return nil
}
