//go:build unix

package main

import (
	"github.com/browserpool/browserpool/cmd/internal/settings"
	"github.com/browserpool/browserpool/proxy"
)

// serveCommand holds the settings. Each group has a file, with the code that turns it into a Config.
type serveCommand struct {
	Config  string `placeholder:"FILE" help:"YAML file of settings."`
	DataDir string `placeholder:"DIR" help:"Folder for the browsers' files, profiles, cookie jars, jobs, records and ordered certificates. Default: the user's state folder."`

	accessFlags     `group:"Access"`
	adminFlags      `group:"Access"`
	encryptionFlags `group:"Access"`
	tlsFlags        `group:"TLS"`
	admissionFlags  `group:"Admission"`
	sessionFlags    `group:"Sessions"`
	modeFlags       `group:"Modes"`
	extensionFlags  `group:"Modes"`
	personaFlags    `group:"Pages"`
	cacheFlags      `group:"Pages"`
	egressFlags     `group:"Egress"`
	browserFlags    `group:"Browsers"`
	profileFlags    `group:"Profiles"`
	fileFlags       `group:"Files"`
	captureFlags    `group:"Capture"`
	jobFlags        `group:"Jobs and watches"`
	recordFlags     `group:"Records"`
	fleetFlags      `group:"Fleet"`
	logFlags        `group:"Logs"`

	tenants []settings.Entry[tenantKeys]
	// lasting is false for a node that one command starts for its own use.
	lasting bool
}

// Help is shown by serve --help.
func (*serveCommand) Help() string {
	return "Each flag is also an environment variable (--max-queue is BROWSERPOOL_MAX_QUEUE) and a key in the --config file (max-queue). " +
		"A flag beats the environment, which beats the file."
}

func (c *serveCommand) proxyConfig(node string) (proxy.Config, error) {
	dir, err := c.dataDir()
	cfg := proxy.Config{Node: node, DataDir: dir}
	if err != nil {
		return cfg, err
	}
	for _, configure := range []func(*proxy.Config) error{
		c.accessFlags.configure,
		c.encryptionFlags.configure,
		c.tlsFlags.configure,
		c.admissionFlags.configure,
		c.sessionFlags.configure,
		c.modeFlags.configure,
		c.personaFlags.configure,
		c.egressFlags.configure,
		c.browserFlags.configure,
		c.fileFlags.configure,
		c.cacheFlags.configure,
		c.captureFlags.configure,
		c.fleetFlags.configure,
		c.logFlags.configure,
		c.configureRecords,
		c.configureTenants,
		c.checkUpstream,
	} {
		if err := configure(&cfg); err != nil {
			return cfg, err
		}
	}
	return cfg, nil
}
