//go:build unix

package main

import (
	"log/slog"
	"os"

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

// warnOfEmptyKey is for a secret that was to be filled in, and was not. Like any empty variable, it counts as unset.
func (c *encryptionFlags) warnOfEmptyKey(log *slog.Logger) {
	if _, set := os.LookupEnv("BROWSERPOOL_ENCRYPTION_KEY"); set && len(c.EncryptionKey) == 0 {
		log.Warn("BROWSERPOOL_ENCRYPTION_KEY is empty, so nothing is sealed; give a key, or none if that is meant")
	}
}
