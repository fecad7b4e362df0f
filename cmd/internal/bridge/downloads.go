package bridge

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/browserpool/browserpool/internal/whole"
)

// recentDownloads is how many outcomes are remembered. A download's last events follow its report at once.
const recentDownloads = 1024

// maxFetches files are fetched at once, each on a connection of its own. Others wait.
const maxFetches = 8

var downloadID = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// downloads brings each finished download to the folder that a client named for it.
type downloads struct {
	fetches chan struct{} // holds one for each that is under way

	mu      sync.Mutex
	folders map[destination]string // the folder on the server that stands for each
	recent  []*download            // oldest first
}

// A destination is what a client asked for with setDownloadBehavior.
type destination struct {
	folder string
	byID   bool // files are named by their download's id, not by their site
}

type download struct {
	id   string
	done chan struct{}
	path string // once done; empty if it failed
}

// redirect gives each destination a folder on the server. Files are named by id there, so two of one name don't collide.
func (d *downloads) redirect(params members) error {
	var behavior, folder string
	_, _ = decode(params["behavior"], &behavior), decode(params["downloadPath"], &folder)
	if behavior != "allow" && behavior != "allowAndName" {
		return nil
	}
	if folder == "" {
		return errors.New("downloadPath not provided")
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	to := destination{folder, behavior == "allowAndName"}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.folders[to] == "" {
		d.folders[to] = "downloads/" + strconv.Itoa(len(d.folders)+1)
	}
	params["behavior"], params["downloadPath"] = encode("allowAndName"), encode(d.folders[to])
	return nil
}

// downloadReport is the server's Browserpool.downloadEnded.
type downloadReport struct {
	GUID              string `json:"guid"`
	SuggestedFilename string `json:"suggestedFilename"`
	File              string `json:"file"`
	Error             string `json:"error"`
}

// localPath lets the server choose no more than a site can: the name of a file that is not hidden, in a folder that a client named.
func (d *downloads) localPath(report downloadReport) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for to, folder := range d.folders {
		switch name := report.SuggestedFilename; {
		case report.File != path.Join(folder, report.GUID) || !downloadID.MatchString(report.GUID):
		case to.byID:
			return filepath.Join(to.folder, report.GUID), nil
		case !filepath.IsLocal(name) || name[0] == '.' || strings.ContainsAny(name, `/\`):
			return "", errors.New("that is not a name that Chrome gives a file")
		default:
			return filepath.Join(to.folder, name), nil
		}
	}
	return "", errors.New("no client here named a folder for it")
}

// fetchDownload does its work in the background, so that other messages go on.
func (s *Session) fetchDownload(event message) error {
	var report downloadReport
	if err := event.ParamsInto(&report); err != nil {
		return err
	}
	d, fetching := &s.downloads, &download{id: report.GUID, done: make(chan struct{})}
	d.mu.Lock()
	d.recent = append(d.recent[max(0, len(d.recent)+1-recentDownloads):], fetching)
	d.mu.Unlock()
	s.work.Go(func() {
		defer close(fetching.done)
		local, err := d.localPath(report)
		if report.Error != "" {
			err = errors.New(report.Error)
		} else if err == nil {
			d.fetches <- struct{}{}
			err = s.getFile(report.File, local)
			s.removeFile(report.File)
			<-d.fetches
		}
		if err != nil {
			s.server.report("the download %.200q is cancelled: %v", report.SuggestedFilename, err)
			return
		}
		fetching.path = local
	})
	return nil
}

// getFile writes under a name like Chrome's own for a partial file, which scripts that watch the folder know to skip.
func (s *Session) getFile(name, local string) error {
	response, err := s.server.api.Do(s.ctx, http.MethodGet, s.fileRoute(name), "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := os.MkdirAll(filepath.Dir(local), 0o777); err != nil {
		return err
	}
	err = whole.File{Path: local, Staging: "Unconfirmed " + path.Base(name) + ".crdownload", Perm: 0o666}.Write(response.Body)
	if errors.As(err, new(whole.ContentError)) {
		return fmt.Errorf("fetch it from %s: %w", s.server.host, err)
	}
	return err
}

func (d *downloads) find(id string) *download {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, recent := range d.recent {
		if recent.id == id {
			return recent
		}
	}
	return nil
}

// wait blocks until the files that are on their way have arrived.
func (d *downloads) wait() {
	d.mu.Lock()
	recent := d.recent
	d.mu.Unlock()
	for _, fetching := range recent {
		<-fetching.done
	}
}

// tellProgress holds back the news that a download is complete until its file is here, and says "canceled" if it can't be.
func (s *Session) tellProgress(event message, to *client) {
	var progress struct {
		GUID  string `json:"guid"`
		State string `json:"state"`
	}
	if event.ParamsInto(&progress) != nil || progress.State != "completed" {
		to.push(event)
		return
	}
	fetching := s.downloads.find(progress.GUID)
	if fetching == nil { // it went to no folder of a client's
		to.push(event)
		return
	}
	s.work.Go(func() {
		<-fetching.done
		event.Params, _ = changed(event.Params, func(params members) error {
			if fetching.path == "" {
				params["state"] = encode("canceled")
				delete(params, "filePath")
			} else if params["filePath"] != nil {
				params["filePath"] = encode(fetching.path)
			}
			return nil
		})
		to.push(event)
	})
}
