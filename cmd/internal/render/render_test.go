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

// firstRelease refuses forms and failedResources in the words of that release, and otherwise returns the page.
func firstRelease(w http.ResponseWriter, r *http.Request) {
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

func TestAnOldNodeGetsAPageThatHasNoFiles(t *testing.T) {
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
	if err := render(); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Errorf("with a file, got %v", err)
	}
}
