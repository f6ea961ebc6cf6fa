package plan

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Entry is an inventory's record of one object. It is a stored format: fields may be added, and any
// other change needs a new format number.
type Entry struct {
	appsapi.ObjectRef `json:",inline"`
	Version           string `json:"version"`
	// Prune is the template's appsapi.AnnotationPrune.
	Prune string `json:"prune,omitempty"`
	// Pending is recorded before a write, which may or may not have happened since.
	Pending bool `json:"pending,omitempty"`

	// UID, and what follows it, are as of the last write that is known to have happened.
	UID        types.UID `json:"uid,omitempty"`
	Generation int64     `json:"generation,omitempty"`
	Digest     string    `json:"digest,omitempty"`
	Ignored    []string  `json:"ignored,omitempty"`
	// Fields is the Fingerprint, leaving out Ignored and the replicas.
	Fields string `json:"fields,omitempty"`
	// Replicas is the count to keep while no autoscaler targets the object.
	Replicas *int64 `json:"replicas,omitempty"`
	// Marked lists the workload's pods that may have been marked as victims.
	Marked []string `json:"marked,omitempty"`
	// Expires marks a Job that the member deletes once it has finished, and Failure says why it failed.
	Expires bool   `json:"expires,omitempty"`
	Failure string `json:"failure,omitempty"`

	// Release is the Helm release that the object is part of, and Helm is set if the entry is that of a release.
	Release appsapi.ObjectRef `json:"release,omitzero"`
	Helm    ReleaseEntry      `json:"helm,omitzero"`

	// Shared marks an object that another Subscription owns.
	Shared bool `json:"shared,omitempty"`
	// Kept marks an object that left the Description and was not deleted. It is listed only to be reported.
	Kept bool `json:"kept,omitempty"`
}

// Holds tells whether the object was this inventory's own when it was last seen.
func (e Entry) Holds() bool { return e.UID != "" && !e.Shared && !e.Kept }

// Current tells whether object is what was last applied.
func (e Entry) Current(object *Object) bool {
	return e.Holds() && !e.Pending && e.Digest == object.Digest && slices.Equal(e.Ignored, object.Ignored)
}

// Inventory lists what one Subscription has, or may have, in a member.
type Inventory map[appsapi.ObjectRef]Entry

// List adds or updates the entry of an object that is wanted, before anything is written to it.
func (inv Inventory) List(ref appsapi.ObjectRef, object *Object) {
	entry, listed := inv[ref]
	entry.Pending = entry.Pending || !listed || entry.Kept || entry.Holds() && !entry.Current(object)
	entry.ObjectRef, entry.Version, entry.Prune, entry.Release, entry.Kept = ref, object.Version, object.Prune, object.Release, false
	inv[ref] = entry
}

// Kept lists the kept objects, sorted.
func (inv Inventory) Kept() []appsapi.ObjectRef {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(inv), fleet.CompareRefs), func(ref appsapi.ObjectRef) bool { return !inv[ref].Kept })
}

const (
	inventoryFormat = "1"
	keyFormat       = "format"
	keyObjects      = "objects.json.gz"
	// Kubernetes limits a Secret's data to 1 MiB.
	maxStoredInventory = 1<<20 - 1024
	maxInventory       = 64 << 20
)

// Why an inventory cannot be used.
var (
	ErrUnknownFormat = errors.New("its format is unknown to this release; upgrade Atoll")
	ErrDamaged       = errors.New("it is damaged; delete it, and it is rebuilt from the Description")
	ErrTooLarge      = errors.New("it would list more objects than fit in a Secret; split them between Subscriptions")
)

// Encode returns the data of the inventory's Secret.
func (inv Inventory) Encode() (map[string][]byte, error) {
	entries := slices.SortedFunc(maps.Values(inv), func(a, b Entry) int { return fleet.CompareRefs(a.ObjectRef, b.ObjectRef) })
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(entries), compressor.Close()); err != nil {
		return nil, err
	}
	if packed.Len() > maxStoredInventory {
		return nil, ErrTooLarge
	}
	return map[string][]byte{keyFormat: []byte(inventoryFormat), keyObjects: packed.Bytes()}, nil
}

// DecodeInventory reads the data of an inventory's Secret.
func DecodeInventory(data map[string][]byte) (Inventory, error) {
	if string(data[keyFormat]) != inventoryFormat {
		return nil, ErrUnknownFormat
	}
	decompressor, err := gzip.NewReader(bytes.NewReader(data[keyObjects]))
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	unpacked, err := io.ReadAll(io.LimitReader(decompressor, maxInventory))
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	var entries []Entry
	if err := json.Unmarshal(unpacked, &entries); err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	inv := make(Inventory, len(entries))
	for _, entry := range entries {
		inv[entry.ObjectRef] = entry
	}
	return inv, nil
}
