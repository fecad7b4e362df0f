// Package memory tells how near this process is to running out of memory, on Linux.
package memory

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/browserpool/browserpool/pool/internal/cgroup"
)

// Use is the state of one limit. Used leaves out the file cache, which the kernel can take back.
type Use struct{ Used, Limit int64 }

// Percent is Used as a part of Limit.
func (u Use) Percent() float64 { return 100 * float64(u.Used) / float64(u.Limit) }

// A layout names the files of one version of cgroups.
type layout struct{ limit, usage, statPrefix string }

var (
	v1 = layout{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
	v2 = layout{"memory.max", "memory.current", ""}
)

// Read returns the fullest of the limits on this process: the host's, its
// cgroup's, and those of the cgroups above that. root holds proc and sys.
func Read(root string) (Use, error) {
	host, err := readHost(root)
	if err != nil {
		return Use{}, err
	}
	return fullest(append([]Use{host}, readGroups(root)...)), nil
}

// ReadContainer is Read without the host's, if a cgroup has a lower limit.
func ReadContainer(root string) (Use, error) {
	host, err := readHost(root)
	if err != nil {
		return Use{}, err
	}
	if groups := slices.DeleteFunc(readGroups(root), func(u Use) bool { return u.Limit >= host.Limit }); len(groups) > 0 {
		return fullest(groups), nil
	}
	return host, nil
}

func fullest(limits []Use) Use {
	return slices.MaxFunc(limits, func(a, b Use) int { return cmp.Compare(a.Percent(), b.Percent()) })
}

func readHost(root string) (Use, error) {
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return Use{}, err
	}
	host, err := proc.Meminfo()
	if err != nil {
		return Use{}, err
	}
	if host.MemTotalBytes == nil || host.MemAvailableBytes == nil {
		return Use{}, errors.New("the kernel does not say how much memory is available")
	}
	return Use{Used: int64(*host.MemTotalBytes - *host.MemAvailableBytes), Limit: int64(*host.MemTotalBytes)}, nil
}

// readGroups leaves out the cgroups that have no limit.
func readGroups(root string) (limits []Use) {
	for _, group := range cgroup.Of(root, "memory") {
		files := v2
		if group.V1 {
			files = v1
		}
		limit, limited := group.Number(files.limit)
		if !limited || limit <= 0 {
			continue
		}
		if used, counted := group.Number(files.usage); counted {
			stats := group.Stats("memory.stat")
			used -= stats[files.statPrefix+"inactive_file"] + stats[files.statPrefix+"active_file"]
			limits = append(limits, Use{Used: max(used, 0), Limit: limit})
		}
	}
	return limits
}
