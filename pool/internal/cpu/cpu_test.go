package cpu

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"
)

type files = map[string]string

// In each case ten seconds pass, on a host with four processors: two that are busy, one half busy and one idle.
func TestUseIsMeasuredAgainstTheNearestLimit(t *testing.T) {
	const unified = "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw\n"
	v2 := func(path string, more files) files {
		more["proc/7/cgroup"], more["proc/7/mountinfo"] = "0::"+path+"\n", unified
		return more
	}
	for name, test := range map[string]struct {
		fixed files
		used  map[string]float64 // seconds, by the file that counts them
		want  float64
	}{
		"no cgroups":            {nil, nil, 62.5},
		"v2 with a quota":       {v2("/", files{"cg/cpu.max": "50000 100000\n"}), map[string]float64{"cg/cpu.stat": 4}, 80},
		"v2, idle":              {v2("/", files{"cg/cpu.max": "50000 100000\n"}), map[string]float64{"cg/cpu.stat": 0}, 0},
		"v2 in a burst":         {v2("/", files{"cg/cpu.max": "50000 100000\n"}), map[string]float64{"cg/cpu.stat": 6}, 100},
		"v2 with no quota":      {v2("/", files{"cg/cpu.max": "max 100000\n"}), map[string]float64{"cg/cpu.stat": 4}, 10},
		"a quota over the host": {v2("/", files{"cg/cpu.max": "800000 100000\n"}), map[string]float64{"cg/cpu.stat": 4}, 10},
		"a cpuset":              {v2("/", files{"proc/7/status": "Cpus_allowed_list:\t1-2,9\n"}), map[string]float64{"cg/cpu.stat": 10}, 50},
		"a cpuset in the root":  {v2("/", files{"proc/7/status": "Cpus_allowed_list:\t2\n"}), map[string]float64{"cg/cpu.stat": 25}, 50},
		"a parent's quota": {
			v2("/pod/node", files{"cg/pod/cpu.max": "100000 100000\n", "cg/pod/node/cpu.max": "max 100000\n"}),
			map[string]float64{"cg/pod/cpu.stat": 9, "cg/pod/node/cpu.stat": 2}, 90,
		},
		"v1 in a container": {files{
			"proc/7/cgroup":        "4:cpu,cpuacct:/docker/abc\n0::/\n",
			"proc/7/mountinfo":     unified + "31 20 0:27 /docker/abc /cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
			"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, map[string]float64{"cpu/cpuacct.usage": 5, "cg/cpu.stat": 25}, 25},
		"v1 in two trees": {files{
			"proc/7/cgroup":          "2:cpuacct:/b\n1:cpu:/a\n",
			"proc/7/mountinfo":       "31 20 0:27 / /cpu rw - cgroup cgroup rw,cpu\n32 20 0:28 / /acct rw - cgroup cgroup rw,cpuacct\n",
			"cpu/a/cpu.cfs_quota_us": "100000\n", "cpu/a/cpu.cfs_period_us": "100000\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, map[string]float64{"acct/b/cpuacct.usage": 3, "acct/cpuacct.usage": 25}, 30},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			sample := func(round int) Sample {
				ticks := 1000 * round
				all := files{"proc/7/status": "", "proc/stat": fmt.Sprintf(
					"cpu0 %[1]d 0 0 0\ncpu1 0 0 %[1]d 0\ncpu2 %[2]d 0 0 %[2]d\ncpu3 0 0 0 %[1]d\n", ticks, ticks/2)}
				maps.Copy(all, test.fixed)
				for file, seconds := range test.used {
					if all[file] = fmt.Sprintf("%.0f\n", seconds*1e9*float64(round)); filepath.Base(file) == "cpu.stat" {
						all[file] = fmt.Sprintf("usage_usec %.0f\nuser_usec 1\n", seconds*1e6*float64(round))
					}
				}
				return readFrom(t, root, all)
			}
			if err := os.Mkdir(filepath.Join(root, "proc"), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.Symlink("7", filepath.Join(root, "proc/self")); err != nil {
				t.Fatal(err)
			}
			earlier := sample(1)
			if got := sample(2).PercentSince(earlier, 10*time.Second); math.Abs(got-test.want) > 1e-6 {
				t.Errorf("got %v%%, want %v%%", got, test.want)
			}
		})
	}
}

func readFrom(t *testing.T, root string, all files) Sample {
	t.Helper()
	for name, text := range all {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sample, err := Read(root)
	if err != nil {
		t.Fatal(err)
	}
	return sample
}
