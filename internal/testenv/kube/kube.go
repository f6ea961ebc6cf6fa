// Package kube runs real Kubernetes control planes for tests: one etcd and any number of API servers, all on loopback and
// shared by the tests of one binary. There are no nodes, and no controllers unless a test starts them.
package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// startDeadline allows for many servers starting at once on few cores.
const startDeadline = 3 * time.Minute

var shared struct {
	sync.Mutex
	dir     string
	etcd    *testenv.Process
	etcdURL string
	servers map[string]*APIServer
}

// Main runs the tests and then stops every server. Call it from TestMain.
func Main(m *testing.M) int {
	shared.servers = map[string]*APIServer{}
	code := m.Run()
	for _, server := range shared.servers {
		server.Stop()
	}
	if shared.etcd != nil {
		shared.etcd.Kill()
	}
	if err := os.RemoveAll(shared.dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return code
}

// Flags are further arguments for the API servers of these names. Set them before a server's first use.
var Flags = map[string][]string{}

// Server returns the API server of that name, which is started on first use.
func Server(tb testing.TB, name string) *APIServer {
	tb.Helper()
	return Servers(tb, name)[0]
}

// Servers is like Server, but starts the servers in parallel.
func Servers(tb testing.TB, names ...string) []*APIServer {
	tb.Helper()
	etcd, apiserver := testenv.Program(tb, "etcd"), testenv.Program(tb, "kube-apiserver")
	servers, err := lookUp(etcd, apiserver, names)
	if err != nil {
		tb.Fatal(err)
	}
	failures := make([]error, len(servers))
	var starting sync.WaitGroup
	for i, server := range servers {
		starting.Go(func() { failures[i] = server.firstStart() })
	}
	starting.Wait()
	if err := errors.Join(failures...); err != nil {
		tb.Fatal(err)
	}
	return servers
}

func lookUp(etcd, apiserver string, names []string) ([]*APIServer, error) {
	shared.Lock()
	defer shared.Unlock()
	if shared.servers == nil {
		return nil, errors.New("TestMain must call kube.Main")
	}
	if shared.etcd == nil {
		if err := startEtcd(etcd); err != nil {
			return nil, fmt.Errorf("start etcd: %w", err)
		}
	}
	var servers []*APIServer
	for _, name := range names {
		if shared.servers[name] == nil {
			server, err := newAPIServer(name, apiserver, filepath.Join(shared.dir, "servers", name), shared.etcdURL)
			if err != nil {
				return nil, fmt.Errorf("prepare API server %s: %w", name, err)
			}
			server.args = append(server.args, Flags[name]...)
			shared.servers[name] = server
		}
		servers = append(servers, shared.servers[name])
	}
	return servers, nil
}

func startEtcd(program string) (err error) {
	if shared.dir == "" {
		if shared.dir, err = os.MkdirTemp("", "atoll-kube-"); err != nil {
			return err
		}
	}
	shared.etcd, shared.etcdURL, err = runEtcd(program, shared.dir)
	return err
}

func runEtcd(program, dir string) (_ *testenv.Process, url string, _ error) {
	clients, err := testenv.FreeAddress()
	if err != nil {
		return nil, "", err
	}
	peers, err := testenv.FreeAddress()
	if err != nil {
		return nil, "", err
	}
	url = "http://" + clients
	process, err := testenv.Start(exec.Command(program,
		"--data-dir="+filepath.Join(dir, "etcd"),
		"--listen-client-urls="+url,
		"--advertise-client-urls="+url,
		"--listen-peer-urls=http://"+peers,
		"--quota-backend-bytes=8589934592",
		"--unsafe-no-fsync",
	), filepath.Join(dir, "etcd.log"))
	if err == nil {
		err = awaitReady(process, http.DefaultClient, url+"/health")
	}
	if err != nil {
		return nil, "", err
	}
	return process, url, nil
}

// Alone starts an API server to be measured: it has an etcd of its own and Go's usual collector, and stops when the test ends.
func Alone(tb testing.TB, etcdProgram string, flags ...string) (_ *APIServer, etcd *testenv.Process, dir string) {
	tb.Helper()
	program, dir := testenv.Program(tb, "kube-apiserver"), tb.TempDir()
	etcd, url, err := runEtcd(etcdProgram, dir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(etcd.Kill)
	server, err := newAPIServer("alone", program, filepath.Join(dir, "server"), url)
	if err == nil {
		server.args, server.env = append(server.args, flags...), nil
		err = server.start()
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Stop)
	return server, etcd, dir
}

// awaitReady waits until url answers 200, and kills the process if it never does.
func awaitReady(process *testenv.Process, client *http.Client, url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), startDeadline)
	defer cancel()
	for {
		err := probe(ctx, client, url)
		if err == nil {
			return nil
		}
		select {
		case <-process.Exited():
			return fmt.Errorf("it exited:\n%s", process.LogTail())
		case <-ctx.Done():
			process.Kill()
			return fmt.Errorf("it never became ready: %w\n%s", err, process.LogTail())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func probe(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return errors.Join(err, response.Body.Close())
}
