package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Process is a child that, on Linux, cannot outlive the test binary.
type Process struct {
	cmd     *exec.Cmd
	log     string
	exited  chan struct{}
	logRead int64
}

// Start runs cmd in the background and appends its output to the file log.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = output, output
	dieWithParent(cmd)
	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ExitCode tells how it ended
		}
	}()
	return p, errors.Join(<-started, output.Close())
}

// Pid is the number by which the system knows the process.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill ends the process without warning and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.exited
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode waits for the process to end. It returns -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// CPU waits for the process to end, and returns the user and system time that it took.
func (p *Process) CPU() time.Duration {
	<-p.exited
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// NewLogLines returns the whole lines that the log has gained since the last call.
func (p *Process) NewLogLines() ([]string, error) {
	file, err := os.Open(p.log)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(io.NewSectionReader(file, p.logRead, math.MaxInt64-p.logRead))
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	p.logRead += int64(len(text))
	return slices.Collect(strings.Lines(string(text))), err
}

// Log returns all that the log file holds.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of the log, for failure messages.
func (p *Process) LogTail() string {
	lines := strings.Split(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}

var reserved struct {
	sync.Mutex
	locks []net.PacketConn
}

// FreeAddress reserves a loopback TCP address until the test binary exits, so that a server can stop and come back on it.
// The port lies below those that the kernel hands out, and holding its UDP twin keeps other test binaries off it.
func FreeAddress() (string, error) {
	reserved.Lock()
	defer reserved.Unlock()
	var last error
	for range 100 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(20000+rand.IntN(10000)))
		lock, err := net.ListenPacket("udp", address)
		if err != nil {
			last = err
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			last = errors.Join(err, lock.Close())
			continue
		}
		reserved.locks = append(reserved.locks, lock)
		return address, listener.Close()
	}
	return "", fmt.Errorf("find a free port: %w", last)
}
