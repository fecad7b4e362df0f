package main

import "fmt"

type inspectCommand struct {
	Name   string    `arg:"" help:"Session, as browserpool sessions lists it."`
	Node   nodeFlags `embed:""` // named, since the bridge reads the address in a way of its own
	Tenant string    `help:"Whose session it is. Default: the access token's tenant."`
	Port   uint16    `default:"9229" help:"Port of 127.0.0.1 on which to offer it; 0 for any. chrome://inspect looks at 9229 unasked."`
}

func (c *inspectCommand) Run() error {
	server, err := c.Node.bridge()
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	listener, err := listenLocally(c.Port)
	if err != nil {
		return err
	}
	defer listener.Close()
	return server.Inspect(ctx, listener, c.Tenant, c.Name, func(frontEnds []string) {
		fmt.Printf("http://%s\n", listener.Addr())
		tellUser("open chrome://inspect, which must have %s under Configure", listener.Addr())
		for _, address := range frontEnds {
			tellUser("or open %s", address)
		}
	})
}
