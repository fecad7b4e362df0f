package main

type captureFlags struct{}

type captureCommands struct{}

// captureParts are what a node has for callers who don't speak CDP.
type captureParts struct{}

func (c *serveCommand) addCapture(*node) error { return nil }
