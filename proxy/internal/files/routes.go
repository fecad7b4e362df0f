package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/folder"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

func (f *Files) addRoutes() {
	for pattern, handler := range map[string]func(*session.Hosted, http.ResponseWriter, *http.Request) error{
		"GET /sessions/{name}/files":              f.listFiles,
		"PUT /sessions/{name}/files/{file...}":    f.putFile,
		"GET /sessions/{name}/files/{file...}":    f.getFile,
		"DELETE /sessions/{name}/files/{file...}": f.deleteFile,
	} {
		f.AtSession(pattern, func(w http.ResponseWriter, r *http.Request, key session.Key) error {
			h := f.Sessions.Running(key)
			if h == nil {
				return fault.NotFound.Errorf("the session %.128q is not running, so it has no folder; connect first, and wait out the queue", key.Name)
			}
			return Refusal(r.PathValue("file"), handler(h, w, r))
		})
	}
}

func (f *Files) listFiles(h *session.Hosted, w http.ResponseWriter, _ *http.Request) error {
	web.WriteJSON(w, http.StatusOK, struct {
		Files []folder.File `json:"files"`
	}{f.FolderOf(h).List()})
	return nil
}

func (f *Files) putFile(h *session.Hosted, w http.ResponseWriter, r *http.Request) error {
	defer transfer(h, w)()
	var modified time.Time
	if text := r.URL.Query().Get("modified"); text != "" {
		milliseconds, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return fault.BadOption.Errorf(`option "modified" is %.64q; it must be a number of milliseconds since 1970`, text)
		}
		modified = time.UnixMilli(milliseconds)
	}
	file, err := f.FolderOf(h).Put(r.PathValue("file"), r.Body, r.ContentLength, modified)
	if err == nil {
		web.WriteJSON(w, http.StatusCreated, file)
	}
	return err
}

func (f *Files) getFile(h *session.Hosted, w http.ResponseWriter, r *http.Request) error {
	file, err := f.FolderOf(h).Open(r.PathValue("file"))
	if err != nil {
		return err
	}
	defer file.Close()
	defer transfer(h, w)()
	// A site chose these bytes, so a browser must not show them on the dashboard's origin.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (f *Files) deleteFile(h *session.Hosted, w http.ResponseWriter, r *http.Request) error {
	err := f.FolderOf(h).Remove(r.PathValue("file"))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// transfer keeps the session from idling until done is called, and cuts the request off if the session ends.
func transfer(h *session.Hosted, w http.ResponseWriter) (done func()) {
	idleAgain := h.Busy()
	cut := make(chan struct{})
	stop := context.AfterFunc(h.Context(), h.Guard().Func(func() {
		defer close(cut)
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now().Add(held.CloseGrace))
	}))
	return func() {
		if !stop() {
			<-cut
		}
		idleAgain()
	}
}

// Refusal words an error of a folder's about the named file. It returns any other as it is.
func Refusal(name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.NotFound.Errorf("the session has no file named %.200q; GET /sessions/{name}/files lists those that there are", name)
	case errors.Is(err, folder.ErrBadName):
		return fault.BadFile.Errorf("%v", err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.BadFile.Errorf("the file was cut short, so it was not stored; send it again")
	case errors.Is(err, folder.ErrFull):
		return fault.FolderFull.Errorf("%v", err)
	case disk.IsFull(err):
		return fault.StorageFull.Errorf("%v", disk.Explain(err))
	case errors.Is(err, folder.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded):
		return fault.SessionEnded.Errorf("the session ended before the file had arrived")
	}
	return err
}
