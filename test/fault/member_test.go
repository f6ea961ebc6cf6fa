package fault

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
	"github.com/atoll-fleet/atoll/test/fault/model"
)

// member is an embedded API server. Its writes are read from its etcd, so none is missed and their order is the true one.
type member struct {
	name   string
	server *embedded.Server
	client client.Client
	// link is the way to it, from the hub or from its agent. agent is nil if the hub pushes.
	link  *link
	agent *daemon
	// recorded is the revision of the last write in the history.
	recorded atomic.Int64

	// byHand is held during the test's own writes, which are then in mine by revision, or for a deletion by UID.
	byHand sync.Mutex
	mine   map[string]model.Author
}

const storePrefix = "/member"

func (w *world) startMember(name string) *member {
	m := &member{name: name, server: embedded.Start(w.t, apiserver.Config{Name: name, Prefix: storePrefix}), mine: map[string]model.Author{}}
	m.client = must(client.New(m.server.Config, client.Options{Scheme: scheme.Hub()}))(w.t)
	m.link = newLink(w.t, "the way to "+name, m.server.Config)
	check(w.t, m.client.Create(w.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	ctx, stop := context.WithCancel(context.Background())
	writes := m.server.Etcd.Client().Watch(ctx, storePrefix, clientv3.WithPrefix(), clientv3.WithPrevKV(), clientv3.WithCreatedNotify())
	<-writes
	var following sync.WaitGroup
	following.Go(func() {
		for batch := range writes {
			for _, write := range batch.Events {
				if err := m.record(w.history, write); err != nil {
					w.t.Errorf("record %s of %s: %v", write.Kv.Key, name, err)
				}
				m.recorded.Store(write.Kv.ModRevision)
			}
		}
		if ctx.Err() == nil {
			w.t.Errorf("the watch of %s has ended, so the history has a gap", name)
		}
	})
	w.t.Cleanup(func() {
		stop()
		following.Wait()
	})
	return m
}

func (m *member) record(h *history, write *clientv3.Event) error {
	key := string(write.Kv.Key)
	if !strings.Contains(key, "/configmaps/"+namespace+"/") && !strings.Contains(key, "/secrets/"+namespace+"/") {
		return nil
	}
	kind, stored := model.Put, write.Kv
	if write.Type == clientv3.EventTypeDelete {
		if kind, stored = model.Delete, write.PrevKv; stored == nil {
			return errors.New("the deleted value is compacted")
		}
	}
	decoded, err := runtime.Decode(clientscheme.Codecs.UniversalDeserializer(), stored.Value)
	if err != nil {
		return err
	}
	object := decoded.(client.Object)
	mark := strconv.FormatInt(write.Kv.ModRevision, 10)
	if kind == model.Delete {
		mark = string(object.GetUID())
	}
	m.byHand.Lock()
	by := m.mine[mark]
	m.byHand.Unlock()
	h.add(model.Event{Kind: kind, Cluster: m.name, Name: object.GetName(), Owner: path.Base(object.GetAnnotations()[appsapi.AnnotationOwner]), Data: dataOf(object), By: by})
	return nil
}

func dataOf(object runtime.Object) model.Data {
	data := model.Data{}
	switch o := object.(type) {
	case *corev1.ConfigMap:
		return o.Data
	case *corev1.Secret:
		for key, value := range o.Data {
			data[key] = string(value)
		}
	}
	return data
}

// flush returns when every write so far is in the history.
func (w *world) flush(m *member) {
	put := must(m.server.Etcd.Client().Put(w.t.Context(), storePrefix+"-flush", ""))(w.t)
	testenv.Eventually(w.t, func() error {
		if recorded := m.recorded.Load(); recorded < put.Header.Revision {
			return fmt.Errorf("the history has revision %d of %s, not %d", recorded, m.name, put.Header.Revision)
		}
		return nil
	})
}

// write does one by hand. It may lose a race with Atoll, and then nothing is marked.
func (m *member) write(by model.Author, object client.Object, write func() error) error {
	m.byHand.Lock()
	defer m.byHand.Unlock()
	err := write()
	if err == nil {
		m.mine[object.GetResourceVersion()] = by
	}
	return err
}

// remove deletes an object by hand.
func (m *member) remove(ctx context.Context, object client.Object) error {
	m.byHand.Lock()
	defer m.byHand.Unlock()
	err := m.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	if err == nil {
		m.mine[string(object.GetUID())] = model.Drift
	}
	return err
}
