package profiles

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// newsInterval keeps an answer that stays open from being cut off as idle.
	newsInterval = 15 * time.Second
)

// A reservation is a profile that no session has, and for which sessions wait in the queue.
type reservation struct {
	*pool.Reservation
	folder profile.Folder
	resume func()
}

// reserve waits until the profile is free or ctx ends.
func (p *profiles) reserve(ctx context.Context, tenant string, key profile.Key) (*reservation, error) {
	folder, err := p.claim(ctx, tenant, key)
	if errors.Is(err, errNotNow) {
		return nil, fault.NotReady.Errorf("node %s could not claim the profile %q; retry", p.Name, key.Name())
	}
	if err != nil {
		return nil, err
	}
	// The queue first: a session that the pool turns back must find it closed.
	resume := p.Limiter.HoldBack(tenant, key.Name())
	reserved, err := p.Pool.Reserve(ctx, string(folder))
	if err != nil {
		resume()
		return nil, cmp.Or(ctx.Err(), profileRefusal(key.Name(), err), err)
	}
	return &reservation{reserved, folder, resume}, nil
}

func (r *reservation) release() {
	r.Release()
	r.resume()
}

// lendProfile holds a reservation for as long as the request lasts, and then until the folder is free.
func (p *profiles) lendProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	if p.store == nil {
		return p.keepsNoProfiles()
	}
	if err := cmp.Or(p.Pool.CheckDisk(), p.checkSeal(key)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(p.Sessions.Closing(), cancel)()
	_, _ = io.Copy(io.Discard, io.LimitReader(r.Body, web.MaxHeaderBytes)) // until then, net/http would not see the caller leave

	news := startNews(w)
	where := profileNews{State: "waiting", Node: p.Name, Dir: string(p.store.Folder(key))}
	news.tell(where)
	var reserved *reservation
	err := news.while(p.Log, func() (err error) {
		reserved, err = p.reserve(ctx, tenant, key)
		return err
	})
	if err == nil {
		defer reserved.release()
		if err = reserved.folder.Make(); err == nil {
			err = reserved.Lend()
		}
	}
	if err == nil {
		log := p.Log.With("profile", key.Name(), "tenant", tenant)
		log.Info("profile reserved", "client", p.Web.Client(r))
		where.State = "reserved"
		news.tell(where)
		_ = news.while(p.Log, func() error { <-ctx.Done(); return nil })
		if err := reserved.Reclaim(p.Sessions.Closing()); err == nil {
			log.Info("profile given back")
		} else if p.Sessions.Closing().Err() == nil {
			log.Error("cannot take a profile back", "error", err)
		}
	}
	if p.Sessions.Closing().Err() != nil {
		err = session.ErrDraining
	}
	news.end(p.Web, r, err)
	return nil
}

// profileNews is one line of an answer that stays open.
type profileNews struct {
	State     string       `json:"state"`
	Node      string       `json:"node,omitempty"`
	Dir       string       `json:"dir,omitempty"`
	URL       string       `json:"url,omitempty"`
	ExpiresAt time.Time    `json:"expiresAt,omitzero"`
	Error     *fault.Error `json:"error,omitempty"`
}

// newsWriter ignores failures: a caller who has left ends the request's context.
type newsWriter struct{ w http.ResponseWriter }

func startNews(w http.ResponseWriter) newsWriter {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	return newsWriter{w}
}

func (n newsWriter) tell(news profileNews) {
	line, _ := json.Marshal(news) // it holds only text and a time of ours
	n.writeLine(line)
}

func (n newsWriter) writeLine(line []byte) {
	_, _ = n.w.Write(append(line, '\n'))
	_ = http.NewResponseController(n.w).Flush()
}

// while writes empty lines until wait returns.
func (n newsWriter) while(log *slog.Logger, wait func() error) error {
	done := make(chan error)
	go func() { done <- contain.Run(log, wait) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(newsInterval):
			n.writeLine(nil)
		}
	}
}

func (n newsWriter) end(routes *web.Router, r *http.Request, err error) {
	if err == nil {
		n.tell(profileNews{State: "done"})
	} else {
		n.tell(profileNews{State: "failed", Error: routes.Refuse(r, err)})
	}
}
