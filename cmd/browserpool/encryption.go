package main

import (
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/proxy"
)

type encryptionFlags struct {
	EncryptionKey []string `secret:"" placeholder:"KEY" help:"Seal stored cookies, jobs and watches with this key. With several, the first seals and all open; none as the first seals nothing."`
}

func (c *encryptionFlags) configure(cfg *proxy.Config) error {
	cfg.EncryptionKeys = c.EncryptionKey
	return seal.Check(c.EncryptionKey)
}
