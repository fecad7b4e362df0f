// Command browserpool-chrome stands in for Chrome. A tool launches it with
// --remote-debugging-pipe, and gets a session on the server at $BROWSERPOOL_URL.
// The session lasts as long as the process.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

func main() {
	if err := run(parseCommandLine(os.Args[1:]), os.Getenv("BROWSERPOOL_URL")); err != nil {
		report("%v", err)
		os.Exit(1)
	}
}

func run(line commandLine, address string) error {
	if !line.pipe {
		return errors.New("only --remote-debugging-pipe is supported; have the launcher use a pipe, or connect it to the server's URL")
	}
	launcher, err := openPipe()
	if err != nil {
		return err
	}
	defer launcher.Close()
	if len(line.ignored) > 0 {
		report("the server's Chrome is already running, so these flags have no effect: %s", strings.Join(line.ignored, " "))
	}

	session, err := dial(address)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, url := range line.urls {
		if err := session.open(url); err != nil {
			return err
		}
	}
	return relay(launcher, session)
}

// report writes a line to standard error, which launchers show when a browser fails.
func report(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "browserpool-chrome: "+format+"\n", args...)
}
