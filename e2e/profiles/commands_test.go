package profiles

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestReservationWaitsOutSessionsAndSessionsWaitForIt(t *testing.T) {
	t.Parallel()
	site, node := startShop(t), startNode(t, "--max-sessions=2")
	address := node.URL("profile=shop")
	running := harness.Connect(t, address)
	page := running.NewPage(site.URL + "/in")
	chrome := harness.ProcessesUnder(t, mustBrowserOf(t, node, "shop").PID)

	cancelled := reserve(t, node, "shop")
	waitState(t, node, "shop", "reserved", 1)
	later := dialLater(t, address)
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	cancelled.Signal(os.Interrupt)
	if cancelled.Wait() == 0 || cancelled.Stdout() != "" {
		t.Error("a reservation that was cancelled ran its command")
	}
	conn, err := later()
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()

	holder := reserve(t, node, "shop")
	waitState(t, node, "shop", "reserved", 1)
	later = dialLater(t, address)
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	site.expect(t, node.URL(), loggedOut) // overtakes the waiter
	if page.Eval("localStorage.item") != "cart" || holder.Stdout() != "" {
		t.Fatal("the reservation did not wait for the session")
	}
	running.Close()
	dir := holder.ReadLine()
	for pid, line := range harness.ProcessesUnder(t, node.PID()) {
		if chrome[pid] == line || strings.Contains(line, dir) {
			t.Errorf("process %d is still on the reserved profile", pid)
		}
	}
	node.WaitCounts(harness.Counts{Waiting: 1})

	holder.Signal(syscall.SIGKILL)
	if conn, err = later(); err != nil {
		t.Fatal(err)
	}
	if got := conn.NewPage(site.URL + "/who").Eval("document.body.innerText"); got != loggedIn {
		t.Errorf("after the reservation, the shop knows %q", got)
	}
	conn.Close()
	failing := command(t, node, "reserve", "shop", "--", "sh", "-c", `test -d "$0"/Default && exit 7`, "{dir}")
	if code := failing.Wait(); code != 7 {
		t.Errorf("reserve exited with %d, want its command's 7", code)
	}
}

func TestFolderThatAnotherChromeHasIsNeitherLaunchedOnNorReserved(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	holder := reserve(t, node, "shop")
	dir := holder.ReadLine()
	holder.Finish()
	waitState(t, node, "shop", "closed", 0)

	// It only has Chrome's command line, which is all that the headless shell leaves to go by.
	outsider := harness.Start(t, exec.Command("sh", "-c", "echo up; read line", "--user-data-dir="+dir))
	outsider.ExpectLine("up")
	expectRefusal(t, node.Handshake("/?profile=shop"), http.StatusConflict, "profile_busy")
	if refused := reserve(t, node, "shop"); refused.Wait() == 0 || !strings.Contains(refused.Stderr(), "has it open") {
		t.Error("a folder that is in use was reserved")
	}
	outsider.Wait()
	harness.Connect(t, node.URL("profile=shop"))
}

func TestProfileMovesByArchiveAndIsItsTenantsAlone(t *testing.T) {
	t.Parallel()
	config, archive := filepath.Join(t.TempDir(), "config.yaml"), filepath.Join(t.TempDir(), "shop.tar.gz")
	tenants := "tenants:\n- {name: other, token: others-token}\n- {name: plain, token: plains-token, modes: [shared]}\n"
	if err := os.WriteFile(config, []byte(tenants), 0o600); err != nil {
		t.Fatal(err)
	}
	site, node := startShop(t), startNode(t, "--token=admins-token", "--config="+config)
	other, plain := *node, *node
	other.Token, plain.Token = "others-token", "plains-token"
	site.visit(t, node.URL("profile=shop"), "/in")

	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		expectRefusal(t, other.Request(method, "/profiles/shop", nil), http.StatusNotFound, "not_found")
	}
	expectRefusal(t, other.Request(http.MethodGet, "/profiles/shop/archive?tenant=default", nil), http.StatusForbidden, "forbidden_role")
	expectRefusal(t, plain.Handshake("/?profile=shop"), http.StatusForbidden, "forbidden_option")
	site.expect(t, other.URL("profile=shop"), loggedOut)

	command(t, node, "export", "shop", archive).Finish()
	if refused := command(t, &other, "import", "shop", archive); refused.Wait() == 0 || !strings.Contains(refused.Stderr(), "--replace") {
		t.Error("an import overwrote a profile unasked")
	}
	command(t, &other, "import", "shop", archive, "--replace").Finish()
	expectRefusal(t, other.Request(http.MethodPut, "/profiles/shop/archive?replace=true", strings.NewReader("text")), http.StatusBadRequest, "bad_archive")
	site.expect(t, other.URL("profile=shop"), loggedIn)

	command(t, node, "delete", "shop").Finish()
	for client, want := range map[*harness.Node]bool{node: false, &other: true} {
		list := command(t, client, "list")
		if list.Finish(); strings.Contains(list.Stdout(), "shop") != want {
			t.Errorf("the list is:\n%s", list.Stdout())
		}
	}
	site.expect(t, node.URL("profile=shop"), loggedOut)

	// Of what the first format's archive holds, only this cookie is bound to no date and no port.
	command(t, node, "import", "shop", harness.Path("internal/profile/testdata/v1.tar.gz"), "--replace").Finish()
	if got := site.visit(t, node.URL("profile=shop"), "/who"); !strings.Contains(got, "visit=1") {
		t.Errorf("from an archive of the first format, the shop knows %q", got)
	}
}

func TestLoginWithNoDisplayGivesALinkThatNeedsNoToken(t *testing.T) {
	t.Parallel()
	site, node := startShop(t), startNode(t, "--token=admins-token")
	login := command(t, node, "login", "shop", site.URL+"/in")
	link, secret, _ := strings.Cut(login.ReadLine(), "#")
	if link != "http://"+node.Addr+"/handoff" {
		t.Fatalf("the link is %s", link)
	}
	watcher := harness.Connect(t, node.URL("profile=shop"))
	page := watcher.NewPage(site.URL)
	page.Eval(`new Promise(done => setInterval(() => localStorage.item && done(0), 10))`)
	watcher.Close()

	person := *node
	person.Token = secret
	if got := harness.Do(t, person.Request(http.MethodPost, "/handoff/back", nil)); got.Status >= http.StatusMultipleChoices {
		t.Fatalf("hand back: %d %s", got.Status, got.Body)
	}
	login.ExpectLine("saved shop")
	site.expect(t, node.URL("profile=shop"), loggedIn)
}
