// Package memory tells how near this process is to running out of memory, on Linux.
package memory

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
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
	fullest := Use{Used: int64(*host.MemTotalBytes - *host.MemAvailableBytes), Limit: int64(*host.MemTotalBytes)}
	for dir, files := range cgroups(proc) {
		if use, ok := files.read(filepath.Join(root, dir)); ok && use.Percent() > fullest.Percent() {
			fullest = use
		}
	}
	return fullest, nil
}

// cgroups finds the folders of this process's cgroup and of its visible ancestors. A host may have none.
func cgroups(proc procfs.FS) map[string]layout {
	self, err := proc.Self()
	if err != nil {
		return nil
	}
	groups, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	dirs := map[string]layout{}
	for _, mount := range mounts {
		for _, group := range groups {
			files := v2
			if _, ok := mount.SuperOptions["memory"]; ok && mount.FSType == "cgroup" && slices.Contains(group.Controllers, "memory") {
				files = v1
			} else if mount.FSType != "cgroup2" || group.HierarchyID != 0 {
				continue
			}
			// A container often has only its own part of the tree mounted.
			below, err := filepath.Rel(mount.Root, group.Path)
			if err != nil || !filepath.IsLocal(below) {
				continue
			}
			for ; below != "."; below = filepath.Dir(below) {
				dirs[filepath.Join(mount.MountPoint, below)] = files
			}
			dirs[mount.MountPoint] = files
		}
	}
	return dirs
}

// read reports false for a cgroup with no limit.
func (l layout) read(dir string) (Use, bool) {
	text := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		return strings.TrimSpace(string(data))
	}
	limit, err := strconv.ParseInt(text(l.limit), 10, 64)
	if err != nil || limit <= 0 {
		return Use{}, false
	}
	used, err := strconv.ParseInt(text(l.usage), 10, 64)
	for line := range strings.Lines(text("memory.stat")) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key == l.statPrefix+"inactive_file" || key == l.statPrefix+"active_file" {
			cache, _ := strconv.ParseInt(value, 10, 64)
			used -= cache
		}
	}
	return Use{Used: max(used, 0), Limit: limit}, err == nil
}
