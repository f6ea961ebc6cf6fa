package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/fleetplan"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/snapshot"
	"github.com/atoll-fleet/atoll/internal/store"
)

func (a *app) planFleet(cmd *cobra.Command, o *planOptions) (err error) {
	defer collectLessOften()()
	ctx := cmd.Context()
	input := fleetplan.Input{DisablePreemption: o.disablePreemption}
	var view *hubView
	if !o.input.given() {
		view, err = a.viewAsItIs(ctx)
	} else if view, err = a.viewIfApplied(cmd, nil, &diffOptions{input: o.input}); err == nil {
		input.Concerned = view.shows
	}
	if err != nil {
		return err
	}
	if err := view.openTemplates(ctx, func(ref appsapi.SubscriptionRef) bool { return input.Concerned != nil && input.Concerned(ref) }); err != nil {
		return err
	}
	if input.Records, err = readAllRecords(ctx, view.hub, view.state.Subscriptions); err != nil {
		return err
	}
	input.State, input.Unpack, input.Now = view.state, store.Unpacker(ctx, view.hub), time.Now()
	planner := fleetplan.New(input)
	needed := planner.Clusters()
	clusters := slices.DeleteFunc(slices.Clone(view.state.Clusters), func(c fleet.Cluster) bool { return !slices.Contains(needed, c.Name) })
	snapshots, warnings := a.snapshotMembers(ctx, view.hub, clusters, o.timeout)
	report, err := planner.Plan(ctx, snapshots)
	if err != nil {
		return err
	}
	if o.input.given() && len(report.Subscriptions) == 0 {
		warnings = append(warnings, "no Subscription takes part in this change, so it reaches no cluster")
	}
	report.Warnings = append([]string{}, slices.Concat(warnings, view.warnings, report.Warnings)...)
	if o.output.structured() {
		err = o.output.print(a.out, report)
	} else {
		err = printFleetPlan(a.outWithStates(), report, o.showsAll())
	}
	a.warnOfPlan(report.Warnings, o.showsAll())
	a.noteSimulated(clusters...)
	errs := []error{err, o.failure(report.Summary.Members)}
	if n := report.Summary.Victims; n > 0 && slices.Contains(o.failOn, string(pods.Preempts)) {
		errs = append(errs, fmt.Errorf("%s would give way to another Subscription (--fail-on preempts)", phrase.Count(n, "replica")))
	}
	if n := report.Summary.Unplaced; n > 0 && slices.Contains(o.failOn, string(pods.Unschedulable)) {
		errs = append(errs, fmt.Errorf("%s would be unplaced (--fail-on unschedulable)", phrase.Count(n, "replica")))
	}
	return errors.Join(errs...)
}

func readAllRecords(ctx context.Context, hub client.Reader, subs []*appsapi.Subscription) (map[appsapi.SubscriptionRef]release.Records, error) {
	refs := make([]appsapi.SubscriptionRef, len(subs))
	for i, sub := range subs {
		refs[i] = fleet.RefTo(sub)
	}
	return store.ReadAllRecords(ctx, hub, refs...)
}

// snapshotMembers leaves out, with a warning, the clusters that cannot be read in time.
func (a *app) snapshotMembers(ctx context.Context, hub client.Reader, clusters []fleet.Cluster, timeout time.Duration) (map[string][]runtime.Object, []string) {
	objects, remarks := make([][]runtime.Object, len(clusters)), make([][]string, len(clusters))
	var group errgroup.Group
	group.SetLimit(parallelMeasurements)
	for i, cluster := range clusters {
		group.Go(func() (err error) {
			warn := func(message string) { remarks[i] = append(remarks[i], "cluster "+cluster.Name+": "+message) }
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if cluster.NotReady != "" {
				err = errors.New("it is not ready: " + cluster.NotReady)
			} else if objects[i], err = a.snapshotMember(ctx, hub, cluster.Name, warn); err != nil && ctx.Err() != nil {
				err = fmt.Errorf("it was not read within %s; --timeout allows more", timeout)
			}
			if err != nil {
				warn("it is taken to have no room, and its pods are not planned, since " + err.Error())
			}
			return nil
		})
	}
	_ = group.Wait() // no cluster's failure stops the others
	snapshots := map[string][]runtime.Object{}
	for i, cluster := range clusters {
		if objects[i] != nil {
			snapshots[cluster.Name] = objects[i]
		}
	}
	return snapshots, slices.Concat(remarks...)
}

// snapshotMember returns what 'atoll snapshot' would, and the ResourceQuotas, which the hub's scheduler heeds.
func (a *app) snapshotMember(ctx context.Context, hub client.Reader, name string, warn func(string)) (objects []runtime.Object, err error) {
	config, err := a.reachMember(ctx, hub, name)
	if err != nil {
		return nil, err
	}
	config.Timeout, config.WarningHandler = snapshotPageTimeout, rest.NoWarnings{}
	server, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	reader := &snapshot.Reader{Warn: warn, Visit: func(object runtime.Object) error {
		objects = append(objects, object)
		return nil
	}}
	if err := listCluster(ctx, server.Discovery().RESTClient(), reader, false, errors.New("it has no nodes")); err != nil {
		return nil, err
	}
	if err := reader.Finish(); err != nil {
		return nil, err
	}
	quotas, err := server.CoreV1().ResourceQuotas(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		warn("resourcequotas cannot be listed, so none limits its room: " + err.Error())
		return objects, nil
	} else if err != nil {
		return nil, fmt.Errorf("list resourcequotas: %w", err)
	}
	for i := range quotas.Items {
		objects = append(objects, &quotas.Items[i])
	}
	return objects, nil
}
