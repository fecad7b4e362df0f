package main

import "github.com/browserpool/browserpool/cmd/internal/operator"

type jarCommands struct {
	Jar struct {
		List   jarListCommand   `cmd:"" help:"List the jars."`
		Export jarExportCommand `cmd:"" help:"Save a jar as a Playwright storageState."`
		Import jarImportCommand `cmd:"" help:"Add the cookies of a Playwright storageState or a cookies.txt to a jar."`
		Delete jarDeleteCommand `cmd:"" help:"Delete jars, which logs out the sessions that use them."`
	} `cmd:"" help:"Manage the cookie jars that sessions share."`
}

type jarFlags struct {
	nodeFlags
	Tenant string `help:"Whose jars they are. Default: the access token's tenant."`
}

type jarListCommand struct {
	jarFlags
	JSON bool `help:"Print the JSON of /jars."`
}

func (c *jarListCommand) Run(client *operator.Client) error { return client.Jars(c.Tenant, c.JSON) }

type jarExportCommand struct {
	Name string `arg:"" help:"Jar to save."`
	File string `arg:"" optional:"" default:"-" help:"File to write, which only its owner can read. Default: standard output."`
	jarFlags
}

func (c *jarExportCommand) Run(client *operator.Client) error {
	return client.ExportJar(c.Tenant, c.Name, c.File)
}

type jarImportCommand struct {
	Name string `arg:"" help:"Jar to add to. It is made if there is none."`
	File string `arg:"" help:"A storageState, a JSON list of cookies or a Netscape cookies.txt, or - for standard input."`
	jarFlags
	Replace bool `help:"Remove the jar's other cookies."`
}

func (c *jarImportCommand) Run(client *operator.Client) error {
	return client.ImportJar(c.Tenant, c.Name, c.File, c.Replace)
}

type jarDeleteCommand struct {
	Names []string `arg:"" sep:"none" name:"name" help:"Jars to delete."`
	jarFlags
}

func (c *jarDeleteCommand) Run(client *operator.Client) error {
	return client.DeleteJars(c.Tenant, c.Names)
}
