package sandbox

import (
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestRestart(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.start(t, 3)
	h.prints(t, "clusters -l region=eu,environment=production,sandbox.clusternet.io/simulated=true -o name", "cluster-01")
	h.prints(t, "clusters -l region=us -o name", "cluster-02 cluster-03")

	h.atoll("apply -f examples/app --wait").Run(t)
	h.atoll("sandbox add-node cluster-01 --name big --cpu 16").Run(t)
	must(t, h.client(t, "cluster-01").Delete(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-2"}}))
	relabel := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"region":"asia","environment":null}}}`))
	must(t, h.client(t, "hub").Patch(t.Context(), h.awaitReady(t, "cluster-01"), relabel))
	h.atoll("leave cluster-02").Run(t)
	pods := podIDs(t, h.client(t, "cluster-03"))
	h.atoll("sandbox disconnect cluster-03").Run(t)
	first, third := h.config(t, "cluster-01").Host, h.config(t, "cluster-03").Host
	h.stop(t)

	h.start(t, 0)
	contains(t, h.process.Log(), "data is kept", "cluster-01 cluster-02 cluster-03")
	h.refuses(t, "sandbox", 1, "runs no sandbox")
	h.stop(t)

	h.start(t, 1)
	h.prints(t, "sandbox", "cluster-01 Connected 3 24 24Gi "+first, "cluster-02 Stopped", "cluster-03 Stopped")
	h.refuses(t, "sandbox reconnect cluster-03", 1, "larger --sandbox")
	h.stop(t)

	squatter, err := net.Listen("tcp", strings.TrimPrefix(third, "https://"))
	must(t, err)
	defer squatter.Close() //nolint:errcheck // it only holds the port
	h.start(t, 3)
	contains(t, h.process.Log(), "port is taken", "has left the hub")
	h.prints(t, "sandbox", "cluster-02 Connected", "cluster-03 Disconnected")
	h.prints(t, "clusters -o name", "cluster-01 cluster-03")
	h.prints(t, "clusters -l region=asia,!environment -o name", "cluster-01")
	h.prints(t, "sandbox reconnect cluster-03", "is now connected")
	if moved := h.awaitReady(t, "cluster-03"); moved.Status.APIServerURL == third {
		t.Errorf("cluster-03 is still at %s", third)
	}
	if after := podIDs(t, h.client(t, "cluster-03")); after != pods || pods == "" {
		t.Errorf("the pods of cluster-03 were %q, and are %q", pods, after)
	}
	h.atoll("scale deploy web -n shop --replicas 4 --wait").Run(t)
	h.prints(t, "status", "cluster-01 Ready 2 4/4", "cluster-03 Ready 2 4/4")
}

func podIDs(t *testing.T, member client.Reader) (ids string) {
	t.Helper()
	pods := &corev1.PodList{}
	must(t, member.List(t.Context(), pods))
	for _, pod := range pods.Items {
		ids += string(pod.UID) + " "
	}
	return ids
}

func TestOneSandboxOnASharedEtcd(t *testing.T) {
	t.Parallel()
	program := testenv.Program(t, "etcd")
	servers := "--etcd-servers=" + startEtcd(t, program)
	first, second := newHub(t), newHub(t)
	first.start(t, 1, servers)

	if result := second.command(1, servers).Try(t); result.Code != 1 || !strings.Contains(result.Stderr, "already runs the sandbox") {
		t.Errorf("a second sandbox should be refused: %+v", result)
	}
	second.start(t, 0, servers)
	second.prints(t, "sandbox add-node cluster-01 --name extra", "now has node extra")
	second.stop(t)

	first.stop(t)
	second.start(t, 1, servers)
	second.prints(t, "sandbox", "cluster-01 Connected 4")
}

func startEtcd(t *testing.T, program string) (url string) {
	t.Helper()
	address, err := testenv.FreeAddress()
	must(t, err)
	peer, err := testenv.FreeAddress()
	must(t, err)
	url = "http://" + address
	etcd := rig.Command{Program: program, Args: []string{
		"--data-dir", t.TempDir(), "--listen-client-urls", url, "--advertise-client-urls", url, "--listen-peer-urls", "http://" + peer,
	}}.Start(t)
	t.Cleanup(etcd.Kill)
	whileRunning(t, etcd, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	return url
}
