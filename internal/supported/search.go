package supported

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
)

// Search returns the first of these that is installed, or "". It takes a snap only if there is nothing else, wherever on PATH.
func Search(names []string) (snap string) {
	for _, name := range names {
		places := []string{name}
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if filepath.IsAbs(dir) && !filepath.IsAbs(name) {
				places = append(places, filepath.Join(dir, name))
			}
		}
		for _, place := range places {
			switch path, err := exec.LookPath(place); {
			case err != nil:
			case IsSnap(path):
				snap = cmp.Or(snap, path)
			default:
				return path
			}
		}
	}
	return snap
}
