package profiles

import (
	"errors"
	"net/http"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
)

// archiveTimeout bounds an archive's way to or from its client.
const archiveTimeout = 30 * time.Minute

func (p *profiles) exportProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	return p.whileReserved(r.Context(), tenant, key, func(folder profile.Folder) error {
		if !folder.Exists() {
			return noProfile(key)
		}
		if err := p.checkSeal(key); err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/gzip")
		w.Header().Set("Content-Disposition", `attachment; filename="`+key.Name()+`.tar.gz"`)
		w.Header().Set("Cache-Control", "no-store")
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(archiveTimeout)) // every connection of ours has deadlines
		if err := folder.Export(p.Keys, w); err != nil {
			p.Log.Warn("export of a profile broke off", "profile", key.Name(), "tenant", tenant, "error", err)
			panic(http.ErrAbortHandler) // so that the client doesn't take the part for the whole
		}
		p.Log.Info("profile exported", "profile", key.Name(), "tenant", tenant)
		return nil
	})
}

func (p *profiles) importProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	if p.store == nil {
		return p.keepsNoProfiles()
	}
	checkNew := func(folder profile.Folder) error {
		if folder.Exists() && !isSet(r, "replace") {
			return fault.ProfileExists.Errorf("there is a profile named %q; choose another name, or overwrite it with --replace or ?replace=true", key.Name())
		}
		return nil
	}
	folder := p.store.Folder(key)
	if err := checkNew(folder); err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(archiveTimeout)) // every connection of ours has deadlines
	unpacked, err := folder.Unpack(p.Keys, r.Body)
	if errors.Is(err, profile.ErrBadArchive) {
		return fault.BadArchive.Errorf("%v", err)
	}
	if err != nil {
		return err
	}
	defer unpacked.Discard()
	return p.whileReserved(r.Context(), tenant, key, func(folder profile.Folder) error {
		if err := checkNew(folder); err != nil {
			return err
		}
		if err := unpacked.Install(); err != nil {
			return err
		}
		p.Log.Info("profile imported", "profile", key.Name(), "tenant", tenant)
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
}
