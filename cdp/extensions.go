package cdp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Extension is one of the operator's, unpacked, that a dedicated session runs.
//
// Deprecated: only browserpool's own packages have a use for it.
type Extension struct {
	// Option is the name by which a session asks for it. Clients are told that in place of Dir.
	Option, Dir string
	// ID is the one that Chrome will give it. Name and Version are its manifest's.
	ID, Name, Version string
}

// ErrNoExtensions is the error of a Chrome that can load none.
//
// Deprecated: only browserpool's own packages have a use for it.
var ErrNoExtensions = errors.New("this Chrome cannot load extensions, as the headless shell cannot")

var operatorsChoice = rule{verdict: refused, why: "would choose what runs in the server's Chrome; " +
	"have the operator name the extension with --extension NAME=DIR, and connect with ?extension=NAME"}

// loadExtensions goes by the protocol, since branded Chrome ignores --load-extension. The session's
// default context must exist by now, or the extensions' workers would belong to nobody.
func (s *Session) loadExtensions(ctx context.Context) error {
	for _, e := range s.config.Extensions {
		if !s.main.real {
			return errors.New("this Chrome does not name its default context, where extensions run; upgrade it")
		}
		loaded, err := roundTrip[struct {
			ID string `json:"id"`
		}](ctx, s.mux, "Extensions.loadUnpacked", struct {
			Path      string `json:"path"`
			Incognito bool   `json:"enableInIncognito"` // as the contexts that a client creates are
		}{e.Dir, true})
		switch refusal, refused := errors.AsType[*protocolError](err); {
		case refused && refusal.Code == codeMethodNotFound:
			return ErrNoExtensions
		case refused:
			return fmt.Errorf("the extension %s does not load: %s", e.Option, strings.ReplaceAll(refusal.Message, e.Dir, e.Option))
		case err != nil:
			return err
		case loaded.ID != e.ID:
			return fmt.Errorf("the extension %s has the id %s in Chrome, and not %s; check the key in its manifest", e.Option, loaded.ID, e.ID)
		}
	}
	return nil
}

func getExtensions(cmd *command) error {
	type info struct {
		ID      string `json:"id"`
		Name    string `json:"name"`
		Version string `json:"version"`
		Path    string `json:"path"`
		Enabled bool   `json:"enabled"`
	}
	var list struct {
		Extensions []info `json:"extensions"`
	}
	for _, e := range cmd.conn.session.config.Extensions {
		list.Extensions = append(list.Extensions, info{e.ID, e.Name, e.Version, e.Option, true})
	}
	cmd.answer(list)
	return nil
}

// isExtensions reports whether url is in one of the session's extensions.
func (s *Session) isExtensions(url string) bool {
	return slices.ContainsFunc(s.config.Extensions, func(e Extension) bool {
		return strings.HasPrefix(url+"/", "chrome-extension://"+e.ID+"/")
	})
}

// isExtensionsOwn reports whether a new tab has what an extension keeps for itself, such as its one offscreen
// document. That takes no page token. Chrome (156) announces it with no URL, just as it does a hidden page.
func (t *target) isExtensionsOwn() bool {
	s, expected := t.owner(), t.context.expected
	return s != nil && len(s.config.Extensions) > 0 && t.info.Type != typePage && t.info.OpenerID == "" &&
		(len(expected) == 0 || !isTrue(expected[0].params.Hidden))
}

// isBarredTo reports whether t runs an extension's code and c is a joiner. The extension's own
// connection is free of the rules for joiners, and would outlast this one.
func (t *target) isBarredTo(c *Conn) bool {
	if c.joiner == nil {
		return false
	}
	return t.extensions || t.page != nil && t.page.isBarredTo(c) || c.session.isExtensions(strings.TrimPrefix(t.info.URL, "blob:"))
}

// stayOutOfExtensions is a [joinerGuard] for the commands that open a URL.
func stayOutOfExtensions(cmd *command, next func(*command) error) error {
	if url, _ := param[string](cmd, "url"); cmd.conn.session.isExtensions(url) { // next tells of a bad one
		return errHoldersExtensions
	}
	return next(cmd)
}
