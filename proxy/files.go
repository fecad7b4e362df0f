package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/folder"
)

// FileConfig holds the limits on sessions' folders.
type FileConfig struct {
	// Quota is the most bytes that one session's uploads and downloads may take up. Zero means no limit.
	Quota int64
}

// sessionFiles is a hosted session's own folder.
type sessionFiles struct {
	once   sync.Once
	folder *folder.Folder
}

// folder may be called once h has its lease.
func (h *hosted) folder() *folder.Folder {
	h.files.once.Do(func() { h.files.folder = folder.New(h.lease.Dir(), h.server.cfg.Files.Quota) })
	return h.files.folder
}

func (s *Server) addFiles() {
	for pattern, handler := range map[string]func(*hosted, http.ResponseWriter, *http.Request) error{
		"GET /sessions/{name}/files":              (*hosted).listFiles,
		"PUT /sessions/{name}/files/{file...}":    (*hosted).putFile,
		"GET /sessions/{name}/files/{file...}":    (*hosted).getFile,
		"DELETE /sessions/{name}/files/{file...}": (*hosted).deleteFile,
	} {
		s.handleAtSession(pattern, func(w http.ResponseWriter, r *http.Request, tenant string) error {
			key := sessionKey{tenant, r.PathValue("name")}
			h := s.sessions.find(key)
			if h == nil || h.ctx.Err() != nil {
				return fault.NotFound.Errorf("the session %.128q is not running, so it has no folder; connect first, and wait out the queue", key.name)
			}
			return fileRefusal(r.PathValue("file"), handler(h, w, r))
		})
	}
}

func (h *hosted) listFiles(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, struct {
		Files []folder.File `json:"files"`
	}{h.folder().List()})
	return nil
}

func (h *hosted) putFile(w http.ResponseWriter, r *http.Request) error {
	defer h.transfer(w)()
	var modified time.Time
	if text := r.URL.Query().Get("modified"); text != "" {
		milliseconds, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return fault.BadOption.Errorf(`option "modified" is %.64q; it must be a number of milliseconds since 1970`, text)
		}
		modified = time.UnixMilli(milliseconds)
	}
	file, err := h.folder().Put(r.PathValue("file"), r.Body, r.ContentLength, modified)
	if err == nil {
		writeJSON(w, http.StatusCreated, file)
	}
	return err
}

func (h *hosted) getFile(w http.ResponseWriter, r *http.Request) error {
	file, err := h.folder().Open(r.PathValue("file"))
	if err != nil {
		return err
	}
	defer file.Close()
	defer h.transfer(w)()
	// A site chose these bytes, so a browser must not show them on the dashboard's origin.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (h *hosted) deleteFile(w http.ResponseWriter, r *http.Request) error {
	err := h.folder().Remove(r.PathValue("file"))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// transfer keeps the session from idling until done is called, and cuts the request off if the session ends.
func (h *hosted) transfer(w http.ResponseWriter) (done func()) {
	h.connecting.Add(1)
	cut := make(chan struct{})
	stop := context.AfterFunc(h.ctx, h.guard().Func(func() {
		defer close(cut)
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now().Add(closeGrace))
	}))
	return func() {
		if !stop() {
			<-cut
		}
		h.touch()
		h.connecting.Add(-1)
	}
}

func fileRefusal(name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.NotFound.Errorf("the session has no file named %.200q; GET /sessions/{name}/files lists those that there are", name)
	case errors.Is(err, folder.ErrBadName):
		return fault.BadFile.Errorf("%v", err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.BadFile.Errorf("the file was cut short, so it was not stored; send it again")
	case errors.Is(err, folder.ErrFull):
		return fault.FolderFull.Errorf("%v", err)
	case errors.Is(err, folder.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded):
		return fault.SessionEnded.Errorf("the session ended before the file had arrived")
	}
	return err
}

// PutFile stores a file in the session's folder, on whichever node has it. The name is
// a relative path, and names the file in DOM.setFileInputFiles too. A refusal is an [*Error].
func (s *Session) PutFile(ctx context.Context, name string, content io.Reader) error {
	if h, here := s.place.(*hosted); here {
		_, err := h.folder().Put(name, content, -1, time.Time{})
		return fileRefusal(name, err)
	}
	answer, err := s.askForFile(ctx, http.MethodPut, name, io.NopCloser(content))
	if err != nil {
		return err
	}
	return answer.Close()
}

// OpenFile reads a file in the session's folder, such as a finished download. The caller must
// close it. A relative downloadPath, such as ".", is in that folder. A refusal is an [*Error].
func (s *Session) OpenFile(ctx context.Context, name string) (io.ReadCloser, error) {
	h, here := s.place.(*hosted)
	if !here {
		return s.askForFile(ctx, http.MethodGet, name, nil)
	}
	file, err := h.folder().Open(name)
	if err != nil {
		return nil, fileRefusal(name, err)
	}
	return file, nil
}

// askForFile calls a file's route on the node that hosts s, which is another.
func (s *Session) askForFile(ctx context.Context, method, name string, body io.Reader) (io.ReadCloser, error) {
	if err := folder.CheckName(name); err != nil {
		return nil, fileRefusal(name, err)
	}
	node := s.place.(*remote).node
	route := url.URL{Path: fleetPath + "/sessions/" + s.Name() + "/files/" + name}
	request, err := http.NewRequestWithContext(ctx, method, node.address+route.EscapedPath(), body)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", node, err)
	}
	s.server.sign(request.Header, node).Set(tenantHeader, s.options.Tenant)
	response, err := s.server.peers.RoundTrip(request)
	if err != nil {
		return nil, asRefusal(fmt.Errorf("reach %s: %w", node, err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal struct{ Error *Error }
	if json.NewDecoder(io.LimitReader(response.Body, maxHeaderBytes)).Decode(&refusal) != nil || refusal.Error == nil {
		return nil, asRefusal(fmt.Errorf("%s answered %d", node, response.StatusCode))
	}
	refusal.Error.Status = response.StatusCode
	return nil, refusal.Error
}
