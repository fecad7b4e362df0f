package webdriver

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/files"
	"github.com/browserpool/browserpool/proxy/internal/folder"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// uploads has a folder for each upload, so that two may have one name. Chrome gives no download a name with a dot in front.
	uploads = ".uploads/"
	// maxUploadBytes bounds a file once it is unpacked, even in a session with no quota.
	maxUploadBytes = 1 << 30
)

func (v *visit) folder() *folder.Folder { return v.door.files.FolderOf(v.hosted) }

// upload unpacks the one file of a zip archive into the session's folder, and answers its path.
func (v *visit) upload(w http.ResponseWriter, r *http.Request, body []byte) error {
	if r.Method != http.MethodPost {
		return wrongMethod(w, r, http.MethodPost)
	}
	given, err := parameters[struct {
		File string `json:"file"`
	}](body, `{"file": "a zip archive in base64"}`)
	if err != nil {
		return err
	}
	packed, err := onlyFileIn(given.File)
	if err != nil {
		return err
	}
	name := path.Base(strings.ReplaceAll(packed.Name, `\`, "/"))
	if err := folder.CheckName(name); err != nil {
		return files.Refusal(name, err)
	}
	content, err := packed.Open()
	if err != nil {
		return badArchive(err)
	}
	defer content.Close()
	file, err := v.folder().Put(uploads+strings.ToLower(rand.Text()[:10])+"/"+name, content, int64(packed.UncompressedSize64), packed.Modified)
	switch {
	case err == nil:
		return answer(w, file.Path)
	case errors.Is(err, zip.ErrChecksum), errors.Is(err, zip.ErrFormat), errors.As(err, new(flate.CorruptInputError)):
		return badArchive(err)
	}
	return files.Refusal(name, err)
}

func onlyFileIn(encoded string) (*zip.File, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, badArchive(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, badArchive(err)
	}
	packed := slices.DeleteFunc(archive.File, func(f *zip.File) bool { return f.Mode().IsDir() })
	switch {
	case len(packed) != 1:
		return nil, fault.BadFile.Errorf("the archive has %d files; send each in an archive of its own", len(packed))
	case packed[0].UncompressedSize64 > maxUploadBytes:
		return nil, fault.BadFile.Errorf("the file has more than %d MiB; send it with PUT /sessions/{name}/files/{file}", maxUploadBytes>>20)
	}
	return packed[0], nil
}

func badArchive(err error) error {
	return fault.BadFile.Errorf(`"file" must be a zip archive in base64 (%v)`, err)
}

// serveDownloads is se/files, or with a name se/files/NAME.
func (v *visit) serveDownloads(w http.ResponseWriter, r *http.Request, name string, body []byte) error {
	switch {
	case !v.servesFiles():
		return fault.BadCommand.Errorf("this session does not hand out its downloads; ask for that with the capability se:downloadsEnabled")
	case name != "" && r.Method != http.MethodGet:
		return wrongMethod(w, r, http.MethodGet)
	case name != "":
		return v.sendDownload(w, name, sendAsItIs)
	case r.Method == http.MethodGet:
		return v.listDownloads(w)
	case r.Method == http.MethodDelete:
		for _, file := range v.downloaded() {
			if err := v.folder().Remove(file.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return answer(w, nil)
	}
	given, err := parameters[struct {
		Name string `json:"name"`
	}](body, `{"name": "report.csv"}`)
	if err != nil {
		return err
	}
	return v.sendDownload(w, given.Name, sendPacked)
}

func (v *visit) downloaded() []folder.File {
	return slices.DeleteFunc(v.folder().List(), func(f folder.File) bool { return strings.HasPrefix(f.Name, uploads) })
}

func (v *visit) listDownloads(w http.ResponseWriter) error {
	type details struct {
		Name     string `json:"name"`
		Size     int64  `json:"size"`
		Created  int64  `json:"creationTime"`
		Modified int64  `json:"lastModifiedTime"`
	}
	list := struct {
		Names []string  `json:"names"`
		Files []details `json:"files"`
	}{[]string{}, []details{}}
	for _, file := range v.downloaded() {
		if info, err := os.Stat(file.Path); err == nil { // or else it has just been deleted
			at := info.ModTime().UnixMilli()
			list.Names, list.Files = append(list.Names, file.Name), append(list.Files, details{file.Name, file.Bytes, at, at})
		}
	}
	return answer(w, list)
}

func (v *visit) sendDownload(w http.ResponseWriter, name string, send func(w http.ResponseWriter, name string, content io.Reader) error) error {
	file, err := v.folder().Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.BadFile.Errorf("the session has not downloaded %.200q, or not all of it yet; wait until GET se/files lists it", name)
	} else if err != nil {
		return err
	}
	defer file.Close()
	return cutOffIf(send(w, name, file))
}

func sendAsItIs(w http.ResponseWriter, _ string, content io.Reader) error {
	w.Header().Set("Content-Disposition", "attachment") // a site chose these bytes
	beginAnswer(w, "application/octet-stream", http.StatusOK)
	_, err := io.Copy(w, content)
	return err
}

// sendPacked answers with a zip archive in base64, and holds little of it at a time.
func sendPacked(w http.ResponseWriter, name string, content io.Reader) error {
	quoted, _ := cdpclient.Marshal(name) // text always encodes
	beginAnswer(w, web.JSON, http.StatusOK)
	fmt.Fprintf(w, `{"value":{"filename":%s,"contents":"`, quoted) // a failure here fails the next write too
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	archive := zip.NewWriter(encoder)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
	if err == nil {
		_, err = io.Copy(entry, content)
	}
	if err = errors.Join(err, archive.Close(), encoder.Close()); err == nil {
		_, err = io.WriteString(w, `"}}`)
	}
	return err
}
