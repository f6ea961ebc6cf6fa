package load

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// Objects is Load for what a parent hub gives a child, which may be nothing. It takes ownership of the objects.
func Objects(source string, objects []map[string]any) (*Set, error) {
	l := &loader{Options: Options{Namespace: metav1.NamespaceDefault}, room: MaxInput, parts: map[string]*corev1.Secret{}}
	for _, object := range objects {
		l.readPage(&page{file: source}, object)
	}
	return l.finish()
}

// staysHere tells whether an object is this hub's own even with AsTemplate: a chart that was given as a file, and its
// archive. A child hub has nowhere to fetch that from, so it gets the archive the way that a member does.
func staysHere(ref appsapi.ObjectRef, content map[string]any) bool {
	if fleet.IsSecret(ref) {
		return stringAt(content, "type") == string(payload.SecretType) && stringAt(content, "metadata", "labels", appsapi.LabelPayloadOf) == appsapi.KindHelmChart
	}
	return kinds.IsAtoll(ref.Group, ref.Kind) && ref.Kind == appsapi.KindHelmChart && strings.HasPrefix(stringAt(content, "spec", "repo"), appsapi.LocalRepository)
}
