package main

type mcpCommands struct{}

func (c *serveCommand) addScripts(*node) error { return nil }
