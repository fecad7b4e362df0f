package localhost

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

const maxRanges = 64

var errPorts = errors.New("up to 64 ports or ranges of them, such as 3000,8000-8010")

// Ports is a set of TCP ports. The zero value is empty.
type Ports []portRange

type portRange struct{ first, last uint16 }

// ParsePorts reads a list such as "3000,8000-8010". An error says what it must be.
func ParsePorts(text string) (Ports, error) {
	var ports Ports
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		from, to, isRange := strings.Cut(entry, "-")
		if !isRange {
			to = from
		}
		first, last := parsePort(from), parsePort(to)
		if first == 0 || last < first || len(ports) == maxRanges {
			return nil, errPorts
		}
		ports = append(ports, portRange{first, last})
	}
	return ports, nil
}

// parsePort returns 0 for what is not a port.
func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// Has reports whether port is in the set.
func (p Ports) Has(port uint16) bool {
	return slices.ContainsFunc(p, func(r portRange) bool { return r.first <= port && port <= r.last })
}
