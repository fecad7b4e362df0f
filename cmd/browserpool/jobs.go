package main

type jobFlags struct{}

type jobCommands struct{}

func (c *serveCommand) addJobs(*node) error { return nil }
