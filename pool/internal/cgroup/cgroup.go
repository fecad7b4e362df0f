// Package cgroup finds the control groups that hold this process, on Linux.
package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// A Group is one control group's folder.
type Group struct {
	Path string // within its hierarchy
	V1   bool
	dir  string
}

// Of returns this process's group for a controller, and then its visible ancestors. A host may have none. root holds proc and sys.
func Of(root, controller string) (groups []Group) {
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return nil
	}
	self, err := proc.Self()
	if err != nil {
		return nil
	}
	memberships, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	// Where both versions are mounted, a controller that v1 has is not in v2.
	i := slices.IndexFunc(memberships, func(m procfs.Cgroup) bool { return slices.Contains(m.Controllers, controller) })
	v1 := i >= 0
	if !v1 {
		i = slices.IndexFunc(memberships, func(m procfs.Cgroup) bool { return m.HierarchyID == 0 })
	}
	if i < 0 {
		return nil
	}
	for _, mount := range mounts {
		if _, has := mount.SuperOptions[controller]; v1 && (mount.FSType != "cgroup" || !has) || !v1 && mount.FSType != "cgroup2" {
			continue
		}
		// A container often has only its own part of the tree mounted.
		below, err := filepath.Rel(mount.Root, memberships[i].Path)
		if err != nil || !filepath.IsLocal(below) {
			continue
		}
		for more := true; more; below, more = filepath.Dir(below), below != "." {
			groups = append(groups, Group{filepath.Join(mount.Root, below), v1, filepath.Join(root, mount.MountPoint, below)})
		}
	}
	return groups
}

// Text returns the content of one of the group's files, or "".
func (g Group) Text(file string) string {
	data, _ := os.ReadFile(filepath.Join(g.dir, file))
	return strings.TrimSpace(string(data))
}

// Number returns the content of a file, and whether that is a number.
func (g Group) Number(file string) (int64, bool) {
	number, err := strconv.ParseInt(g.Text(file), 10, 64)
	return number, err == nil
}

// Stats returns the numbers in a file that has a key and a number on each line.
func (g Group) Stats(file string) map[string]int64 {
	stats := map[string]int64{}
	for line := range strings.Lines(g.Text(file)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if number, err := strconv.ParseInt(value, 10, 64); err == nil {
			stats[key] = number
		}
	}
	return stats
}
