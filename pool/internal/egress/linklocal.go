package egress

// LinkLocal returns the link-local ranges as entries for a list.
func LinkLocal() (entries []string) {
	for _, addresses := range linkLocalRanges {
		entries = append(entries, addresses.String())
	}
	return entries
}
