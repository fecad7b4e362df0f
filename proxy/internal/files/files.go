// Package files is the feature of a session's own folder, and its routes. Package folder has the folder itself.
package files

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/folder"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Files gives each session a folder of its own, for uploads and downloads.
type Files struct {
	*node.Node
	quota   int64
	folders session.Slot[lazyFolder]
}

type lazyFolder struct {
	once   sync.Once
	folder *folder.Folder
}

// Add holds each folder to quota bytes, unless that is zero.
func Add(n *node.Node, quota int64) *Files {
	f := &Files{Node: n, quota: quota}
	n.Sessions.Add(session.Feature{Enter: func(_ context.Context, h *session.Hosted, request *pool.Request) (session.Part, error) {
		request.Session.Downloads = downloadQuota{f, h}
		return session.Part{Stop: func() { f.FolderOf(h).Close() }}, nil
	}})
	session.AddCommand(n.Sessions, "enableFiles", enableFiles)
	f.addRoutes()
	return f
}

// FolderOf may be called once h has its lease.
func (f *Files) FolderOf(h *session.Hosted) *folder.Folder {
	lazy := f.folders.Of(h)
	lazy.once.Do(func() { lazy.folder = folder.New(h.Lease.Dir(), f.quota) })
	return lazy.folder
}

// downloadQuota is made before h has its lease, and called only after.
type downloadQuota struct {
	*Files
	h *session.Hosted
}

func (q downloadQuota) Reserve(guid string, bytes int64) error {
	to := q.FolderOf(q.h)
	more := bytes - to.Reserved(guid)
	return cmp.Or(to.Reserve(guid, bytes), q.Pool.DiskRoom(more))
}

func (q downloadQuota) Keep(guid, name string, bytes int64) error {
	return q.FolderOf(q.h).Keep(guid, name, bytes)
}

func (q downloadQuota) Abandon(guid string) { q.FolderOf(q.h).Abandon(guid) }

// enableFiles tells a client the name by which to reach its folder, and from then on of its downloads.
func enableFiles(_ context.Context, h *session.Hosted, from *cdp.Conn, _ struct{}) (any, error) {
	return struct {
		Session string `json:"session"`
	}{h.Name}, from.ReportDownloads()
}

// Put stores a file in a session's folder, on whichever node has it.
func (f *Files) Put(ctx context.Context, s *session.Session, name string, content io.Reader) error {
	if h := s.Hosted(); h != nil {
		_, err := f.FolderOf(h).Put(name, content, -1, time.Time{})
		return Refusal(name, err)
	}
	answer, err := f.callHost(ctx, s, http.MethodPut, name, io.NopCloser(content))
	if err != nil {
		return err
	}
	return answer.Close()
}

// Open reads a file in a session's folder, on whichever node has it. The caller must close it.
func (f *Files) Open(ctx context.Context, s *session.Session, name string) (io.ReadCloser, error) {
	h := s.Hosted()
	if h == nil {
		return f.callHost(ctx, s, http.MethodGet, name, nil)
	}
	file, err := f.FolderOf(h).Open(name)
	if err != nil {
		return nil, Refusal(name, err)
	}
	return file, nil
}

func (f *Files) callHost(ctx context.Context, s *session.Session, method, name string, body io.Reader) (io.ReadCloser, error) {
	if err := folder.CheckName(name); err != nil {
		return nil, Refusal(name, err)
	}
	route := url.URL{Path: "/sessions/" + s.Name + "/files/" + name}
	answer, err := f.Fleet.Call(ctx, s.Node(), s.Tenant, method, route.EscapedPath(), body)
	return answer, fleet.AsRefusal(err)
}
