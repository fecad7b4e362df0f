package profiles

import (
	"context"
	"fmt"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/internal/seal"
)

// checkSeal refuses a profile whose saved cookies this node can't open, before anything has touched it.
func (p *profiles) checkSeal(key profile.Key) error {
	if _, err := p.store.Folder(key).CheckSeal(p.Keys); err != nil {
		return fault.ProfileUnavailable.Errorf("node %s cannot use the profile %q: %v", p.Name, key.Name(), err)
	}
	return nil
}

// reseal leaves a profile that is in use for the next pass.
func (p *profiles) reseal(ctx context.Context, tally *seal.Tally) {
	for _, key := range p.store.Keys() {
		folder := p.store.Folder(key)
		current, err := folder.CheckSeal(p.Keys)
		if current || ctx.Err() != nil {
			continue
		}
		var lock *profile.Lock
		if err == nil {
			lock, err = folder.Lock()
		}
		if err == nil {
			err = folder.Reseal(p.Keys)
			lock.Unlock()
		}
		if err != nil {
			tally.Note(0, fmt.Errorf("the profile %s: %w", key, err))
		} else {
			tally.Note(1, nil)
		}
	}
}
