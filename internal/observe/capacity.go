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

// Measure lists a cluster's nodes and pods once, and sums them up.
func Measure(ctx context.Context, config *rest.Config) (*clustersapi.Capacity, error) {
	o, err := New(config, logr.Discard(), func() {})
	if err != nil {
		return nil, err
	}
	defer o.connections.CloseAll()
	for _, f := range o.feeds {
		if !f.measured {
			continue
		}
		if _, err := f.list(ctx); err != nil {
			return nil, fmt.Errorf("list %s: %w", f.resource, err)
		}
	}
	return capacityOf(o.ledger, time.Now()), nil
}

func capacityOf(ledger *fit.Ledger, now time.Time) *clustersapi.Capacity {
	c := ledger.Capacity()
	return &clustersapi.Capacity{
		Nodes: c.Nodes, ReadyNodes: c.ReadyNodes, Time: metav1.NewTime(now).Rfc3339Copy(),
		Allocatable: c.Allocatable, Requested: c.Requested, Limits: c.Limits, LargestFree: c.LargestFree,
	}
}
