package api

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
)

// MediaForm is the type of a body that has files in it.
const MediaForm = "multipart/form-data"

const maxParts = 2000

// A Part is one field or file of a form.
type Part struct {
	Name     string
	Filename string // as it was sent, with any folders
	Type     string
	Data     []byte
}

// IsForm reports whether r says that its body is a form.
func IsForm(r *http.Request) bool {
	return strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), MediaForm)
}

// ReadForm reads a form into memory, within the limits of [ReadBody].
func ReadForm(w http.ResponseWriter, r *http.Request) ([]Part, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	r.Body = http.MaxBytesReader(w, r.Body, MaxBodyBytes)
	form, err := r.MultipartReader()
	if err != nil {
		return nil, fault.BadRequest.Errorf("the form's Content-Type has no boundary; let the HTTP client set that header")
	}
	var parts []Part
	for len(parts) <= maxParts {
		next, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a form that was cut short
			_ = control.SetReadDeadline(time.Time{})
			return parts, nil
		}
		var data []byte
		if err == nil {
			data, err = io.ReadAll(next)
		}
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, fault.BodyTooLarge.Errorf("the form is over %d MiB; serve large files from a URL instead", MaxBodyBytes>>20)
		}
		if err != nil {
			return nil, fault.BadRequest.Errorf("the form is malformed, was cut short, or took over %s to arrive; send it again", bodyTimeout)
		}
		// The part's own FileName drops the folders. One with no names is its reader's to refuse.
		_, names, _ := mime.ParseMediaType(next.Header.Get("Content-Disposition"))
		parts = append(parts, Part{names["name"], names["filename"], next.Header.Get("Content-Type"), data})
	}
	return nil, fault.BodyTooLarge.Errorf("the form has over %d parts; send only the files that the page uses", maxParts)
}
