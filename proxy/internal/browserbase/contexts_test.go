package browserbase

import (
	"testing"

	"github.com/browserpool/browserpool/proxy/internal/jar"
)

// The id is stored, as a jar's name, so this one must never change.
func TestContextOfVersionOneKeepsItsNameAndAge(t *testing.T) {
	told := describeContext("ci", jar.Summary{Name: "ctx1-1798750000123-abcdefgh2345.TXkgc2hvcA"})
	if told.Name != "My shop" || told.CreatedAt.UnixMilli() != 1798750000123 {
		t.Errorf("it is described as %+v", told)
	}
}
