package render

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

const (
	describeTimeout     = 5 * time.Second
	maxDescriptionBytes = 8 << 20
)

// post sends a form for a page that has a folder, even with no files, so that the node can tell what it asks for in vain.
// A node that is too old for forms and for the list of failed resources gets the body alone.
func post(ctx context.Context, client *operator.Client, route string, query url.Values, body fields, files *folder) (*http.Response, error) {
	send := func(data []byte, media string) (*http.Response, error) {
		return client.Do(ctx, http.MethodPost, route+"?"+query.Encode(), media, bytes.NewReader(data))
	}
	asked := fields{"failedResources": "list"}
	maps.Copy(asked, body)
	var data []byte
	media := "application/json"
	if files == nil {
		data = asked.encode()
	} else {
		markup, _ := asked["html"].(string)
		delete(asked, "html")
		data, media = files.form(asked.encode(), markup)
	}
	response, err := send(data, media)
	if err == nil || !takesOnlyJSON(ctx, client, route) {
		return response, err
	}
	if files != nil && len(files.files) > 0 {
		warn("the node is too old to take the page's files, so they are missing; upgrade it")
	}
	return send(body.encode(), "application/json")
}

// takesOnlyJSON reports whether the node's own description of a route says so.
func takesOnlyJSON(ctx context.Context, client *operator.Client, route string) bool {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	response, err := client.Do(ctx, http.MethodGet, "/openapi.json", "", nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var description struct {
		Paths map[string]struct {
			Post struct {
				RequestBody struct{ Content map[string]json.RawMessage }
			}
		}
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxDescriptionBytes)).Decode(&description)
	types := description.Paths[route].Post.RequestBody.Content
	return err == nil && len(types) > 0 && types["multipart/form-data"] == nil
}
