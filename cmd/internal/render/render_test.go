package render

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

// firstRelease refuses forms and failedResources as that release does, and otherwise returns the page.
func firstRelease(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/openapi.json" {
		fmt.Fprint(w, `{"paths":{"/content":{"post":{"requestBody":{"content":{"application/json":{}}}}}}}`)
		return
	}
	var body map[string]string
	var refusal string
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		refusal = "the body is not valid JSON: invalid character '-' in number"
	} else if body["failedResources"] != "" {
		refusal = `field "failedResources" is not supported; /docs describes the fields`
	}
	if refusal != "" {
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, refusal), http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, body["html"])
}

func TestAnOldNodeGetsThePageAlone(t *testing.T) {
	node := httptest.NewServer(http.HandlerFunc(firstRelease))
	defer node.Close()
	client, err := operator.New(node.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	write := func(name, content string) {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	render := func() error {
		send, err := Request{Page: "page.html", Output: "out.html"}.Prepare()
		if err != nil {
			t.Fatal(err)
		}
		return send(t.Context(), client, nil)
	}
	write("page.html", "Z\xfcrich<img src=logo.png>")
	err = render()
	if got, _ := os.ReadFile("out.html"); err != nil || string(got) != "Zürich<img src=logo.png>" {
		t.Errorf("got %q and %v", got, err)
	}
	write("logo.png", "")
	write("page.html", "<img src=logo.png>")
	warnings, err := os.Create("warnings")
	if err != nil {
		t.Fatal(err)
	}
	defer warnings.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = warnings
	err = render()
	got, _ := os.ReadFile("out.html")
	if warned, _ := os.ReadFile("warnings"); err != nil || string(got) != "<img src=logo.png>" || !strings.Contains(string(warned), "too old") {
		t.Errorf("with a file, got %q, %q and %v", got, warned, err)
	}
}
