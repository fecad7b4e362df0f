package fleet

import "github.com/browserpool/browserpool/limiter"

// UsableSlots is the most sessions that could run just now. The fleet's limit also counts the free slots of nodes that take none.
func UsableSlots(all limiter.Status) int {
	usable := 0
	for _, node := range all.Nodes {
		if usable += node.Sessions; !node.Paused {
			usable += max(node.Capacity-node.Sessions, 0)
		}
	}
	return min(max(usable, all.Sessions), all.MaxSessions)
}
