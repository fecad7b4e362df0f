package memory

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheFullestLimitIsFound(t *testing.T) {
	const unified = "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw\n"
	for name, test := range map[string]struct {
		files map[string]string
		want  Use
	}{
		"no cgroups": {nil, Use{400 << 10, 1000 << 10}},
		"v2 with no limit": {map[string]string{
			"proc/7/cgroup": "0::/\n", "proc/7/mountinfo": unified, "cg/memory.max": "max\n", "cg/memory.current": "900\n",
		}, Use{400 << 10, 1000 << 10}},
		"v2 in a container": {map[string]string{
			"proc/7/cgroup": "0::/\n", "proc/7/mountinfo": unified, "cg/memory.max": "1000\n", "cg/memory.current": "990\n",
			"cg/memory.stat": "anon 800\nactive_file 40\ninactive_file 100\n",
		}, Use{850, 1000}},
		"v2 with a fuller parent": {map[string]string{
			"proc/7/cgroup": "0::/pod/node\n", "proc/7/mountinfo": unified,
			"cg/pod/node/memory.max": "1000\n", "cg/pod/node/memory.current": "500\n",
			"cg/pod/memory.max": "2000\n", "cg/pod/memory.current": "1900\n",
		}, Use{1900, 2000}},
		"v1 in a container": {map[string]string{
			"proc/7/cgroup":             "5:cpu:/other\n4:memory:/docker/abc\n0::/\n",
			"proc/7/mountinfo":          unified + "31 20 0:27 /docker/abc /mem rw - cgroup cgroup rw,memory\n",
			"mem/memory.limit_in_bytes": "1000\n", "mem/memory.usage_in_bytes": "990\n",
			"mem/memory.stat": "inactive_file 1\ntotal_inactive_file 90\n",
		}, Use{900, 1000}},
		"v1 with no limit": {map[string]string{
			"proc/7/cgroup": "4:memory:/\n", "proc/7/mountinfo": "31 20 0:27 / /mem rw - cgroup cgroup rw,memory\n",
			"mem/memory.limit_in_bytes": "9223372036854771712\n", "mem/memory.usage_in_bytes": "990\n",
		}, Use{400 << 10, 1000 << 10}},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			write := func(name, text string) {
				path := filepath.Join(root, name)
				if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			write("proc/meminfo", "MemTotal: 1000 kB\nMemAvailable: 600 kB\n")
			for name, text := range test.files {
				write(name, text)
			}
			if err := os.Symlink("7", filepath.Join(root, "proc/self")); err != nil {
				t.Fatal(err)
			}
			if got, err := Read(root); got != test.want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, test.want)
			}
		})
	}
}
