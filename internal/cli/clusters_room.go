package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/observe"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/progress"
)

const parallelMeasurements = 16

var roomHeaders = []string{"NODES", "CPU-FREE", "CPU-LIMITS", "MEMORY-FREE", "MEMORY-LIMITS"}

// measureRoom replaces each ready cluster's capacity with what the cluster itself says now. An agent's report stands.
func (a *app) measureRoom(ctx context.Context, hub client.Reader, clusters []*clustersapi.ManagedCluster, timeout time.Duration, all bool) {
	task := progress.Begin(ctx, "Measuring room")
	failures := make([]error, len(clusters))
	var group errgroup.Group
	group.SetLimit(parallelMeasurements)
	for i, mc := range clusters {
		task.Set(i, len(clusters))
		if clusterReadiness(mc).Status == metav1.ConditionFalse || mc.Spec.SyncMode != clustersapi.Push {
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			config, err := a.reachMember(ctx, hub, mc.Name)
			if mc.Status.Capacity = nil; err == nil {
				mc.Status.Capacity, err = observe.Measure(ctx, config)
			}
			if failures[i] = err; err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				failures[i] = fmt.Errorf("it took more than %s; allow more with --timeout", timeout)
			}
			return nil
		})
	}
	_ = group.Wait() // one cluster's failure hides no other's figures
	task.End()
	var warnings []string
	for i, err := range failures {
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("cluster %s was not measured: %v", clusters[i].Name, err))
		}
	}
	a.warnOfFirst(warnings, all, "--all")
}

func (a *app) noteUnmeasured(clusters []*clustersapi.ManagedCluster) {
	var unmeasured int
	for _, mc := range clusters {
		if mc.Status.Capacity == nil && mc.Spec.SyncMode == clustersapi.Push && !mc.Spec.Hub && clusterReadiness(mc).Status == metav1.ConditionTrue {
			unmeasured++
		}
	}
	if unmeasured > 0 {
		fmt.Fprintf(a.errOut, "The room of %s is not shown: the hub follows it only where a Dynamic Subscription may run. Add --room to measure it.\n", phrase.Count(unmeasured, "cluster"))
	}
}

// roomCells matches roomHeaders.
func roomCells(c *clustersapi.Capacity) []any {
	if c == nil {
		return []any{"-", "-", "-", "-", "-"}
	}
	cores := func(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }
	cpu, memory := c.Allocatable.Cpu().MilliValue(), c.Allocatable.Memory().Value()
	return []any{
		fmt.Sprintf("%d/%d", c.ReadyNodes, c.Nodes),
		cores(max(0, cpu-c.Requested.Cpu().MilliValue())) + "/" + cores(cpu), limitsShare(c, corev1.ResourceCPU),
		bytesText(max(0, memory-c.Requested.Memory().Value())) + "/" + bytesText(memory), limitsShare(c, corev1.ResourceMemory),
	}
}

func limitsShare(c *clustersapi.Capacity, name corev1.ResourceName) string {
	limits, allocatable := c.Limits[name], c.Allocatable[name]
	if allocatable.Sign() <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", math.Round(100*limits.AsApproximateFloat64()/allocatable.AsApproximateFloat64()))
}

func largestFreeCell(c *clustersapi.Capacity) string {
	if c == nil {
		return "-"
	}
	return fmt.Sprintf("cpu=%s,memory=%s", c.LargestFree.Cpu(), bytesText(c.LargestFree.Memory().Value()))
}
