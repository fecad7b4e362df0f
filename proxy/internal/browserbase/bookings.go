package browserbase

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/link"
)

// A node keeps this many of a tenant's sessions that have not started, and as many that have ended.
const maxPending, maxEnded = 1000, 1000

// errDeadLink is the same for an address that has expired and one that never was.
var errDeadLink = fault.LinkEnded.Errorf("this address has expired, its session ended a while ago, or the node that made it has stopped; create another session")

// bookings are those that a node has made. The zero value is ready.
type bookings struct {
	mu    sync.Mutex
	byID  map[string]*booking // by compact id
	ended map[string][]string // those ids by tenant, oldest first, so that a busy one does not push out a quiet one's
}

// newID returns a UUID, as callers expect, that begins with the tag of its node. It is no secret.
func newID(node string) string {
	tag, random := link.Tag(node), make([]byte, 10)
	_, _ = rand.Read(random) // it never fails
	random[0], random[2] = random[0]&0x0f|0x40, random[2]&0x3f|0x80
	return fmt.Sprintf("%s-%s-%x-%x-%x", tag[:8], tag[8:], random[:2], random[2:4], random[4:])
}

// compact returns an id as [link.Maker] reads it.
func compact(id string) string { return strings.ReplaceAll(id, "-", "") }

func (all *bookings) add(b *booking) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID, all.ended = map[string]*booking{}, map[string][]string{}
	}
	waiting := 0
	for _, other := range all.byID {
		if other.options.Tenant == b.options.Tenant && other.describe().Status == pending {
			waiting++
		}
	}
	if waiting >= maxPending {
		return fault.QueueFull.Errorf("%d sessions have been created and have not started; connect to them, or release some", maxPending)
	}
	all.byID[compact(b.options.Name)] = b
	return nil
}

func (all *bookings) retire(b *booking) {
	all.mu.Lock()
	defer all.mu.Unlock()
	ids := append(all.ended[b.options.Tenant], compact(b.options.Name))
	if len(ids) > maxEnded {
		delete(all.byID, ids[0])
		ids = ids[1:]
	}
	all.ended[b.options.Tenant] = ids
}

// find returns nil for an id that it does not know.
func (all *bookings) find(id string) *booking {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[compact(id)]
}

func (all *bookings) of(tenant string) []*booking {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(all.byID)), func(b *booking) bool { return b.options.Tenant != tenant })
}

// endOrphans ends those whose tenant has been removed.
func (all *bookings) endOrphans() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, b := range all.byID {
		b.endIfOrphaned()
	}
}

// A right is what a ticket lets its bearer do with a session.
type right string

const (
	toHold right = "hold"
	toJoin right = "join"
	toView right = "view"
)

// ticket returns a link's secret. It is signed and not kept, so any number may be given out. An expiry, in Unix milliseconds, of zero is none.
func (b *booking) ticket(r right, expiry int64) string {
	text := fmt.Sprintf("%s_%s_%d_", compact(b.options.Name), r, expiry)
	signature := hmac.New(sha256.New, b.key)
	signature.Write([]byte(text))
	return fmt.Sprintf("%s%x", text, signature.Sum(nil)[:16])
}

// admit returns the booking to which a visitor has one of the rights, and which. An error is a refusal.
func (all *bookings) admit(visitor link.Visitor, rights ...right) (*booking, right, error) {
	parts := strings.Split(visitor.Secret(), "_")
	b := all.find(parts[0])
	if b == nil || len(parts) != 4 {
		return nil, "", errDeadLink
	}
	r := right(parts[1])
	expiry, _ := strconv.ParseInt(parts[2], 10, 64) // another spelling fails the signature
	switch {
	case !slices.Contains(rights, r), !visitor.Has(b.ticket(r, expiry)), expiry != 0 && time.Now().UnixMilli() >= expiry:
		return nil, "", errDeadLink
	case b.ctx.Err() != nil:
		return nil, "", b.refusal()
	}
	return b, r, nil
}
