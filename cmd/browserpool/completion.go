package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(command *kong.Context) error {
	script := completionScripts[c.Shell]
	_, err := fmt.Fprintf(command.Stdout, script.frame, script.cases(command.Model.Node, ""))
	return err
}

// A completionScript follows the typed words down the commands, then offers
// what may come next: flags after a dash, else subcommands, else files.
type completionScript struct {
	frame string // takes the cases
	entry string // takes a command's path, such as /jars/list, and the words that may follow it
}

func (s completionScript) cases(command *kong.Node, path string) string {
	var words []string
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		words = append(words, "--"+flag.Name)
	}
	var below strings.Builder
	for _, child := range command.Children {
		if !child.Hidden {
			words = append(words, child.Name)
			below.WriteString(s.cases(child, path+"/"+child.Name))
		}
	}
	return fmt.Sprintf(s.entry, path, strings.Join(words, " ")) + below.String()
}

const (
	shellEntry = "    '%s') echo '%s' ;;\n"
	shellWords = "_browserpool_words() {\n  case $1 in\n%s    *) return 1 ;;\n  esac\n}\n"
)

var completionScripts = map[string]completionScript{
	"bash": {entry: shellEntry, frame: shellWords + `_browserpool() {
  local at= word typed=${COMP_WORDS[COMP_CWORD]}
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    _browserpool_words "$at/$word" >/dev/null && at=$at/$word
  done
  COMPREPLY=()
  for word in $(compgen -W "$(_browserpool_words "$at")" -- "$typed"); do
    if [[ $word != -* || $typed == -* ]]; then COMPREPLY+=("$word"); fi
  done
}
complete -o default -F _browserpool browserpool
`},
	"zsh": {entry: shellEntry, frame: shellWords + `_browserpool() {
  local at= word
  for word in ${words[2,CURRENT-1]}; do
    _browserpool_words $at/$word >/dev/null && at=$at/$word
  done
  local -a offers=($(_browserpool_words "$at"))
  [[ $PREFIX == -* ]] || offers=(${offers:#-*})
  compadd -- $offers || _files
}
compdef _browserpool browserpool
`},
	"fish": {entry: "    case '%s'; string split ' ' -- '%s'\n", frame: `function _browserpool_words
  switch $argv[1]
%s    case '*'; return 1
  end
end
function _browserpool
  set -l at ''
  for word in (commandline -opc)[2..]
    _browserpool_words $at/$word >/dev/null; and set at $at/$word
  end
  if string match -q -- '-*' (commandline -ct)
    _browserpool_words $at
  else
    _browserpool_words $at | string match -v -- '-*'
  end
end
complete -c browserpool -f -n '_browserpool >/dev/null' -a '(_browserpool)'
`},
}
