package standin

import (
	"errors"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A runner is another machine: a process with mount and network namespaces of its own. The farm can't see
// its temporary folder or its loopback, nor it the farm's data. All that joins them is the gateway's port.
const (
	runnerName    = "browserpool-test-runner"
	farmForRunner = "127.0.0.1:9222"
)

// startRunner runs a shell script on a runner, in a folder of e2e/clients, with BROWSERPOOL_URL set to the farm with query.
func (f farm) startRunner(t *testing.T, query, folder, script string) *harness.Process {
	t.Helper()
	home, err := os.MkdirTemp("", "runner") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	wire, err := net.Listen("unix", filepath.Join(home, "wire"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { wire.Close() })
	go forward(wire, "tcp", f.gateway.Addr)

	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := &exec.Cmd{Path: self, Args: []string{runnerName, home, f.host.DataDir, script}, Dir: harness.Path("e2e/clients/" + folder)}
	cmd.Env = append(os.Environ(), "BROWSERPOOL_URL=ws://"+farmForRunner+"/?"+query, "TMPDIR="+filepath.Join(home, "tmp"), "FORCE_COLOR=0",
		"PATH="+filepath.Dir(standIn(t))+":"+harness.Path("e2e/clients/node_modules/.bin")+":"+os.Getenv("PATH"))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		// As the first of its own processes, it takes them all with it.
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return harness.Start(t, cmd)
}

func init() {
	if os.Args[0] == runnerName {
		if err := beRunner(os.Args[1], os.Args[2], os.Args[3]); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

func beRunner(home, farmData, script string) error {
	err := errors.Join(
		os.Mkdir(os.TempDir(), 0o700),
		unix.Mount("tmpfs", os.TempDir(), "tmpfs", 0, ""),
		unix.Mount("tmpfs", farmData, "tmpfs", unix.MS_RDONLY, ""),
		raiseLoopback(),
	)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", farmForRunner)
	if err != nil {
		return err
	}
	go forward(listener, "unix", filepath.Join(home, "wire"))
	shell := exec.Command("sh", "-ec", script)
	shell.Stdout, shell.Stderr = os.Stdout, os.Stderr
	return shell.Run()
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func forward(from net.Listener, network, address string) {
	for {
		near, err := from.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			far, err := net.Dial(network, address)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}()
	}
}
