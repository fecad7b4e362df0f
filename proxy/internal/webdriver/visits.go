package webdriver

import (
	"sync"

	"github.com/browserpool/browserpool/internal/fault"
)

// maxEndings is how many of a tenant's ended sessions a host remembers.
const maxEndings = 1000

// errUnknownSession is the same for another tenant's session and for one that never was.
var errUnknownSession = fault.NoSession.Errorf("there is no such session; it ended a while ago, its node has stopped, or it is another tenant's")

// visits are those that a node hosts, and the endings of the last few. The zero value is ready.
type visits struct {
	mu    sync.Mutex
	byID  map[string]entry
	ended map[string][]string // ids by tenant, oldest first, so that a busy one does not push out a quiet one's
}

type entry struct {
	tenant string
	visit  *visit        // nil once it has ended
	why    *fault.Ending // and then this is set
}

func (all *visits) add(v *visit) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID, all.ended = map[string]entry{}, map[string][]string{}
	}
	all.byID[v.id] = entry{tenant: v.session.Tenant, visit: v}
}

// retire keeps only the ending of a visit.
func (all *visits) retire(v *visit) {
	tenant := v.session.Tenant
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byID[v.id] = entry{tenant: tenant, why: v.session.Ending()}
	ids := append(all.ended[tenant], v.id)
	if len(ids) > maxEndings {
		delete(all.byID, ids[0])
		ids = ids[1:]
	}
	all.ended[tenant] = ids
}

// find returns a visit whose session runs, or else why it ended. caller is empty if it has shown no valid access token.
func (all *visits) find(id, caller string) (*visit, *fault.Ending, error) {
	all.mu.Lock()
	found, known := all.byID[id]
	all.mu.Unlock()
	switch {
	case !known, caller != "" && caller != found.tenant:
		return nil, nil, errUnknownSession
	case found.visit == nil:
		return nil, found.why, nil
	case found.visit.session.Ending() != nil:
		return nil, found.visit.session.Ending(), nil
	}
	return found.visit, nil, nil
}

func ended(why *fault.Ending) error {
	return fault.NoSession.Errorf("the session has ended (%s)", why.Error())
}
