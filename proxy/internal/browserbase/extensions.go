package browserbase

import (
	"net/http"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// Stagehand uploads this file at each launch, unless it is given an extensionId, and deletes it afterwards.
const stagehandFile, stagehand = "stagehand-extension.zip", "stagehand"

// addExtensions answers Stagehand's upload with the operator's extension of its name. No upload is ever read.
func (d *dialect) addExtensions() {
	d.handle("POST /v1/extensions", func(w http.ResponseWriter, r *http.Request, tenant string) error {
		if uploadedName(w, r) != stagehandFile {
			return fault.ForbiddenOption.Errorf("uploads of extensions are not served; have the operator install it, and give its name as extensionId")
		}
		options := session.Options{Tenant: tenant, Extensions: []string{stagehand}}
		if _, err := d.check(r.Context(), options); err != nil {
			return err
		}
		web.WriteJSON(w, http.StatusOK, struct {
			ID       string `json:"id"`
			FileName string `json:"fileName"`
		}{stagehand, stagehandFile})
		return nil
	})
	d.handle("DELETE /v1/extensions/"+stagehand, func(w http.ResponseWriter, _ *http.Request, _ string) error {
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
}

// uploadedName returns the name of a form's first file, or "".
func uploadedName(w http.ResponseWriter, r *http.Request) string {
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	form, err := r.MultipartReader()
	if err != nil {
		return ""
	}
	part, err := form.NextPart()
	if err != nil {
		return ""
	}
	return part.FileName()
}
