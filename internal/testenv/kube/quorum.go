package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// Quorum is a three-member etcd that syncs to disk, with an API server of its own. Its methods are for one goroutine at a time.
type Quorum struct {
	API *APIServer

	etcd, etcdctl, dir string
	members            [3]quorumMember
}

type quorumMember struct {
	name, clients, peers string
	process              *testenv.Process
}

// StartQuorum runs one until the test ends. The flags are for the API server.
func StartQuorum(tb testing.TB, flags ...string) *Quorum {
	tb.Helper()
	apiserver := testenv.Program(tb, "kube-apiserver")
	q := &Quorum{etcd: testenv.Program(tb, "etcd"), etcdctl: testenv.Program(tb, "etcdctl"), dir: tb.TempDir()}
	var urls []string
	for i := range q.members {
		clients, clientsErr := testenv.FreeAddress()
		peers, peersErr := testenv.FreeAddress()
		if err := errors.Join(clientsErr, peersErr); err != nil {
			tb.Fatal(err)
		}
		q.members[i] = quorumMember{name: fmt.Sprint("etcd-", i), clients: "http://" + clients, peers: "http://" + peers}
		urls = append(urls, q.members[i].clients)
	}
	var err error
	if q.API, err = newAPIServer("hub", apiserver, filepath.Join(q.dir, "hub"), strings.Join(urls, ",")); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(q.stop)
	if err = q.Start(0, 1, 2); err == nil {
		err = q.StartAPI(flags...)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return q
}

// StartAPI starts the stopped API server, with further flags for this run of it.
func (q *Quorum) StartAPI(flags ...string) error {
	usual := q.API.args
	defer func() { q.API.args = usual }()
	q.API.args = slices.Concat(usual, flags)
	return q.API.start()
}

func (q *Quorum) stop() {
	q.API.Stop()
	for i := range q.members {
		q.Kill(i)
	}
}

// Kill ends a member without warning.
func (q *Quorum) Kill(member int) {
	if process := q.members[member].process; process != nil {
		process.Kill()
	}
}

// Start brings members back, and waits until they serve.
func (q *Quorum) Start(members ...int) (err error) {
	for _, i := range members {
		m := &q.members[i]
		args := append(q.identity(m), "--listen-client-urls="+m.clients, "--advertise-client-urls="+m.clients, "--listen-peer-urls="+m.peers, "--pre-vote")
		if m.process, err = testenv.Start(exec.Command(q.etcd, args...), filepath.Join(q.dir, m.name+".log")); err != nil {
			m.process = nil
			return err
		}
	}
	for _, i := range members {
		if err := awaitReady(q.members[i].process, http.DefaultClient, q.members[i].clients+"/health"); err != nil {
			return fmt.Errorf("start %s: %w", q.members[i].name, err)
		}
	}
	return nil
}

// identity returns the flags that etcd and a restore share.
func (q *Quorum) identity(m *quorumMember) []string {
	var all []string
	for _, peer := range q.members {
		all = append(all, peer.name+"="+peer.peers)
	}
	return []string{"--name=" + m.name, "--data-dir=" + filepath.Join(q.dir, m.name), "--initial-advertise-peer-urls=" + m.peers, "--initial-cluster=" + strings.Join(all, ",")}
}

// ask repeats a call, since an election may be under way. All members must be running.
func (q *Quorum) ask(call func(context.Context, *clientv3.Client) error) error {
	c, err := clientv3.New(clientv3.Config{Endpoints: []string{q.members[0].clients}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer c.Close() //nolint:errcheck // every call has been answered
	for deadline := time.Now().Add(testenv.Deadline); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		err := call(ctx, c)
		if cancel(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Leader returns the member that leads.
func (q *Quorum) Leader() (leader int, _ error) {
	err := q.ask(func(ctx context.Context, c *clientv3.Client) error {
		for i, m := range q.members {
			if status, err := c.Status(ctx, m.clients); err == nil && status.Leader == status.Header.MemberId {
				leader = i
				return nil
			}
		}
		return errors.New("etcd has no leader")
	})
	return leader, err
}

// Compact raises the revision above a number, and then discards all history.
func (q *Quorum) Compact(above int64) error {
	return q.ask(func(ctx context.Context, c *clientv3.Client) error {
		for {
			put, err := c.Put(ctx, "/filler", "")
			if err != nil {
				return err
			}
			if put.Header.Revision > above {
				_, err = c.Compact(ctx, put.Header.Revision)
				return err
			}
		}
	})
}

func (q *Quorum) revision() (revision int64, _ error) {
	err := q.ask(func(ctx context.Context, c *clientv3.Client) error {
		got, err := c.Get(ctx, "/filler")
		if err == nil {
			revision = got.Header.Revision
		}
		return err
	})
	return revision, err
}

func (q *Quorum) control(args ...string) error {
	if output, err := exec.Command(q.etcdctl, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("etcdctl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

// Backup replaces the one backup with one that has every write acknowledged so far.
func (q *Quorum) Backup() error {
	if _, err := q.revision(); err != nil { // a linearizable read makes the member catch up
		return err
	}
	return q.control("--endpoints="+q.members[0].clients, "snapshot", "save", filepath.Join(q.dir, "backup"))
}

// Restore replaces every member's data with the backup, and leaves the API server stopped. With bump, no revision from before
// can be watched or is used again, as after 'etcdutl snapshot restore --bump-revision --mark-compacted'. Without, revisions go back.
func (q *Quorum) Restore(bump bool) error {
	q.API.Stop()
	last, err := q.revision()
	if err != nil {
		return err
	}
	q.stop()
	for i := range q.members {
		if err := os.RemoveAll(filepath.Join(q.dir, q.members[i].name)); err != nil {
			return err
		}
		if err := q.control(append([]string{"snapshot", "restore", filepath.Join(q.dir, "backup")}, q.identity(&q.members[i])...)...); err != nil {
			return err
		}
	}
	if err := q.Start(0, 1, 2); err != nil || !bump {
		return err
	}
	return q.Compact(last)
}
