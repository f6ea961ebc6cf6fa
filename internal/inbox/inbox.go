// Package inbox is the hub as one member's delivery sees it, in the hub's process or in an agent.
package inbox

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/store"
)

const timeout = 30 * time.Second

// Inbox is a deliver.Hub.
type Inbox struct {
	// List returns the cluster's Descriptions from a synced cache.
	List func(context.Context) ([]*appsapi.Description, error)
	// Payload and ArchivePart read a Secret by name, past any cache that may lag: the hub creates it just before the Description.
	Payload, ArchivePart func(ctx context.Context, name string) (*corev1.Secret, error)
	Live                 client.Reader
	Writer               client.StatusClient
}

// Secrets returns a function that reads the Secrets of one namespace.
func Secrets(live client.Reader, namespace string) func(context.Context, string) (*corev1.Secret, error) {
	return func(ctx context.Context, name string) (*corev1.Secret, error) {
		return store.SecretReader(ctx, live, namespace)(name)
	}
}

// Descriptions returns the cluster's Descriptions, which the caller must not change.
func (in *Inbox) Descriptions(ctx context.Context) ([]*appsapi.Description, error) {
	return in.List(ctx)
}

// Content returns a Description's unpacked payload.
func (in *Inbox) Content(ctx context.Context, description *appsapi.Description) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return payload.Unpack(description.Spec.Payload, func(name string) (*corev1.Secret, error) { return in.Payload(ctx, name) })
}

// Archive returns a chart's archive.
func (in *Inbox) Archive(ctx context.Context, digest string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return chart.Bytes(digest, func(digest string) ([]byte, error) {
		return payload.Unpack(payload.Archive(digest), func(name string) (*corev1.Secret, error) { return in.ArchivePart(ctx, name) })
	})
}

// WriteStatus succeeds whatever has happened to the spec meanwhile, and does nothing to a successor of the same name.
func (in *Inbox) WriteStatus(ctx context.Context, description *appsapi.Description, status appsapi.DescriptionStatus) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	current := &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Namespace: description.Namespace, Name: description.Name}}
	err := ReplaceStatus(ctx, in.Writer, current, description.UID, status)
	if apierrors.IsInvalid(err) { // a failed test, or else an invalid status
		if readErr := in.Live.Get(ctx, client.ObjectKeyFromObject(description), current); apierrors.IsNotFound(readErr) || readErr == nil && current.UID != description.UID {
			return nil
		}
	}
	return client.IgnoreNotFound(err)
}

// ReplaceStatus fails as invalid unless the object that target names has the UID. The server's answer goes into target.
func ReplaceStatus(ctx context.Context, writer client.StatusClient, target client.Object, uid types.UID, status any) error {
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": uid},
		{"op": "add", "path": "/status", "value": status},
	})
	if err != nil {
		return err
	}
	return writer.Status().Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch))
}
