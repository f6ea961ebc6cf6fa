package apiserver_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestHistoryIsCompactedWhileAnyServerRuns(t *testing.T) {
	store := must(etcd.Start(t.Context(), t.TempDir(), etcd.Options{NoSync: true}))(t)
	t.Cleanup(store.Close)
	start := func() (client kubernetes.Interface, stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)
		server := must(apiserver.Start(ctx, configOn(t, store, "/compacted").CompactingEvery(100*time.Millisecond)))(t)
		stop = func() {
			cancel()
			check(t, server.Wait())
		}
		t.Cleanup(stop)
		return kubernetes.NewForConfigOrDie(server.Loopback()), stop
	}
	_, stopFirst := start()
	client, _ := start()
	configMaps := client.CoreV1().ConfigMaps(metav1.NamespaceDefault)

	expectCompaction := func(name string) {
		old := must(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named(name)}, metav1.CreateOptions{}))(t).ResourceVersion
		must(configMaps.Update(t.Context(), &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"kept": "yes"}}, metav1.UpdateOptions{}))(t)
		revision := must(strconv.ParseInt(old, 10, 64))(t)
		testenv.Eventually(t, func() error {
			if _, err := store.Client().Get(t.Context(), "/", clientv3.WithRev(revision)); !errors.Is(err, rpctypes.ErrCompacted) {
				return errors.Join(fmt.Errorf("etcd has not dropped revision %d", revision), err)
			}
			return nil
		})
		_, err := configMaps.List(t.Context(), metav1.ListOptions{ResourceVersion: old, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
		if !apierrors.IsResourceExpired(err) {
			t.Errorf("%s: a list at the dropped version gives %v, want it expired", name, err)
		}
		if got := must(configMaps.Get(t.Context(), name, metav1.GetOptions{}))(t).Data; got["kept"] != "yes" {
			t.Errorf("%s holds %v after the compaction", name, got)
		}
	}
	expectCompaction("with-two-servers")
	stopFirst()
	expectCompaction("with-the-one-that-is-left")
}
