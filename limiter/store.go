package limiter

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
)

// formatVersion names the layout of the state in Redis. Change it with any change to the types below
// or to the script that nodes of the previous version could not share.
const formatVersion = "1"

// revision counts the additions to the format that earlier nodes can share. A node of revision 0 cannot host a
// steered ticket, and its script knows of no reservation. The script of one below 2 keeps no seal: see audit.lua.
const revision = 2

// store keeps the fleet's state and decides whose turn it is.
type store interface {
	// exchange applies a batch, unless it already has, and returns the node's unacknowledged events.
	exchange(ctx context.Context, r *request) (*reply, error)
	// listen calls wake whenever there may be events for this run of the node, until ctx ends.
	listen(ctx context.Context, run string, wake func())
}

// request is one batch from a node. It also renews the node's lease.
type request struct {
	Version string     `json:"version"`
	Epoch   string     `json:"epoch,omitempty"` // empty while the node is joining
	Seq     int64      `json:"seq"`
	Ack     int64      `json:"ack"`
	Node    nodeRecord `json:"node"`
	PutBack bool       `json:"putBack"`
	Leave   bool       `json:"leave"`
	Query   *query     `json:"query,omitempty"` // asks for totals
	Changes []change   `json:"changes,omitempty"`
	Secret  string     `json:"secret,omitempty"` // the fleet's secret, unless the store has one
	Damage  string     `json:"damage,omitempty"` // how the store disagreed with the node, which has it start again
}

// query says which tickets to list beside the totals.
type query struct {
	Sessions bool     `json:"sessions"`
	Waiters  int      `json:"waiters"`         // how many
	Names    []string `json:"names,omitempty"` // as in record.NameKey
}

type nodeRecord struct {
	Name         string          `json:"name"`
	Run          string          `json:"run"`
	Revision     int             `json:"revision,omitempty"`
	Address      string          `json:"address"`
	Capacity     int             `json:"capacity"`
	KindCapacity map[string]int  `json:"kindCapacity,omitempty"`
	MaxSessions  int             `json:"maxSessions"`
	MaxPages     int             `json:"maxPages"`
	MaxQueue     int             `json:"maxQueue"`
	Reserved     reservations    `json:"reserved,omitempty"`
	LeaseMillis  int64           `json:"lease"`
	Paused       bool            `json:"paused"`
	Home         string          `json:"home,omitempty"`
	HeldBack     map[string]bool `json:"heldBack,omitempty"` // by record.Profile
	Driverless   bool            `json:"driverless,omitempty"`
	Extensions   string          `json:"extensions,omitempty"`
	Sessions     int             `json:"sessions"` // the store's count
}

// record is a ticket as the store sees it.
type record struct {
	ID          string `json:"id"`
	Session     string `json:"session,omitempty"` // for a further page, its session's ID
	Class       string `json:"class"`             // tickets of one class share a FIFO; a session's begins with its tenant's digest
	Tenant      string `json:"tenant"`
	Kind        string `json:"kind"`
	Pages       int    `json:"pages"`
	Pin         string `json:"pin,omitempty"`
	Steered     bool   `json:"steered,omitempty"`     // Ticket.NewKind; the script then uses Pin for itself
	NeedsDriver bool   `json:"needsDriver,omitempty"` // heeded only if it is steered
	Profile     string `json:"profile,omitempty"`
	Name        string `json:"name,omitempty"`
	NameKey     string `json:"nameKey,omitempty"` // stands for the tenant and the name
	MaxSessions int    `json:"maxSessions"`
	MaxPages    int    `json:"maxPages"`
	MaxQueue    *int   `json:"maxQueue,omitempty"`
	// Arrival is in microseconds on Redis's clock. It is text because Redis's JSON keeps only 14 digits of a number.
	Arrival string `json:"arrival,omitempty"`
}

func (r record) arrivalMicros() int64 {
	micros, _ := strconv.ParseInt(r.Arrival, 10, 64) // A store wrote it.
	return micros
}

func sessionRecord(t Ticket) record {
	r := record{
		ID: rand.Text(), Class: digest(t.Tenant) + "." + digest(t.Kind, t.Node, t.Profile, strconv.FormatBool(t.NewKind), strconv.FormatBool(t.NeedsDriver)),
		Tenant: t.Tenant, Kind: t.Kind, Pages: t.Pages, Pin: t.Node, Steered: (t.NewKind || t.NeedsDriver) && t.Node == "", NeedsDriver: t.NeedsDriver,
		MaxSessions: t.MaxSessions, MaxPages: t.MaxPages, MaxQueue: t.MaxQueue,
	}
	if t.Profile != "" {
		r.Profile = digest(t.Tenant, t.Profile)
	}
	if t.Name != "" {
		r.Name, r.NameKey = t.Name, digest(t.Tenant, t.Name)
	}
	return r
}

// digest makes a name that is safe to join with others, whatever the parts contain.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}

type action string

const (
	actionWait  action = "wait"  // queue the ticket
	actionTry   action = "try"   // grant it now or refuse it
	actionClaim action = "claim" // take over a grant that names this node
	actionHold  action = "hold"  // put back a ticket that was granted earlier
	actionDrop  action = "drop"  // forget it, whatever its state, if it is this node's
)

type change struct {
	Action    action       `json:"action"`
	Ticket    record       `json:"ticket"`
	AgeMicros int64        `json:"age"` // how long the node has had it
	Replaces  *failedGrant `json:"replaces,omitempty"`
	entry     *entry
}

// failedGrant is given back in the same step that queues its waiter again, so that nobody overtakes.
type failedGrant struct {
	ID       string `json:"id"`
	Host     string `json:"host"`               // to keep away from for a while, if any
	FreeName bool   `json:"freeName,omitempty"` // even if the grant has been claimed
}

type reply struct {
	Refusal    refusal `json:"refusal"`
	Version    string  `json:"version"`
	Epoch      string  `json:"epoch"`
	Secret     string  `json:"secret"`
	Grace      bool    `json:"grace"`
	NextMillis int64   `json:"next"` // until a lease or the grace runs out; 0 if none will
	Status     *totals `json:"status"`
	Full       bool    `json:"full"`   // Redis is over its maxmemory
	Damage     string  `json:"damage"` // what began this grace, if the state was found damaged
	Books      *books  `json:"books"`  // nil from a store that cannot be damaged
	Events     []event `json:"-"`
}

// refusal says why a batch was not applied.
type refusal string

const (
	refusalVersion   refusal = "version"   // the state has another format
	refusalForgotten refusal = "forgotten" // the store lacks some of the node's earlier batches
	refusalReplaced  refusal = "replaced"  // another process has joined under the node's name
)

type totals struct {
	Sessions     int                   `json:"sessions"`
	MaxSessions  int                   `json:"maxSessions"`
	Pages        int                   `json:"pages"`
	MaxPages     int                   `json:"maxPages"`
	Waiting      int                   `json:"waiting"`
	MaxQueue     int                   `json:"maxQueue"`
	Reserved     int                   `json:"reserved"`
	Owed         int                   `json:"owed"` // the reserved slots that are not in use
	OldestMillis int64                 `json:"oldest"`
	Nodes        map[string]nodeRecord `json:"nodes"`
	NowMicros    int64                 `json:"now,string"` // on the clock of record.Arrival
	Granted      []listed              `json:"granted"`
	Queued       []listed              `json:"queued"`
	Holders      []listed              `json:"holders"`
}

// listed is a ticket in the answer to a query.
type listed struct {
	record
	Owner string `json:"owner"`
	Host  string `json:"host"`
}

type outcome string

const (
	outcomeQueued          outcome = "queued"
	outcomeGranted         outcome = "granted"
	outcomeLost            outcome = "lost"
	outcomeQueueFull       outcome = "queueFull"
	outcomeTenantQueueFull outcome = "tenantQueueFull"
	outcomeNoHost          outcome = "noHost"
	outcomeTooManyPages    outcome = "tooManyPages"
	outcomeNameInUse       outcome = "nameInUse"
	outcomeNoToken         outcome = "noToken"
)

// event is the store's decision on one ticket.
type event struct {
	Number   int64   `json:"number"`
	ID       string  `json:"id"`
	Outcome  outcome `json:"outcome"`
	Arrival  string  `json:"arrival"`
	Node     string  `json:"node"`
	Address  string  `json:"address"`
	Limit    int     `json:"limit"`
	Reserved int     `json:"reserved"` // page tokens by which reservations have lowered Limit
	Claimed  *record `json:"claimed"`
}
