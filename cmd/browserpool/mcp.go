package main

import "github.com/browserpool/browserpool/cmd/internal/mcpbridge"

type mcpCommands struct {
	MCP mcpCommand `cmd:"" name:"mcp" help:"Serve the Model Context Protocol on standard input and output."`
}

type mcpCommand struct{ anyNodeFlags }

func (c *mcpCommand) Run() error { return c.withNode(mcpbridge.Run) }

func (c *serveCommand) addScripts(n *node) error {
	n.capture.AddScripts()
	return nil
}
