package main

import "github.com/browserpool/browserpool/cmd/internal/mcpbridge"

type mcpCommand struct{ anyNodeFlags }

func (c *mcpCommand) Run() error { return c.withNode(mcpbridge.Run) }
