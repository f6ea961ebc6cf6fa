package apiserver

import (
	"context"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	etcdkube "go.etcd.io/etcd/client/v3/kubernetes"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-fleet/atoll/internal/apiserver/lifecycle"
)

// storageOptions says how a family of resources is kept. The keys and encodings are a stored format:
//
//	PREFIX/builtin/PLURAL[.GROUP]/[NAMESPACE/]NAME  Kubernetes protobuf
//	PREFIX/custom/PLURAL.GROUP/[NAMESPACE/]NAME     JSON
type storageOptions struct {
	backend *backend
	family  string
	codec   runtime.Codec
	version runtime.GroupVersioner
	cached  bool
}

// builtin resources have no watch cache: each has few watchers, and a cache would hold every object once more.
func (b *backend) builtin(codecs serializer.CodecFactory, version schema.GroupVersion) storageOptions {
	protobuf, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	codec := codecs.CodecForVersions(protobuf.Serializer, protobuf.Serializer, version, runtime.InternalGroupVersioner)
	return storageOptions{backend: b, family: "builtin", codec: codec, version: version}
}

func (b *backend) definitions() storageOptions {
	return b.builtin(extensions.Codecs, extensionsv1.SchemeGroupVersion)
}

// customResources are cached, so that a change is decoded once however many watch it.
func (b *backend) customResources() storageOptions {
	return storageOptions{backend: b, family: "custom", codec: unstructured.UnstructuredJSONScheme, cached: true}
}

func (o storageOptions) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	config := storagebackend.NewDefaultConfig(o.backend.prefix, o.codec)
	config.EncodeVersioner = o.version
	return generic.RESTOptions{
		StorageConfig:           config.ForResource(resource),
		Decorator:               o.open,
		EnableGarbageCollection: lifecycle.Collects(resource),
		DeleteCollectionWorkers: 4,
		ResourcePrefix:          "/" + o.family + "/" + resource.String(),
	}, nil
}

func (o storageOptions) open(
	config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	client := o.backend.resourceClient()
	versioner := storage.APIObjectVersioner{}
	direct, err := etcd3.New(client, o.backend.compactor, config.Codec, newObject, newList, config.Prefix, prefix, config.GroupResource,
		identity.NewEncryptCheckTransformer(), config.LeaseManagerConfig, etcd3.NewDefaultDecoder(config.Codec, versioner), versioner)
	if err != nil {
		return nil, nil, err
	}
	closeDirect := sync.OnceFunc(func() {
		direct.Close()
		_ = client.Watcher.Close() // it reports only that its watches ended
	})
	if !o.cached {
		return uncached{direct}, closeDirect, nil
	}

	watchCache, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage: direct, Versioner: versioner, GroupResource: config.GroupResource, EventsHistoryWindow: config.EventsHistoryWindow,
		ResourcePrefix: prefix, KeyFunc: key, NewFunc: newObject, NewListFunc: newList, GetAttrsFunc: attributes,
		IndexerFuncs: triggers, Indexers: indexers, Codec: config.Codec,
	})
	if err != nil {
		closeDirect()
		return nil, nil, err
	}
	// A cache that is still filling tells clients to come back in a second. Most fill in milliseconds.
	filling, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	_ = watchCache.Wait(filling)
	cached := cacher.NewCacheDelegator(watchCache, direct)
	return cached, sync.OnceFunc(func() {
		cached.Stop()
		watchCache.Stop()
		closeDirect()
	}), nil
}

// resourceClient shares the connection, but has a watch stream of its own: etcd reports
// the progress of a stream only when all its watches have caught up.
func (b *backend) resourceClient() *etcdkube.Client {
	client := &etcdkube.Client{Client: clientv3.NewCtxClient(b.client.Ctx())}
	client.Kubernetes = client
	client.KV, client.Lease, client.Maintenance = b.client.KV, b.client.Lease, b.client.Maintenance
	client.Watcher = clientv3.NewWatcher(b.client)
	return client
}
