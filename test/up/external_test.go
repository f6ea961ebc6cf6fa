package up

import (
	"crypto/x509"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// startEtcd runs a real etcd that demands a client certificate. One that signs itself serves both ends.
func startEtcd(t *testing.T) (*clientv3.Client, []string) {
	t.Helper()
	program, dir, address := testenv.Program(t, "etcd"), t.TempDir(), freeAddress(t)
	pair, err := transport.SelfCert(zap.NewNop(), dir, []string{address}, 1, x509.ExtKeyUsageClientAuth)
	must(t, err)
	url := "https://" + address
	process, err := testenv.Start(exec.Command(program, "--data-dir="+filepath.Join(dir, "data"), "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url, "--listen-peer-urls=http://"+freeAddress(t),
		"--cert-file="+pair.CertFile, "--key-file="+pair.KeyFile, "--trusted-ca-file="+pair.CertFile, "--client-cert-auth",
	), filepath.Join(dir, "log"))
	must(t, err)
	t.Cleanup(process.Kill)
	var store *etcd.Store
	testenv.Eventually(t, func() (err error) {
		store, err = etcd.Connect(t.Context(), etcd.Cluster{Servers: []string{url}, CAFile: pair.CertFile, CertFile: pair.CertFile, KeyFile: pair.KeyFile})
		return err
	})
	t.Cleanup(store.Close)
	return store.Client(), []string{"--etcd-servers", url, "--etcd-cafile", pair.CertFile, "--etcd-certfile", pair.CertFile, "--etcd-keyfile", pair.KeyFile}
}

func TestTwoHubsShareAnEtcd(t *testing.T) {
	t.Parallel()
	kv, flags := startEtcd(t)
	_, err := kv.Put(t.Context(), "/taken/key", "somebody else's")
	must(t, err)
	wantFailure(t, upCommand(newDir(t), slices.Concat(flags, []string{"--etcd-prefix", "/taken"})...), "keys that are not Atoll's", "another --etcd-prefix")

	// Both start at once on the empty prefix.
	flags = append(flags, "--etcd-prefix", "/team/fleet", "-v", "1")
	var hubs []*hub
	for range 2 {
		dir := newDir(t)
		hubs = append(hubs, launch(t, dir, upCommand(dir, flags...)))
	}
	holder := hubs[0].ready(t).leader(t, "")
	hubs[1].ready(t)
	leads := func(h *hub) bool { return wantText(h.Log(), "The hub is running") == nil }
	testenv.Eventually(t, func() error { return wantText(hubs[0].Log()+hubs[1].Log(), "The hub is running") })
	if leads(hubs[1]) {
		slices.Reverse(hubs)
	}
	leader, standby := hubs[0], hubs[1]

	must(t, leader.create(t.Context(), "shared", "yes"))
	crossed := leader.config(t, "")
	crossed.Host = standby.config(t, "").Host
	(&hub{Clientset: kubernetes.NewForConfigOrDie(crossed)}).wantValues(t, map[string]string{"shared": "yes"})
	elsewhere := start(t, newDir(t), "--sandbox", "1", "--controllers=false")
	standby.atoll(t, "join", "outside", "--member-kubeconfig", elsewhere.kubeconfig(), "--member-context", "cluster-01")
	if leads(standby) {
		t.Fatal("both hubs lead")
	}

	leader.Kill()
	standby.atoll(t, "apply", "-f", "examples/app", "--wait")
	standby.leader(t, holder)

	// A credential that changes elsewhere reaches this hub's kubeconfig.
	revoked := standby.config(t, "").CertData
	start(t, leader.dir, append(flags, "--revoke-admin")...).stop(t)
	testenv.Eventually(t, func() error {
		config := standby.config(t, "")
		if slices.Equal(config.CertData, revoked) {
			return errors.New("the kubeconfig still has the revoked certificate")
		}
		_, err := kubernetes.NewForConfigOrDie(config).ServerVersion()
		return err
	})

	file := backUp(t, standby.dir)
	standby.stop(t)
	start(t, restore(t, file), "--controllers=false", "--listen", "127.0.0.1:0").wantValues(t, map[string]string{"shared": "yes"})

	wantFailure(t, upCommand(standby.dir), "keeps its data in the etcd at "+flags[1], "pass --etcd-servers")
	_, err = kv.Delete(t.Context(), "/team/fleet/", clientv3.WithPrefix())
	must(t, err)
	wantFailure(t, upCommand(standby.dir, flags...), "holds no hub", "check --etcd-servers")
	left, err := kv.Get(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	must(t, err)
	if len(left.Kvs) != 1 {
		t.Errorf("the hubs wrote outside their prefix: %v", left.Kvs)
	}
}

func TestAnEtcdThatRefusesTheHubIsExplained(t *testing.T) {
	t.Parallel()
	_, flags := startEtcd(t)
	wantFailure(t, upCommand(newDir(t), flags[:2]...), "etcd at "+flags[1]+" does not answer", "certificate", "the TLS flags")
}
