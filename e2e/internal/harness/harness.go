// Package harness runs the built browserpool binary, with real Chrome, for the
// end-to-end tests. Whatever it starts listens on loopback and ends with the
// test, and every node is checked at cleanup for leftover sessions, page tokens
// and Chrome processes.
//
// Functions that take a testing.TB fail the test, so call them on its goroutine.
package harness

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/testenv/s3test"
	"github.com/browserpool/browserpool/internal/wait"
)

// Patience bounds every wait. It is long enough for a busy machine, so reaching it is a failure.
const Patience = 90 * time.Second

const mainProgram = "cmd/browserpool"

var (
	root, binDir string   // set by Main
	raced        bool     // set by MainWithRaceDetector
	builds       sync.Map // binary -> func() error
)

// MainWithRaceDetector is Main for a package whose [Binary] is built with the race detector, which makes it
// several times slower. A race fails the test that started the process. Benchmarks get the ordinary build.
func MainWithRaceDetector(m *testing.M) {
	flag.Parse()
	raced = flag.Lookup("test.bench").Value.String() == ""
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or else each exit takes a second
	Main(m)
}

// Main runs a package's tests. Call it from TestMain.
func Main(m *testing.M) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		log.Fatalf("find the module: %v", err)
	}
	root = filepath.Dir(strings.TrimSpace(string(module)))
	// The programs outlast the run, so that go build need not link them again for each package.
	binDir = Path("bin/e2e")

	// The developer's own settings must not reach the nodes.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "BROWSERPOOL_") {
			_ = os.Unsetenv(name)
		}
	}
	s3test.Isolate()
	_ = os.Setenv("PATH", Path(".tools/bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	m.Run()
}

// Path is the absolute path of a file in the checkout.
func Path(name string) string { return filepath.Join(root, name) }

// Binary is the path of the browserpool binary.
func Binary(t testing.TB) string {
	t.Helper()
	if raced {
		return build(t, Path(mainProgram), filepath.Join(binDir, "race", mainProgram), "-race")
	}
	return Build(t, mainProgram)
}

// Build compiles the program in a folder of the checkout, once for all tests, and returns its path.
func Build(t testing.TB, folder string) string {
	t.Helper()
	return build(t, Path(folder), filepath.Join(binDir, folder))
}

func build(t testing.TB, source, binary string, flags ...string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(binary, sync.OnceValue(func() error {
		return run(source, "go", slices.Concat([]string{"build"}, flags, []string{"-o", binary, "."})...)
	}))
	if err := once.(func() error)(); err != nil {
		t.Fatalf("build %s: %v", source, err)
	}
	return binary
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// HeadlessShell is the path of Chrome's headless shell, which nodes use unless they are given --chrome.
func HeadlessShell(t testing.TB) string {
	t.Helper()
	return findProgram(t, "chromium-headless-shell", "chrome-headless-shell")
}

// FullChrome is the path of a full Chromium or Chrome.
func FullChrome(t testing.TB) string {
	t.Helper()
	return findProgram(t, "chromium", "google-chrome", "google-chrome-stable",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		"/Applications/Chromium.app/Contents/MacOS/Chromium")
}

// EachChrome runs test, as parallel subtests, with the path of each kind of Chrome.
func EachChrome(t *testing.T, test func(t *testing.T, chrome string)) {
	for name, chrome := range map[string]string{"shell": HeadlessShell(t), "full": FullChrome(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, chrome)
		})
	}
}

func findProgram(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed; run deploy/setup.sh test", names[0])
	return ""
}

// Eventually waits until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := poll(check); err != nil {
		t.Fatalf("after %v: %v", Patience, err)
	}
}

func poll(check func() error) error {
	deadline := time.Now().Add(Patience)
	for tries := 0; ; tries++ {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(wait.Backoff(tries, 5*time.Millisecond, 100*time.Millisecond))
	}
}

// Decode reads JSON, or fails the test.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.500q", err, text)
	}
	return value
}
