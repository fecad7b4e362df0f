package chromedriver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Hidden says whether pages are unable to connect to a driver on this system.
const Hidden = true

const (
	// ownTTL marks our packets. No page can choose that of its own.
	ownTTL = 255
	// maxDataBytes ends a driver that a page has flooded with logs or events.
	maxDataBytes = 4 << 30
)

// A port is where a driver listens.
type port struct{ address string }

// listen starts a driver on a socket that only [port.dialer] can reach. The calling thread must be locked for good.
//
// A port of its own choosing would not do. Its websocket at /session ignores --url-base, admits any page whose origin
// is localhost whatever --allowed-origins says (156), and makes sessions with any binary. So it gets a listener as its
// standard input, which has a random loopback address and drops every packet without our TTL.
func listen(cmd *exec.Cmd) (*port, error) {
	listener, err := hiddenListener()
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	address := listener.Addr().(*net.TCPAddr)
	cmd.Args = append(cmd.Args, "--port="+strconv.Itoa(address.Port))
	cmd.Stdin = file
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// This fails if the process has gone, or has a lower limit already.
	_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: maxDataBytes, Max: maxDataBytes}, nil)
	return &port{address.String()}, nil
}

// checkHiding returns why listen would fail for any driver, or nil.
func checkHiding() error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good
		listener, err := hiddenListener()
		if err == nil {
			listener.Close()
		}
		result <- err
	}()
	return <-result
}

// hiddenListener also prepares the calling thread to start the driver that gets it.
func hiddenListener() (net.Listener, error) {
	var random [3]byte
	rand.Read(random[:])
	config := net.ListenConfig{Control: control(admitOnlyOurs)}
	config.SetMultipathTCP(false) // which has no such setting
	listener, err := config.Listen(context.Background(), "tcp4", net.IPv4(127, 1+random[0]%254, random[1], random[2]).String()+":0")
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep pages from a driver's port: %w", err)
	}
	if err := substituteSocket(); err != nil {
		listener.Close()
		return nil, fmt.Errorf("cannot keep pages from a driver's port: add a seccomp filter: %w; run where that is allowed", err)
	}
	return listener, nil
}

// admitOnlyOurs takes a new socket, whose TTL is therefore that of a page's.
func admitOnlyOurs(socket int) error {
	usual, err := unix.GetsockoptInt(socket, unix.IPPROTO_IP, unix.IP_TTL)
	if err != nil {
		return err
	}
	if usual >= ownTTL {
		return fmt.Errorf("this host gives every packet the TTL %d; set the sysctl net.ipv4.ip_default_ttl lower", usual)
	}
	// A sandbox's kernel may accept a setting that it lacks.
	_ = unix.SetsockoptInt(socket, unix.IPPROTO_IP, unix.IP_MINTTL, ownTTL)
	if least, err := unix.GetsockoptInt(socket, unix.IPPROTO_IP, unix.IP_MINTTL); err != nil || least != ownTTL {
		return errors.New("this kernel lacks IP_MINTTL; run on Linux's own")
	}
	return nil
}

// substituteSocket makes this thread and its children take their standard input for any IPv4 stream that they make,
// and find it bound: a call that is failed with the number 0 returns 0. They can make no other Internet socket.
func substituteSocket() error {
	const (
		load   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		mask   = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		answer = unix.BPF_RET | unix.BPF_K
		// Offsets in seccomp_data, on the little-endian machines that Chrome runs on.
		call, domain, kind = 0, 16, 24
	)
	filter := []unix.SockFilter{
		0:  {Code: load, K: call},
		1:  {Code: equals, K: unix.SYS_BIND, Jt: 7},   // to 9
		2:  {Code: equals, K: unix.SYS_SOCKET, Jf: 8}, // to 11
		3:  {Code: load, K: domain},
		4:  {Code: equals, K: unix.AF_UNIX, Jt: 6}, // to 11
		5:  {Code: equals, K: unix.AF_INET, Jf: 4}, // to 10
		6:  {Code: load, K: kind},
		7:  {Code: mask, K: 0xf},
		8:  {Code: equals, K: unix.SOCK_STREAM, Jf: 1}, // to 10
		9:  {Code: answer, K: unix.SECCOMP_RET_ERRNO},
		10: {Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		11: {Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// dialer returns the way to the driver, and its address.
func (p *port) dialer(string) (*net.Dialer, string) {
	mark := func(socket int) error { return unix.SetsockoptInt(socket, unix.IPPROTO_IP, unix.IP_TTL, ownTTL) }
	return &net.Dialer{Control: control(mark)}, p.address
}

func control(prepare func(socket int) error) func(_, _ string, raw syscall.RawConn) error {
	return func(_, _ string, raw syscall.RawConn) (err error) {
		if failed := raw.Control(func(fd uintptr) { err = prepare(int(fd)) }); failed != nil {
			return failed
		}
		return err
	}
}
