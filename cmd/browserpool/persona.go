//go:build unix

package main

import "github.com/browserpool/browserpool/proxy"

type personaFlags struct {
	UserAgent string `help:"User agent of a session that asks for none. Default: Chrome's own."`
	Timezone  string `placeholder:"ZONE" help:"Time zone of a session that asks for none, such as Europe/Berlin. Default: the host's."`
	Locale    string `placeholder:"TAG" help:"Locale of a session that asks for none, such as de-DE. Default: Chrome's own."`
}

func (c *personaFlags) configure(cfg *proxy.Config) (err error) {
	cfg.Persona, err = proxy.Persona(*c).Canonical()
	return err
}
