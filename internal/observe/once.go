package observe

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// Read returns the ledger of a cluster as it is now.
func Read(ctx context.Context, config *rest.Config) (*fit.Ledger, error) {
	return read(ctx, config, func(kind) bool { return true })
}

// Measure lists a cluster's nodes and pods once, and sums them up.
func Measure(ctx context.Context, config *rest.Config) (*clustersapi.Capacity, error) {
	ledger, err := read(ctx, config, func(k kind) bool { return k.measured })
	if err != nil {
		return nil, err
	}
	return capacityOf(ledger, time.Now()), nil
}

func read(ctx context.Context, config *rest.Config, needed func(kind) bool) (*fit.Ledger, error) {
	o, err := New(config, logr.Discard(), func() {})
	if err != nil {
		return nil, err
	}
	defer o.connections.CloseAll()
	for _, f := range o.feeds {
		if !needed(f.kind) {
			continue
		}
		if _, err := f.list(ctx); err != nil {
			return nil, fmt.Errorf("list %s: %w", f.resource, err)
		}
	}
	return o.ledger, nil
}

func capacityOf(ledger *fit.Ledger, now time.Time) *clustersapi.Capacity {
	c := ledger.Capacity()
	return &clustersapi.Capacity{
		Nodes: c.Nodes, ReadyNodes: c.ReadyNodes, Time: metav1.NewTime(now).Rfc3339Copy(),
		Allocatable: c.Allocatable, Requested: c.Requested, Limits: c.Limits, LargestFree: c.LargestFree,
	}
}
