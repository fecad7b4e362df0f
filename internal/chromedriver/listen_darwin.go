package chromedriver

import (
	"net"
	"os/exec"
	"syscall"
)

// Hidden says whether pages are unable to connect to a driver on this system. Here only the egress rules stop them.
const Hidden = false

// A port is where a driver listens.
type port struct{}

// listen starts a driver on a loopback port of its own choosing.
func listen(cmd *exec.Cmd) (*port, error) {
	cmd.Args = append(cmd.Args, "--port=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return &port{}, cmd.Start()
}

// checkHiding has nothing to check, since nothing is hidden.
func checkHiding() error { return nil }

// dialer returns the way to the driver, and its address. announced is the port in its greeting.
func (*port) dialer(announced string) (*net.Dialer, string) {
	return &net.Dialer{}, "127.0.0.1:" + announced
}
