package main

import "github.com/browserpool/browserpool/proxy"

type fileFlags struct{}

func (c *fileFlags) configure(*proxy.Config) error { return nil }
