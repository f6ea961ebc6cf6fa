package deliver

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// An inventory is a Secret because the digest of a Secret would give away a guessable value.
const (
	inventoryType  = corev1.SecretType("apps.clusternet.io/inventory")
	labelInventory = "apps.clusternet.io/inventory"
)

func inventoryName(owner string) string { return "atoll-inventory-" + fleet.Hash(owner) }

func inventoryError(verb, owner string, err error) error {
	return fmt.Errorf("%s the inventory, Secret %s/%s in the member: %w", verb, plan.SystemNamespace, inventoryName(owner), err)
}

// stored is an inventory as the member has it. It is replaced, never changed.
type stored struct {
	entries plan.Inventory
	// version is empty if there is no Secret.
	version string
}

// inventories mirrors the member's inventories, by owner. Each is written only by its owner's passes.
type inventories struct {
	client *client

	loading sync.Mutex
	loaded  bool

	mu      sync.RWMutex
	byOwner map[string]stored
}

func (s *inventories) secrets() corev1client.SecretInterface {
	return s.client.core.Secrets(plan.SystemNamespace)
}

// loadAll must succeed once before any decision, since Descriptions consult each other's inventories.
func (s *inventories) loadAll(ctx context.Context) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	for options := (metav1.ListOptions{LabelSelector: labelInventory, Limit: pageSize}); !s.loaded; {
		page, err := s.secrets().List(ctx, options)
		if err != nil {
			return fmt.Errorf("read the inventories in the member's namespace %s: %w", plan.SystemNamespace, err)
		}
		for _, secret := range page.Items {
			// An unreadable one is reported by its owner, which reads it again.
			owner := secret.Annotations[plan.AnnotationOwner]
			if entries, err := plan.DecodeInventory(secret.Data); err == nil && secret.Name == inventoryName(owner) {
				s.set(owner, stored{entries, secret.ResourceVersion})
			}
		}
		options.Continue, s.loaded = page.Continue, page.Continue == ""
	}
	return nil
}

func (s *inventories) reload(ctx context.Context, owner string) error {
	secret, err := s.secrets().Get(ctx, inventoryName(owner), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.set(owner, stored{})
		return nil
	}
	if err != nil {
		return inventoryError("read", owner, err)
	}
	entries, err := plan.DecodeInventory(secret.Data)
	if err != nil {
		return inventoryError("read", owner, err)
	}
	s.set(owner, stored{entries, secret.ResourceVersion})
	return nil
}

func (s *inventories) set(owner string, inventory stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byOwner[owner] = inventory; inventory.version == "" {
		delete(s.byOwner, owner)
	}
}

func (s *inventories) of(owner string) stored {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byOwner[owner]
}

// others returns, by owner, what the other inventories say about an object.
func (s *inventories) others(owner string, ref appsapi.ObjectRef) map[string]plan.Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	entries := map[string]plan.Entry{}
	for other, inventory := range s.byOwner {
		if entry, listed := inventory.entries[ref]; listed && other != owner {
			entries[other] = entry
		}
	}
	return entries
}

// lists tells whether the inventory of any owner that matches has an object that does.
func (s *inventories) lists(owners func(string) bool, objects func(appsapi.ObjectRef) bool) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for owner, inventory := range s.byOwner {
		if owners(owner) && slices.ContainsFunc(slices.Collect(maps.Keys(inventory.entries)), objects) {
			return true
		}
	}
	return false
}

// save writes an inventory if it changed, and only over the version that was read. An empty one is deleted.
func (s *inventories) save(ctx context.Context, owner string, entries plan.Inventory) error {
	current := s.of(owner)
	if maps.EqualFunc(current.entries, entries, func(a, b plan.Entry) bool { return reflect.DeepEqual(a, b) }) {
		return nil
	}
	if len(entries) == 0 {
		err := s.secrets().Delete(ctx, inventoryName(owner), *metav1.NewRVDeletionPrecondition(current.version))
		if err != nil && !apierrors.IsNotFound(err) {
			return inventoryError("delete", owner, err)
		}
		s.set(owner, stored{})
		return nil
	}
	data, err := entries.Encode()
	if err != nil {
		return inventoryError("write", owner, err)
	}
	written, err := s.write(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: inventoryName(owner), ResourceVersion: current.version,
			Labels: map[string]string{labelInventory: "true"}, Annotations: map[string]string{plan.AnnotationOwner: owner},
		},
		Type: inventoryType, Data: data,
	})
	if err != nil {
		return inventoryError("write", owner, err)
	}
	s.set(owner, stored{maps.Clone(entries), written.ResourceVersion})
	return nil
}

func (s *inventories) write(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	if secret.ResourceVersion != "" {
		return s.secrets().Update(ctx, secret, metav1.UpdateOptions{FieldManager: plan.FieldManager})
	}
	options := metav1.CreateOptions{FieldManager: plan.FieldManager}
	written, err := s.secrets().Create(ctx, secret, options)
	if !lacksNamespace(err) {
		return written, err
	}
	if err := s.client.createNamespace(ctx, plan.SystemNamespace, ""); err != nil {
		return nil, err
	}
	return s.secrets().Create(ctx, secret, options)
}
