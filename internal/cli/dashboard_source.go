package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/dashboard"
	"github.com/atoll-fleet/atoll/internal/dashboard/mirror"
	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/history"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// dashboardSource gives the dashboard what the commands compute, from a mirror of the hub.
type dashboardSource struct {
	connection
	hub *mirror.Mirror
	// lastStatus stands while the hub is lost, since the mirror alone lacks the Secrets.
	lastStatus atomic.Pointer[dashboard.Fleet]
}

// notices collects the warnings that a command would print, each of which is one write.
type notices []string

func (n *notices) Write(text []byte) (int, error) {
	*n = append(*n, strings.TrimSpace(strings.TrimPrefix(string(text), "warning: ")))
	return len(text), nil
}

func (s *dashboardSource) warningTo(list *[]string) *app {
	return &app{connection: s.connection, errOut: (*notices)(list)}
}

func (*dashboardSource) Advise(err error) string { return withRemedy(err).Error() }

func (s *dashboardSource) Doubt(ctx context.Context) error {
	if err := s.hub.Outage(); err != nil {
		return fmt.Errorf("the hub cannot be read, so this is what was last seen: %w", err)
	}
	var warnings []string
	if s.warningTo(&warnings).warnIfHubStopped(ctx, s.hub); len(warnings) > 0 {
		return errors.New(warnings[0])
	}
	return nil
}

func (s *dashboardSource) Status(ctx context.Context) (*dashboard.Fleet, error) {
	if last := s.lastStatus.Load(); last != nil && s.hub.Outage() != nil {
		return last, nil //nolint:nilerr // Doubt tells of the outage
	}
	subs, err := store.List[*appsapi.Subscription](ctx, s.hub, &appsapi.SubscriptionList{}, client.InNamespace(s.namespace))
	if apierrors.IsForbidden(err) && s.namespace == "" {
		return nil, fmt.Errorf("list the Subscriptions of all namespaces ('atoll dashboard -n NAMESPACE' needs only those of one): %w", err)
	} else if err != nil {
		return nil, err
	}
	result := &dashboard.Fleet{}
	if result.Clusters, err = s.clusters(ctx); apierrors.IsForbidden(err) {
		result.Notices = append(result.Notices, "Clusters are known only by name: "+s.Advise(err))
	} else if err != nil {
		return nil, err
	}
	refs, specs := make([]appsapi.SubscriptionRef, len(subs)), map[appsapi.SubscriptionRef]appsapi.SubscriptionSpec{}
	for i, sub := range subs {
		refs[i], specs[fleet.RefTo(sub)] = fleet.RefTo(sub), sub.Spec
	}
	standings, err := readStandings(ctx, s.hub, refs)
	if err != nil {
		return nil, err
	}
	if err := addOmitted(ctx, standings, s.view); err != nil {
		result.Notices = append(result.Notices, fmt.Sprintf("Some Subscriptions show only the %d clusters that most need attention, since working out the others takes all that 'atoll diff' reads: %s",
			appsapi.MaxListedClusters, s.Advise(err)))
	}
	for _, st := range standings {
		result.Applications = append(result.Applications, dashboard.Application{
			Ref: st.SubscriptionRef, Ready: st.Ready, Reason: st.Reason, Message: st.Message, Spec: specs[st.SubscriptionRef], Status: st.SubscriptionStatus,
		})
	}
	slices.SortFunc(result.Applications, func(a, b dashboard.Application) int { return strings.Compare(a.Ref.String(), b.Ref.String()) })
	s.lastStatus.Store(result)
	return result, nil
}

func (s *dashboardSource) clusters(ctx context.Context) ([]dashboard.Cluster, error) {
	managed, err := store.List[*clustersapi.ManagedCluster](ctx, s.hub, &clustersapi.ManagedClusterList{})
	byKey := make(map[client.ObjectKey]*clustersapi.ManagedCluster, len(managed))
	for _, mc := range managed {
		byKey[client.ObjectKeyFromObject(mc)] = mc
	}
	members, _ := fleet.Members(managed)
	clusters := make([]dashboard.Cluster, len(members))
	for i, member := range members {
		mc := byKey[client.ObjectKey{Namespace: member.Namespace, Name: member.Name}]
		clusters[i] = dashboard.Cluster{Cluster: member, Status: clusterReadiness(mc).Reason, Version: mc.Status.KubernetesVersion, Mode: string(mc.Spec.SyncMode)}
	}
	return clusters, err
}

// view is viewAsItIs with no chart repository asked: it knows the charts that the hub has fetched.
func (s *dashboardSource) view(ctx context.Context) (*hubView, error) {
	stored, state, err := store.ReadToShow(ctx, s.hub)
	state.OpenChartsWith(release.ArchiveOpener(store.Unpacker(ctx, s.hub)))
	return &hubView{hub: s.hub, stored: stored, state: state}, err
}

func isOnly(sub appsapi.SubscriptionRef) func(appsapi.SubscriptionRef) bool {
	return func(ref appsapi.SubscriptionRef) bool { return ref == sub }
}

func (s *dashboardSource) Diff(ctx context.Context, ref appsapi.SubscriptionRef, cluster string) (*dashboard.Pending, error) {
	sub, err := getSubscription(ctx, s.hub, ref)
	if err != nil {
		return nil, err
	}
	view, err := s.view(ctx)
	if err == nil {
		err = view.openTemplates(ctx, isOnly(ref))
	}
	if err != nil {
		return nil, err
	}
	records, err := readAllRecords(ctx, s.hub, view.state.Subscriptions)
	if err != nil {
		return nil, err
	}
	pending := &dashboard.Pending{Words: map[diff.When]string{}, Actions: map[diff.Action]string{}}
	for when, words := range diffWords {
		pending.Words[when] = strings.Replace(words.long, "%s", release.Command(words.verb, ref), 1)
	}
	for action, words := range diffActions {
		pending.Actions[action] = words.words
	}
	subject := release.SubjectIn(view.state, sub)
	pending.Values = func(ctx context.Context, name string) ([]map[string]any, error) {
		member, err := clusterNamed(view.state, name)
		if err != nil {
			return nil, err
		}
		return helmValues(release.NewInput(subject, records[ref], store.Unpacker(ctx, s.hub), time.Now()), member)
	}
	pending.Report, err = diff.Hub(view.state, records, store.Unpacker(ctx, s.hub), diff.Options{Clusters: strings.Fields(cluster), Shows: isOnly(ref), Now: time.Now()})
	return pending, err
}

// helmValues returns those that a cluster has, and those that it would get.
func helmValues(in *release.Input, cluster fleet.Cluster) (values []map[string]any, err error) {
	var releases []*fleet.Release
	if d := in.Descriptions[cluster.Namespace]; d != nil {
		releases, err = releasesOf(d, in.Unpack)
	}
	for _, r := range append(releases, in.Renderer.Render(cluster).Releases...) {
		values = append(values, r.Values)
	}
	return values, err
}

func releasesOf(d *appsapi.Description, unpack release.Unpacker) ([]*fleet.Release, error) {
	if len(d.Spec.Inputs.Charts) == 0 {
		return nil, nil
	}
	text, err := unpack(d.Namespace, d.Spec.Payload)
	if err != nil {
		return nil, err
	}
	return content.DecodeReleases(text)
}

func (s *dashboardSource) History(ctx context.Context, ref appsapi.SubscriptionRef, cluster string) (*history.Report, error) {
	in, err := readHistory(ctx, s.hub, ref, nil)
	if err != nil {
		return nil, err
	}
	return history.Tell(in, strings.Fields(cluster))
}

func (s *dashboardSource) member(ctx context.Context, name string) (fleet.Cluster, error) {
	managed, err := store.List[*clustersapi.ManagedCluster](ctx, s.hub, &clustersapi.ManagedClusterList{})
	if err != nil {
		return fleet.Cluster{}, err
	}
	members, _ := fleet.Members(managed)
	return clusterNamed(fleet.State{Clusters: members}, name)
}
