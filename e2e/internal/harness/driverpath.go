package harness

import "testing"

// Chromedriver is the path of Chrome's WebDriver server.
func Chromedriver(t testing.TB) string {
	t.Helper()
	return findProgram(t, "chromedriver")
}
