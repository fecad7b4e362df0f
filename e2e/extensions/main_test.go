// Package extensions tests the operator's extensions, with one that does what Stagehand's does.
package extensions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// hostFlags are those of a node that has the probe. The policy is for a Chrome that finds a new request of its own to make.
func hostFlags(t *testing.T, dir string, more ...string) []string {
	return append([]string{"--chrome=" + harness.FullChrome(t), "--extension=probe=" + dir, "--egress-deny=*.com", "--warm-pages=0"}, more...)
}

// copyProbe returns a folder with the probe, in whose manifest each old text of pairs is replaced by the new.
func copyProbe(t *testing.T, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	manifest := filepath.Join(dir, "manifest.json")
	err := os.CopyFS(dir, os.DirFS("testdata/probe"))
	text, readErr := os.ReadFile(manifest)
	if err := errors.Join(err, readErr, os.WriteFile(manifest, []byte(strings.NewReplacer(pairs...).Replace(string(text))), 0o600)); err != nil {
		t.Fatal(err)
	}
	return dir
}

type extension struct {
	ID, Name, Version, Path string
	Enabled                 bool
}

func extensionsOf(conn *harness.Conn) []extension {
	var list struct{ Extensions []extension }
	conn.Must("", "Extensions.getExtensions", nil, &list)
	return list.Extensions
}

// A probe is a session that has the extension, with a hold on its worker.
type probe struct {
	*harness.Conn
	t          *testing.T
	id, worker string
}

func connect(t *testing.T, url string) *probe {
	t.Helper()
	p := &probe{Conn: harness.Connect(t, url), t: t}
	p.id = extensionsOf(p.Conn)[0].ID
	harness.Eventually(t, func() error {
		var found struct {
			TargetInfos []struct{ TargetID, URL string }
		}
		p.Must("", "Target.getTargets", nil, &found)
		for _, target := range found.TargetInfos {
			if target.URL == "chrome-extension://"+p.id+"/worker.js" {
				var attached struct{ SessionID string }
				p.Must("", "Target.attachToTarget", harness.Params{"targetId": target.TargetID, "flatten": true}, &attached)
				p.worker = attached.SessionID
				return nil
			}
		}
		return fmt.Errorf("no worker among %v", found)
	})
	p.await("typeof get", "function")
	return p
}

// eval runs in the worker, and describes the outcome.
func (p *probe) eval(expression string) string {
	p.t.Helper()
	var reply struct {
		Result struct {
			Value       any
			Description string
		}
		ExceptionDetails struct{ Exception struct{ Description string } }
	}
	p.Must(p.worker, "Runtime.evaluate", harness.Params{"expression": expression, "awaitPromise": true, "returnByValue": true}, &reply)
	return fmt.Sprint(reply.Result.Value) + reply.ExceptionDetails.Exception.Description
}

func (p *probe) expect(expression, want string) {
	p.t.Helper()
	expectText(p.t, p.eval(expression), want)
}

func (p *probe) await(expression, want string) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		if got := p.eval(expression); got != want {
			return fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return nil
	})
}

func expectText(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q in it", got, want)
	}
}

func expectRefusal(t *testing.T, url, want string) {
	t.Helper()
	_, err := harness.Dial(t, url)
	expectText(t, err, want)
}

func addressOf(site *harness.Site) string { return strings.TrimPrefix(site.URL, "http://") }
