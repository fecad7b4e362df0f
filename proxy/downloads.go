package proxy

import (
	"context"

	"github.com/browserpool/browserpool/cdp"
)

// downloadQuota is made before h has its lease, and called only after.
type downloadQuota struct{ h *hosted }

func (q downloadQuota) Reserve(guid string, bytes int64) error {
	return q.h.folder().Reserve(guid, bytes)
}

func (q downloadQuota) Keep(guid, name string, bytes int64) error {
	return q.h.folder().Keep(guid, name, bytes)
}

func (q downloadQuota) Abandon(guid string) { q.h.folder().Abandon(guid) }

func init() { addOwnCommand("enableFiles", enableFiles) }

// enableFiles tells a client the name by which to reach its folder, and from then on of its downloads.
func enableFiles(_ context.Context, h *hosted, from *cdp.Conn, _ struct{}) (any, error) {
	return struct {
		Session string `json:"session"`
	}{h.options.Name}, from.ReportDownloads()
}
