package browserbase

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// jarTimeout bounds a request about a context, and copying one into a browser.
	jarTimeout = 20 * time.Second
	// maxNameBytes is what fits in a jar's name, beside the rest.
	maxNameBytes = 72
	// profilePrefix begins a context's id that names a profile, for a login that cookies alone do not carry.
	profilePrefix = "profile:"
)

// madeHere matches the name of a jar that was created as a context. It has all that a jar does not: the version of
// this spelling, when it was made, and the name that it was given.
var madeHere = regexp.MustCompile(`^ctx1-([0-9]{13})-[a-z2-7]{12}(?:\.([\w-]+))?$`)

// A contextDescription is a context as the SDK has it.
type contextDescription struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	ProjectID string    `json:"projectId"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// describeContext takes any jar. One that was made otherwise is as old as its last change.
func describeContext(tenant string, summary jar.Summary) contextDescription {
	told := contextDescription{ID: summary.Name, ProjectID: tenant, CreatedAt: summary.UpdatedAt, UpdatedAt: summary.UpdatedAt}
	if parts := madeHere.FindStringSubmatch(summary.Name); parts != nil {
		millis, _ := strconv.ParseInt(parts[1], 10, 64)
		name, _ := base64.RawURLEncoding.DecodeString(parts[2])
		told.CreatedAt, told.Name = time.UnixMilli(millis).UTC(), string(name)
	}
	return told
}

func (d *dialect) addContexts() {
	d.copies = fleet.Offer(d.Fleet, "POST /browserbase/context", func(ctx context.Context, asked url.Values) (fleet.Receipt, error) {
		err := d.copyContext(ctx, session.Key{Tenant: asked.Get(web.TenantParameter), Name: asked.Get("name")}, asked.Get("jar"))
		if ctx.Err() != nil {
			return fleet.Receipt{}, ctx.Err()
		}
		return d.Fleet.ReceiptOf(err), nil
	})
	d.writers = fleet.Offer(d.Fleet, "GET /browserbase/writers", d.awaitOwnWriters)
	d.handle("POST /v1/contexts", d.createContext)
	d.handle("GET /v1/contexts/{id}", func(w http.ResponseWriter, r *http.Request, tenant string) error {
		told, err := d.findContext(r.Context(), tenant, r.PathValue("id"))
		if err == nil {
			web.WriteJSON(w, http.StatusOK, told)
		}
		return err
	})
	d.handle("DELETE /v1/contexts/{id}", func(w http.ResponseWriter, r *http.Request, tenant string) error {
		err := onJar(r.Context(), jar.ID{Tenant: tenant, Name: r.PathValue("id")}, d.jars.Delete)
		if err == nil {
			d.Log.Info("jar deleted", "jar", r.PathValue("id"), "tenant", tenant, "client", d.Web.Client(r))
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	})
}

// onJar bounds some work on a jar, and words its failure.
func onJar(ctx context.Context, id jar.ID, work func(context.Context, jar.ID) error) error {
	if strings.HasPrefix(id.Name, profilePrefix) {
		return fault.BadOption.Errorf("a profile is not served here; use /profiles/NAME")
	}
	bounded, cancel := context.WithTimeout(ctx, jarTimeout)
	defer cancel()
	err := jar.ErrNotFound
	if session.CheckName(id.Name) == nil {
		err = work(bounded, id)
	}
	switch {
	case err == nil, ctx.Err() != nil, disk.IsFull(err), errors.As(err, new(*fault.Error)):
		return err
	case errors.Is(err, jar.ErrNotFound):
		return fault.NotFound.Errorf("there is no context with the id %.128q; create one, or see GET /jars", id.Name)
	case errors.Is(err, jar.ErrFull):
		return fault.JarFull.Errorf("%v", err)
	}
	return fault.JarUnavailable.Errorf("the context %q is not available: %v", id.Name, err)
}

func (d *dialect) createContext(w http.ResponseWriter, r *http.Request, tenant string) error {
	var given struct {
		Name      string `json:"name"`
		ProjectID string `json:"projectId"`
	}
	if err := readBody(w, r, &given); err != nil {
		return err
	}
	name, id := strings.TrimSpace(given.Name), fmt.Sprintf("ctx1-%013d-%s", time.Now().UnixMilli(), strings.ToLower(rand.Text()[:12]))
	if len(name) > maxNameBytes {
		return badField("name", fmt.Sprintf("%d bytes at most", maxNameBytes))
	} else if name != "" {
		id += "." + base64.RawURLEncoding.EncodeToString([]byte(name))
	}
	return onJar(r.Context(), jar.ID{Tenant: tenant, Name: id}, func(ctx context.Context, id jar.ID) error {
		if err := d.checkUnused(ctx, tenant, name); err != nil {
			return err
		}
		summary, err := d.jars.Put(ctx, id, nil, false)
		if err == nil {
			web.WriteJSON(w, http.StatusCreated, describeContext(tenant, summary))
		}
		return err
	})
}

func (d *dialect) checkUnused(ctx context.Context, tenant, name string) error {
	if name == "" {
		return nil
	}
	ids, err := d.jars.Names(ctx, tenant)
	if i := slices.IndexFunc(ids, func(id string) bool {
		return strings.EqualFold(describeContext(tenant, jar.Summary{Name: id}).Name, name)
	}); i >= 0 {
		return fault.NameInUse.Errorf("the context %s has that name; use it, or choose another name", ids[i])
	}
	return err
}

func (d *dialect) findContext(ctx context.Context, tenant, name string) (told contextDescription, err error) {
	err = onJar(ctx, jar.ID{Tenant: tenant, Name: name}, func(ctx context.Context, id jar.ID) error {
		summary, err := d.jars.Describe(ctx, id)
		told = describeContext(tenant, summary)
		return err
	})
	return told, err
}

// isJar reports whether a context's id, which may be empty, names one.
func isJar(id string) bool { return id != "" && !strings.HasPrefix(id, profilePrefix) }

// lendContext gives a new session a copy of a jar's cookies. It does not join the jar, so nothing goes back.
func (d *dialect) lendContext(s *session.Session, id string) error {
	receipt, err := d.copies.Ask(s.Context(), s.Node(), url.Values{web.TenantParameter: {s.Tenant}, "name": {s.Name}, "jar": {id}})
	return cmp.Or(err, receipt.Err()) // a host of a release that cannot do it is unreachable, so the session goes elsewhere
}

func (d *dialect) copyContext(ctx context.Context, key session.Key, name string) error {
	h := d.Sessions.Running(key)
	if h == nil {
		return session.NoBrowser(errors.New("the session ended as it began"))
	}
	return onJar(ctx, jar.ID{Tenant: h.Tenant, Name: name}, func(ctx context.Context, id jar.ID) error {
		cookies, err := d.jars.Cookies(ctx, id)
		if err != nil || len(cookies) == 0 {
			return err
		}
		if err := h.Lease.Session().SetCookies(ctx, cookies); err != nil {
			return session.NoBrowser(err)
		}
		return nil
	})
}

// awaitWriters lets sessions that are ending put their last cookies in a context. A node that does not answer holds nobody up for long.
func (d *dialect) awaitWriters(ctx context.Context, tenant, id string) {
	nodes, _ := d.makers(ctx)
	d.writers.AskAll(ctx, nodes, url.Values{web.TenantParameter: {tenant}, "jar": {id}})
}

func (d *dialect) awaitOwnWriters(ctx context.Context, asked url.Values) (struct{}, error) {
	for _, b := range d.bookings.of(asked.Get(web.TenantParameter)) {
		if b.options.Cookies == asked.Get("jar") && b.ctx.Err() != nil {
			b.awaitEnd(ctx)
		}
	}
	return struct{}{}, nil
}
