//go:build unix

package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestBashCompletesAtEveryDepth(t *testing.T) {
	var cli struct {
		Jars struct {
			URL  string
			List struct{ JSON bool } `cmd:""`
			Lose struct{}            `cmd:"" hidden:""`
		} `cmd:""`
		List struct{ Long bool } `cmd:""`
	}
	var script strings.Builder
	if err := (&completionCommand{"bash"}).Run(&kong.Context{Kong: kong.Must(&cli, kong.Writers(&script, &script))}); err != nil {
		t.Fatal(err)
	}
	script.WriteString(`COMP_WORDS=(browserpool "$@"); COMP_CWORD=$#; _browserpool; printf %s "${COMPREPLY[*]}"`)
	for typed, want := range map[string]string{
		"":                "jars list",
		"jars l":          "list",
		"jars --url x l":  "list",
		"jars list --":    "--help --url --json",
		"list --":         "--help --long",
		"list --long ":    "",
		"list jars --url": "",
	} {
		got, err := exec.Command("bash", append([]string{"-c", script.String(), "bash"}, strings.Split(typed, " ")...)...).CombinedOutput()
		if string(got) != want || err != nil {
			t.Errorf("%q is offered %q (%v), want %q", typed, got, err, want)
		}
	}
}
