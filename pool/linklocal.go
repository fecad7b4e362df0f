package pool

import (
	"slices"

	"github.com/browserpool/browserpool/pool/internal/egress"
)

// NeverLinkLocal returns e with the addresses of NoLinkLocal denied, so that no entry of Allow can open them.
func (e Egress) NeverLinkLocal() Egress {
	e.Deny = slices.Concat(e.Deny, egress.LinkLocal())
	return e
}
