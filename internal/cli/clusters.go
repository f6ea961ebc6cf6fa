package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/drain"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newClustersCommand(a *app) *cobra.Command {
	var (
		output   outputFlag
		selector string
		room     bool
		all      bool
		timeout  time.Duration
	)
	cmd := &cobra.Command{
		Use:   "clusters",
		Short: "List the members with their room, and say what is wrong with those that are not ready",
		Long: `List the members.

CPU-FREE and MEMORY-FREE give what no pod requests, out of what the nodes offer. CPU-LIMITS and MEMORY-LIMITS
give the pods' limits as a part of what the nodes offer: above 100% the cluster is overcommitted.
Agents report these figures. The hub follows them in other clusters where a Dynamic Subscription may run,
and --room measures the rest.`,
		Example: `  atoll clusters
  atoll clusters --room
  atoll clusters -l 'env=prod,region in (eu,us)' -o wide`,
		GroupID: groupMembers,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			selected, err := labels.Parse(selector)
			if err != nil {
				return usagef("--selector: %w", err)
			}
			if timeout <= 0 {
				return usagef("--timeout must be above 0")
			}
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			clusters, err := store.List[*clustersapi.ManagedCluster](cmd.Context(), hub, &clustersapi.ManagedClusterList{}, client.InNamespace(a.namespace))
			if err != nil {
				return fmt.Errorf("list clusters: %w", err)
			}
			a.warnIfHubStopped(cmd.Context(), hub)
			total := len(clusters)
			// As for a Subscription, the standard labels count before the hub has written them.
			clusters = slices.DeleteFunc(clusters, func(mc *clustersapi.ManagedCluster) bool {
				return !selected.Matches(labels.Set(fleet.NewCluster(mc).Labels))
			})
			slices.SortFunc(clusters, func(a, b *clustersapi.ManagedCluster) int {
				return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
			})
			defer a.noteSimulated(clustersOf(clusters)...)
			if room {
				a.measureRoom(cmd.Context(), hub, clusters, timeout, all)
			} else if !output.structured() && output.format != formatName {
				defer a.noteUnmeasured(clusters)
			}
			return a.printClusters(clusters, total, output, all)
		},
	}
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "only the clusters that match this label selector, such as region=eu")
	cmd.Flags().BoolVar(&room, "room", false, "measure each cluster's room now, with the hub's credential")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Second, "how long --room waits for each cluster")
	addAllFlag(cmd, &all, "cluster and warning")
	output.addTo(cmd, formatJSON, formatYAML, formatWide, formatName)
	return cmd
}

func (a *app) printClusters(clusters []*clustersapi.ManagedCluster, total int, output outputFlag, all bool) error {
	switch {
	case output.structured():
		for _, mc := range clusters {
			mc.SetGroupVersionKind(clustersapi.GroupVersion.WithKind(clustersapi.KindManagedCluster))
			mc.ManagedFields = nil
		}
		return output.print(a.out, map[string]any{"apiVersion": "v1", "kind": "List", "items": append([]*clustersapi.ManagedCluster{}, clusters...)})
	case output.format == formatName:
		for _, mc := range clusters {
			fmt.Fprintln(a.out, mc.Name)
		}
	case total == 0:
		fmt.Fprintln(a.errOut, "No clusters; add one with 'atoll join', or with 'atoll token create'.")
	case len(clusters) == 0:
		fmt.Fprintln(a.errOut, "No cluster has these labels.")
	default:
		defer a.printCensus(clusters)
		return a.printFleet(clusters, output.format == formatWide, all)
	}
	return nil
}

func printClusterTable(w io.Writer, clusters []*clustersapi.ManagedCluster, wide bool, now time.Time) error {
	const none, roomColumn = "<none>", 5
	headers := []string{"NAME", "NAMESPACE", "STATUS", "KUBERNETES", "AGE", "LABELS"}
	if wide {
		headers = append(headers, "TAINTS", "MODE", "SERVER", "ID")
	}
	measured := slices.ContainsFunc(clusters, func(mc *clustersapi.ManagedCluster) bool { return mc.Status.Capacity != nil })
	if measured {
		if headers = slices.Insert(headers, roomColumn, roomHeaders...); wide {
			headers = append(headers, "LARGEST-FREE")
		}
	}
	nested := anyHub(clusters)
	if nested {
		headers = slices.Insert(headers, 3, belowHeader)
	}
	t := newTable(w, headers...)
	for _, mc := range clusters {
		cluster := fleet.NewCluster(mc)
		status := clusterReadiness(mc).Reason
		if cluster.Evacuating {
			status += ",Evacuating"
		}
		if drain.IsDrained(cluster.Taints) {
			status += ",Drained"
		} else if drain.IsCordoned(cluster.Taints) {
			status += ",Cordoned"
		}
		own := maps.Clone(mc.Labels)
		delete(own, clustersapi.LabelClusterName)
		delete(own, clustersapi.LabelClusterID)
		delete(own, clustersapi.LabelSimulated)
		delete(own, clustersapi.LabelHub)
		cells := []any{mc.Name, mc.Namespace, status, cmp.Or(mc.Status.KubernetesVersion, none), duration.HumanDuration(now.Sub(mc.CreationTimestamp.Time)), labels.FormatLabels(own)}
		if wide {
			var taints []string
			for _, taint := range mc.Spec.Taints {
				taints = append(taints, taint.ToString())
			}
			cells = append(cells, cmp.Or(strings.Join(taints, ","), none), mc.Spec.SyncMode, cmp.Or(mc.Status.APIServerURL, none), cluster.ID)
		}
		if measured {
			if cells = slices.Insert(cells, roomColumn, roomCells(mc.Status.Capacity)...); wide {
				cells = append(cells, largestFreeCell(mc.Status.Capacity))
			}
		}
		if nested {
			cells = slices.Insert(cells, 3, any(censusCell(mc)))
		}
		t.row(cells...)
	}
	return t.flush()
}

func clusterReadiness(mc *clustersapi.ManagedCluster) metav1.Condition {
	if ready := meta.FindStatusCondition(mc.Status.Conditions, clustersapi.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "Unknown", Message: "the hub has not reported on it yet; if this lasts, check that 'atoll hub' runs"}
}
