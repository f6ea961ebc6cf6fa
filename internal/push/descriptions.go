package push

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/store"
)

// descriptions is the hub as one member's delivery sees it.
//
// Delivery writes a status only if it differs from the Description's. If a lagging cache could show it an
// earlier status, a change back to that one would never be written. So it is always shown its own last write.
type descriptions struct {
	hub       hubClients
	namespace string

	mu      sync.Mutex
	written map[types.UID]*write
}

// write is the outcome of writing a status. It is kept until the cache shows it.
type write struct {
	// unsure is set after a failure, since the request may have taken effect all the same.
	unsure          bool
	resourceVersion string
	status          appsapi.DescriptionStatus
}

func newDescriptions(hub hubClients, namespace string) *descriptions {
	return &descriptions{hub: hub, namespace: namespace, written: map[types.UID]*write{}}
}

// Content reads payload Secrets from the server, as the hub creates them just before the Description.
func (d *descriptions) Content(ctx context.Context, description *appsapi.Description) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	return payload.Unpack(description.Spec.Payload, store.SecretReader(ctx, d.hub.live, d.namespace))
}

// Archive reads a chart's archive, which the hub keeps once for all clusters.
func (d *descriptions) Archive(ctx context.Context, digest string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	return chart.Bytes(digest, func(digest string) ([]byte, error) {
		return payload.Unpack(payload.Archive(digest), store.SecretReader(ctx, d.hub.live, appsapi.TemplateNamespace))
	})
}

// Descriptions returns the cluster's Descriptions, which the caller must not change.
func (d *descriptions) Descriptions(ctx context.Context) ([]*appsapi.Description, error) {
	// Taken before the list, so that no write is forgotten on account of a cache newer than the one listed.
	d.mu.Lock()
	written := maps.Clone(d.written)
	d.mu.Unlock()
	var list appsapi.DescriptionList
	if err := d.hub.cached.List(ctx, &list, client.InNamespace(d.namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	all := make([]*appsapi.Description, len(list.Items))
	for i := range list.Items {
		description := &list.Items[i] // a shallow copy, so its own fields can be set
		all[i] = description
		last := written[description.UID]
		delete(written, description.UID)
		if last == nil {
			continue
		}
		if last.unsure {
			current, err := d.readLive(ctx, description)
			if err != nil {
				return nil, fmt.Errorf("read Description %s: %w", description.Name, err)
			}
			if current == nil {
				continue
			}
			last = d.replace(description.UID, last, &write{resourceVersion: current.ResourceVersion, status: current.Status})
		}
		if order, err := resourceversion.CompareResourceVersion(description.ResourceVersion, last.resourceVersion); err != nil || order < 0 {
			description.Status = last.status
		} else {
			d.replace(description.UID, last, nil)
		}
	}
	for gone, last := range written {
		d.replace(gone, last, nil)
	}
	return all, nil
}

// replace returns next, and records it unless a newer write came between. A nil one forgets.
func (d *descriptions) replace(uid types.UID, last, next *write) *write {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.written[uid] == last {
		if d.written[uid] = next; next == nil {
			delete(d.written, uid)
		}
	}
	return next
}

// WriteStatus succeeds whatever has happened to the spec meanwhile, and does nothing to a successor of the same name.
func (d *descriptions) WriteStatus(ctx context.Context, description *appsapi.Description, status appsapi.DescriptionStatus) error {
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": description.UID},
		{"op": "add", "path": "/status", "value": status},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	result := &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Namespace: description.Namespace, Name: description.Name}}
	err = d.hub.writer.Status().Patch(ctx, result, client.RawPatch(types.JSONPatchType, patch))
	d.mu.Lock()
	d.written[description.UID] = &write{unsure: err != nil, resourceVersion: result.ResourceVersion, status: result.Status}
	d.mu.Unlock()
	if apierrors.IsInvalid(err) { // a failed test, or else an invalid status
		if current, readErr := d.readLive(ctx, description); readErr == nil && current == nil {
			return nil
		}
	}
	return client.IgnoreNotFound(err)
}

// readLive returns nil if the Description is gone, even if another has taken its name.
func (d *descriptions) readLive(ctx context.Context, description *appsapi.Description) (*appsapi.Description, error) {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	current := &appsapi.Description{}
	if err := d.hub.live.Get(ctx, client.ObjectKeyFromObject(description), current); err != nil || current.UID != description.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return current, nil
}
