package builtin

import (
	"context"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

const simulated = "this cluster is simulated and no container runs in it"

// podLog serves pods/log. It answers with text, so that tools which collect logs carry on.
type podLog struct{ podPart }

func newLog(_ *apiserver.Env, pods *registry.Store) rest.Storage { return podLog{podPart{pods}} }

func (podLog) New() runtime.Object { return &corev1.Pod{} }

func (l podLog) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	if _, err := l.pods.Get(ctx, name, options); err != nil {
		return nil, err
	}
	return &plainText{"Pod " + name + " has no log: " + simulated + ".\n"}, nil
}

// plainText is an answer that the server sends as it is.
type plainText struct{ text string }

func (*plainText) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (t *plainText) DeepCopyObject() runtime.Object { return new(*t) }

func (t *plainText) InputStream(context.Context, string, string) (stream io.ReadCloser, flush bool, mimeType string, err error) {
	return io.NopCloser(strings.NewReader(t.text)), false, "text/plain", nil
}

// noContainer says why there is nothing to connect to, where a missing path would suggest a missing pod.
type noContainer struct{ podPart }

func newNoContainer(*apiserver.Env, *registry.Store) rest.Storage { return noContainer{} }

func (noContainer) New() runtime.Object { return &corev1.Pod{} }

func (noContainer) ConnectMethods() []string { return []string{http.MethodGet, http.MethodPost} }

func (noContainer) NewConnectOptions() (runtime.Object, bool, string) { return nil, false, "" }

func (noContainer) Connect(context.Context, string, runtime.Object, rest.Responder) (http.Handler, error) {
	return nil, apierrors.NewBadRequest("there is nothing to connect to: " + simulated)
}
