//go:build unix

package main

import (
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"golang.org/x/term"

	"github.com/browserpool/browserpool/proxy"
)

type logFlags struct {
	LogLevel     slog.Level `default:"info" help:"debug, info, warn or error."`
	TraceSession string     `placeholder:"NAME" help:"Log an outline of each CDP message of the session with this name. Implies --log-level=debug."`
}

func (c *logFlags) configure(cfg *proxy.Config) error {
	cfg.TraceSession = c.TraceSession
	return nil
}

func (c *logFlags) logger() *slog.Logger {
	level := c.LogLevel
	if c.TraceSession != "" {
		level = slog.LevelDebug
	}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(tint.NewTextHandler(os.Stderr, &tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != ""}))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
