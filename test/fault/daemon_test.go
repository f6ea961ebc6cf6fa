package fault

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// daemon is a hub replica or an agent. As in a pod, it is started again whenever it ends.
type daemon struct {
	name string
	// link is its way to the hub's API server.
	link    *link
	log     string
	command func() *exec.Cmd

	mu      sync.Mutex
	process *testenv.Process
	// downs counts the faults that keep it from running.
	downs int
	// exits holds the last line of each run that ended by itself.
	exits []string
}

func (w *world) startDaemon(name string, toHub *link, args ...string) *daemon {
	d := &daemon{name: name, link: toHub, log: filepath.Join(w.dir, name+".log"), command: func() *exec.Cmd {
		return w.command(append(args[:len(args):len(args)], "--identity", name, "-v", "1")...)
	}}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			if err := d.revive(); err != nil {
				w.t.Errorf("start %s: %v", name, err)
				return
			}
			select {
			case <-stop:
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	w.t.Cleanup(func() {
		close(stop)
		<-stopped
		d.kill()
		// controller-runtime survives a panic, and logs it.
		if log, _ := os.ReadFile(d.log); strings.Contains(string(log), "\ngoroutine ") || strings.Contains(string(log), "Observed a panic") {
			w.t.Errorf("%s has panicked; see %s", name, d.log)
		}
	})
	return d
}

func (d *daemon) revive() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process != nil {
		select {
		case <-d.process.Exited():
			lines := strings.Split(strings.TrimSpace(d.process.LogTail()), "\n")
			d.exits, d.process = append(d.exits, fmt.Sprintf("%s: %s", d.name, lines[len(lines)-1])), nil
		default:
		}
	}
	if d.process != nil || d.downs > 0 {
		return nil
	}
	process, err := testenv.Start(d.command(), d.log)
	if err == nil {
		d.process = process
	}
	return err
}

// kill ends the process without warning, and keeps it down until release. It tells whether one was running.
func (d *daemon) kill() (hit bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if hit = d.process != nil; hit {
		d.process.Kill()
	}
	d.process = nil
	d.downs++
	return hit
}

func (d *daemon) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.downs--
}

// running returns nil while it is down.
func (d *daemon) running() *testenv.Process {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process
}

func (d *daemon) ended() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.exits
}
