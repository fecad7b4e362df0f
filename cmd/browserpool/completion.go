package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(command *kong.Context) error {
	var names []string
	var cases strings.Builder
	for _, child := range command.Model.Children {
		names = append(names, child.Name)
		flags := "--help"
		for _, flag := range child.Flags {
			flags += " --" + flag.Name
		}
		if c.Shell == "fish" {
			fmt.Fprintf(&cases, "complete -c browserpool -n '__fish_seen_subcommand_from %s' %s\n", child.Name, strings.ReplaceAll(flags, "--", "-l "))
		} else {
			fmt.Fprintf(&cases, "    %s) offers='%s' ;;\n", child.Name, flags)
		}
	}
	script, ok := completionScripts[c.Shell]
	if !ok {
		return errors.New("the shell must be bash, zsh or fish")
	}
	_, err := fmt.Printf(script, strings.Join(names, " "), cases.String())
	return err
}

// completionScripts take the commands' names, then a line for each command's flags.
var completionScripts = map[string]string{
	"bash": `_browserpool() {
  local offers= word=${COMP_WORDS[COMP_CWORD]}
  if ((COMP_CWORD == 1)); then offers='%s'
  elif [[ $word == -* ]]; then case ${COMP_WORDS[1]} in
%s  esac; fi
  COMPREPLY=($(compgen -W "$offers" -- "$word"))
}
complete -o default -F _browserpool browserpool
`,
	"zsh": `_browserpool() {
  local offers=
  if ((CURRENT == 2)); then offers='%s'
  elif [[ $PREFIX == -* ]]; then case $words[2] in
%s  esac; fi
  compadd -- ${=offers} || _files
}
compdef _browserpool browserpool
`,
	"fish": "complete -c browserpool -f -n __fish_use_subcommand -a '%s'\n%s",
}
