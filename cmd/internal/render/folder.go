package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"mime/multipart"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/webfile"
)

// These are within a node's limits on a form.
const (
	maxFiles = 1000
	maxBytes = 32 << 20
	// partBytes is what a part takes besides its name and its content, and some to spare.
	partBytes = 512
)

// nest is the folder that a form has its files in, if it needs one.
const nest = "in-root/"

// localLinks makes the links of a form's Markdown lead from the root again.
var localLinks = strings.NewReplacer("](http://"+webfile.FormHost+"/"+nest, "](", "](http://"+webfile.FormHost+"/", "](")

// A folder gathers the files that a page refers to, and none from outside its root: the page
// may be a stranger's, and its scripts can read what is sent.
type folder struct {
	root    *os.Root
	top     *url.URL // the root's, with a slash at its end
	page    string   // its path under the root
	files   map[string][]byte
	tried   map[string]bool
	room    int             // bytes that the form can still take
	outside map[string]bool // the last names, in lower case, of the files that are outside the root
	rooted  bool            // something is named by a path from the root
}

// gather reads what a page and the templates for its printing refer to, for a form that has spent some bytes.
// Standard input has a folder only if root names one; otherwise the result is nil.
func gather(page, root string, spent int, markups ...string) (*folder, error) {
	f := &folder{files: map[string][]byte{}, tried: map[string]bool{}, outside: map[string]bool{}, room: maxBytes - spent - 2*partBytes}
	if page == "-" && root == "" {
		return nil, nil
	}
	if page == "-" {
		page = filepath.Join(root, "-.html")
	}
	page, badPage := filepath.Abs(page)
	root, badRoot := filepath.Abs(cmp.Or(root, filepath.Dir(page)))
	if err := cmp.Or(badPage, badRoot); err != nil {
		return nil, err
	}
	f.top = &url.URL{Scheme: "file", Path: strings.TrimSuffix(root, "/") + "/"}
	var inside bool
	if f.page, inside = strings.CutPrefix(page, f.top.Path); !inside {
		return nil, fmt.Errorf("--root must be a folder that has %s in it", page)
	}
	var err error
	if f.root, err = os.OpenRoot(root); err != nil {
		return nil, err
	}
	defer f.root.Close()
	f.tried[f.page] = true
	for _, markup := range markups {
		webfile.HTML(markup, &url.URL{Scheme: "file", Path: page}, f.visit)
	}
	return f, nil
}

func (f *folder) visit(r webfile.Reference) string {
	if r.URL.Scheme != "file" || r.URL.Host != "" || strings.HasPrefix(strings.ToLower(r.Text), "file:") {
		return ""
	}
	if strings.HasPrefix(r.Text, "/") || strings.HasPrefix(r.Text, `\`) {
		r.URL.Path, f.rooted = path.Join(f.top.Path, r.URL.Path), true
	}
	name, inside := strings.CutPrefix(path.Clean(r.URL.Path), f.top.Path)
	if f.tried[name] {
		return ""
	}
	f.tried[name] = true
	if !inside {
		f.outside[strings.ToLower(path.Base(name))] = true
		warn(fmt.Sprintf("%.200s is outside %s, and is not sent; set --root to a folder that holds it too", r.URL.Path, f.top.Path))
		return ""
	}
	data, err := f.read(name)
	switch {
	case errors.Is(err, fs.ErrNotExist): // the node says so, if the page does ask for it
		return ""
	case err != nil:
		warn(fmt.Sprintf("%.200s is not sent: %v", name, err))
		return ""
	}
	f.files[name] = data
	f.room -= len(data) + len(name) + partBytes
	switch r.Kind {
	case webfile.Stylesheet:
		webfile.CSS(webfile.Text(data), r.URL, f.visit)
	case webfile.Script:
		webfile.Imports(string(data), r.URL, f.visit)
	case webfile.Document, webfile.Other:
		webfile.HTML(webfile.Text(data), r.URL, f.visit)
	}
	return ""
}

// read follows no link out of the root.
func (f *folder) read(name string) ([]byte, error) {
	info, err := f.root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not an ordinary file")
	}
	if info.Size() > int64(f.room-len(name)-partBytes) || len(f.files) == maxFiles {
		return nil, fmt.Errorf("with it, the page and its files would be over %d MiB or %d files; serve it from a URL instead", maxBytes>>20, maxFiles)
	}
	file, err := f.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(f.room)))
}

// readText reads a file that the user has named, however it was saved. The name - is standard input.
func readText(name string) (string, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return "", err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(data) > maxBytes {
		return "", fmt.Errorf("%s is over %d MiB, which is more than a node takes", name, maxBytes>>20)
	}
	if len(data) == 0 && err == nil {
		return "", fmt.Errorf("%s is empty", name)
	}
	return webfile.Text(data), err
}

// form returns the body of a request, and its type.
func (f *folder) form(fields []byte, markup string) ([]byte, string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	add := func(name, filename string, data []byte) { // a buffer takes every write
		part, _ := form.CreateFormFile(name, filename)
		_, _ = part.Write(data)
	}
	add("body", "body.json", fields)
	// To a browser, ../logo.png from the top is logo.png. If there is such a file too, all go one folder down.
	names := slices.Sorted(maps.Keys(f.files))
	mistakable := func(name string) bool { return f.outside[strings.ToLower(path.Base(name))] }
	var down string
	if slices.ContainsFunc(names, mistakable) {
		down = nest
	}
	add("page", down+f.page, []byte(markup))
	for _, name := range names {
		add("files", down+name, f.files[name])
		if down != "" && f.rooted && !mistakable(name) {
			add("files", name, f.files[name])
		}
	}
	_ = form.Close()
	return body.Bytes(), form.FormDataContentType()
}
