package push

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// wantQuiet demands that probing writes nothing. Events are sent late, so they do not count.
func (f *fixture) wantQuiet(g *gate, meanwhile func()) {
	f.Helper()
	g.awaitProbes(f.T, 3)
	before := len(f.server.AtollWrites(f.T))
	meanwhile()
	g.awaitProbes(f.T, 10)
	if writes := slices.DeleteFunc(f.server.AtollWrites(f.T)[before:], func(w kube.Write) bool { return w.Resource == "events" }); len(writes) > 0 {
		f.Errorf("nothing changed, yet there were writes: %v", writes)
	}
}

func TestASettledClusterCausesNoWritesEvenAcrossARestart(t *testing.T) {
	f := newFixture(t)
	g := f.newGate()
	f.join("settled", g.config)
	stop := f.start(brisk)
	f.awaitDelivery(f.describe("settled", "one"), "one")
	if status := f.await("settled", "Ready").Status; !strings.HasPrefix(status.KubernetesVersion, "v1.") || status.APIServerURL != g.config.Host {
		t.Errorf("got status %+v", status)
	}
	f.wantQuiet(g, func() {
		stop()
		f.start(brisk)
	})
}

func TestAnOutageIsReportedAndChangesNothingElse(t *testing.T) {
	f := newFixture(t)
	g := f.newGate()
	f.join("flaky", g.config)
	f.start(brisk)
	f.awaitDelivery(f.describe("flaky", "one"), "one")
	before := f.await("flaky", "Ready")

	g.down.Store(true)
	during := f.await("flaky", "Unreachable")
	if during.Generation != before.Generation || during.Status.KubernetesVersion != before.Status.KubernetesVersion {
		t.Errorf("an outage changed the spec or lost the version: %+v", during)
	}
	f.wantQuiet(g, func() {})
	changed := f.describe("flaky", "two")
	g.awaitProbes(t, 3)
	g.down.Store(false)
	f.await("flaky", "Ready")
	f.awaitDelivery(changed, "two")

	testenv.Eventually(t, func() error {
		var events corev1.EventList
		f.must(f.hub.List(t.Context(), &events, client.InNamespace(before.Namespace)))
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "Unreachable" && e.Type == corev1.EventTypeWarning }) {
			return fmt.Errorf("no warning among %v", events.Items)
		}
		return nil
	})
}

func TestSilentMembersDelayNoOther(t *testing.T) {
	f := newFixture(t)
	silent := f.newGate()
	silent.silent.Store(true)
	const count = hubWriters + 1
	for i := range count {
		name := fmt.Sprint("silent-", i)
		f.declare(name, clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push})
		credential := credentialFor(name, name, silent.config.Host)
		credential.CA = string(silent.config.CAData)
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "clusternet-" + name, Name: membership.CredentialName}}
		credential.Store(secret)
		f.must(f.hub.Create(t.Context(), secret))
		f.describe(name, "never")
	}
	// With probes that never give up, anything that waited for one would never happen.
	patient := brisk
	patient.timeout = time.Hour
	stop := f.start(patient)
	testenv.Eventually(t, func() error {
		if got := silent.probes.Load(); got < count {
			return fmt.Errorf("%d probes hang, want %d", got, count)
		}
		return nil
	})
	f.join("lively", f.server.Config)
	f.await("lively", "Ready")
	f.awaitDelivery(f.describe("lively", "one"), "one")
	stop()

	patient.timeout = 300 * time.Millisecond
	f.start(patient)
	testenv.Eventually(t, func() error {
		if message := f.await("silent-0", "Unreachable").Status.Conditions[0].Message; !strings.Contains(message, "does not answer in time") {
			return errors.New(message)
		}
		return nil
	})
}

func TestATokenIsRenewedWithoutRestartingWatches(t *testing.T) {
	f := newFixture(t)
	g := f.newGate()
	f.join("renewed", g.config)
	f.start(brisk)
	f.awaitDelivery(f.describe("renewed", "one"), "one")
	g.awaitProbes(t, 10)
	old, _ := f.credential("renewed")
	watches := g.watches.Load()

	f.editCredential("renewed", func(c *membership.Credential) { c.Token.Issued = c.Token.Issued.AddDate(0, -1, 0) })
	var renewed membership.Credential
	testenv.Eventually(t, func() error {
		if renewed, _ = f.credential("renewed"); renewed.Token.Value == old.Token.Value {
			return errors.New("the token is not renewed")
		}
		return nil
	})
	f.wantQuiet(g, func() {})
	f.awaitDelivery(f.describe("renewed", "two"), "two")
	if renewed.Identity != old.Identity || g.lastWriter.Load() != "Bearer "+renewed.Token.Value {
		t.Error("delivery does not use the renewed token, or more than the token changed")
	}
	if got := g.watches.Load(); watches == 0 || got != watches {
		t.Errorf("%d watches were started before renewal, and %d after", watches, got-watches)
	}
}

func TestJoiningAgainRepairsACluster(t *testing.T) {
	f := newFixture(t)
	f.start(brisk)
	f.declare("mended", clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Pull, ClusterInitBaseName: "base", Taints: []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoExecute}}})
	declared := f.await("mended", "NoCredential")
	if !meta.IsStatusConditionTrue(declared.Status.Conditions, "Unsupported") || len(declared.Labels) != 2 || declared.Spec.Taints[0].TimeAdded == nil {
		t.Errorf("want the Unsupported condition, both labels and a time on the taint; got %+v", declared)
	}
	f.must(f.hub.Patch(t.Context(), declared, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"clusterInitBaseName":null}}`))))
	unused, err := testenv.FreeAddress()
	f.must(err)
	f.join("mended", f.server.Config)
	good, _ := f.credential("mended")
	for reason, damage := range map[string]func(*membership.Credential){
		"Unauthorized": func(c *membership.Credential) { c.Token.Value = "revoked" },
		"Unreachable":  func(c *membership.Credential) { c.Server = "https://" + unused },
		"NoCredential": func(c *membership.Credential) { c.CA = "not a certificate" },
	} {
		f.await("mended", "Ready")
		f.editCredential("mended", damage)
		f.await("mended", reason)
		changed := f.describe("mended", reason)
		f.join("mended", f.server.Config)
		f.awaitDelivery(changed, reason)
	}
	if conditions := f.await("mended", "Ready").Status.Conditions; len(conditions) != 1 {
		t.Errorf("the Unsupported condition outlasts its cause: %v", conditions)
	}

	f.editCredential("mended", func(c *membership.Credential) { c.ClusterID = "another" })
	f.await("mended", "WrongCluster")
	withheld := f.describe("mended", "withheld")
	time.Sleep(10 * brisk.interval) // time for a wrong delivery to show
	f.must(f.hub.Get(t.Context(), client.ObjectKeyFromObject(withheld), withheld))
	if withheld.Status.ObservedGeneration == withheld.Generation {
		t.Error("a Description was delivered to the wrong cluster")
	}
	f.editCredential("mended", func(c *membership.Credential) { *c = good })
	f.awaitDelivery(withheld, "withheld")
}
