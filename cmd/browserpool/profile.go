package main

import "time"

type profileFlags struct {
	IdleProfileTTL time.Duration `default:"5m" help:"Close a profile's Chrome after this long with no session; 0 for at once."`
}

type profileCommands struct{}
