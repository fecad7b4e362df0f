// Command browserpool-chrome stands in for Chrome. A tool launches it as it would
// Chrome, and gets a session on the server at $BROWSERPOOL_URL. The session lasts
// as long as the process.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
	_ "time/tzdata" // a runner's image may have none

	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/cmd/internal/bridge"
)

func main() {
	// A launcher may stop reading standard error once it has the listening line.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, parseCommandLine(os.Args[1:]))
	if stop(); err != nil {
		report("%v", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, line commandLine) error {
	if line.linkPlaywright {
		return linkPlaywright(ctx)
	}
	server, err := bridge.NewServer("BROWSERPOOL_URL", os.Getenv("BROWSERPOOL_URL"), os.Getenv("BROWSERPOOL_TOKEN"), report)
	if err != nil {
		return err
	}
	if line.version != "" {
		return printVersion(ctx, server, line.version)
	}
	config := configOf(line)
	if zone := timeZone(); zone != "" && !server.HasOption("timezone") {
		config.Options.Set("timezone", zone)
	}

	session := server.NewSession()
	group, ctx := errgroup.WithContext(ctx)
	if line.pipe {
		launcher, err := openPipe(line)
		if err != nil {
			return err
		}
		group.Go(func() error {
			session.Serve(launcher)
			session.Close()
			return nil
		})
	}
	if line.port != "" {
		var port *bridge.Port
		switch port, config.Port, err = openPort(line, session); {
		case err == nil:
			group.Go(port.Serve)
		case line.pipe || len(line.urls) > 0: // Karma asks for port 9222, and never connects to it
			report("%v", err)
		default:
			return err
		}
	}
	group.Go(func() error { return session.Run(ctx, config) })
	return group.Wait()
}

// timeZone returns the zone that TZ names, as Chrome would use it. A path or a POSIX rule is not a name.
func timeZone() string {
	name := strings.TrimPrefix(os.Getenv("TZ"), ":")
	if _, err := time.LoadLocation(name); err != nil || name == "Local" {
		report("TZ is not a time zone's name, so it has no effect")
		return ""
	}
	return name
}

func printVersion(ctx context.Context, server *bridge.Server, flag string) error {
	version, err := server.Version(ctx)
	if err != nil {
		return fmt.Errorf("ask BROWSERPOOL_URL for its Chrome's version: %w", err)
	}
	_, number, _ := strings.Cut(version.Browser, "/")
	if flag == "version" {
		number = "Chromium " + number
	}
	fmt.Println(number)
	return nil
}

// report writes a line to standard error, which launchers show when a browser fails.
func report(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "browserpool-chrome: "+format+"\n", args...)
}
