package dashboard

import (
	"context"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// clustersPerStage bounds those that are named, the worst first. The grid has all.
const clustersPerStage = 12

type subscriptionView struct {
	applicationHead
	Counts    map[string]int           `json:"counts"`
	Priority  *int32                   `json:"priority"`
	Rollout   *appsapi.RolloutStatus   `json:"rollout"`
	Stages    []stageView              `json:"stages"`
	Clusters  []*cellView              `json:"clusters"`
	Page      page                     `json:"page"`
	Workloads []appsapi.WorkloadStatus `json:"workloads"`
	NotChosen []appsapi.PassedCluster  `json:"notChosen"`
	Notices   []string                 `json:"notices"`
	Commands  []command                `json:"commands"`
}

type stageView struct {
	appsapi.StageStatus
	// Rules are the stage's spec in words.
	Rules   []string    `json:"rules"`
	Members []*cellView `json:"members"`
	More    int         `json:"more"`
}

func (a *api) subscription(ctx context.Context, query url.Values) (any, error) {
	s, err := a.subjectOf(ctx, query)
	if err != nil {
		return nil, err
	}
	status := &s.application.Status
	view := &subscriptionView{
		applicationHead: s.application.head(), Priority: status.Priority, Rollout: status.Rollout, Stages: []stageView{},
		Workloads: status.Workloads, NotChosen: status.NotChosen, Commands: a.flags.forApplication(s.application),
	}
	for _, c := range status.Conditions {
		if slices.Contains([]string{appsapi.ConditionPreempting, appsapi.ConditionPreempted, appsapi.ConditionUnsupported}, c.Type) && c.Status == metav1.ConditionTrue {
			view.Notices = append(view.Notices, c.Type+": "+c.Message)
		}
	}
	var counts tally
	cells := make([]cell, len(status.Clusters))
	for i := range cells {
		cells[i] = cell{ClusterStatus: &status.Clusters[i], health: healthOf(status.Clusters[i].State)}
		counts.add(cells[i].traits(status.Revision))
	}
	slices.SortStableFunc(cells, func(a, b cell) int { return int(a.health) - int(b.health) })
	if view.Counts = counts.view(); status.Rollout != nil {
		for _, stage := range status.Rollout.Stages {
			view.Stages = append(view.Stages, newStageView(stage, s.application.Spec.Rollout, cells))
		}
	}
	cells, view.Page = pageOf(cells, query.Get("page"), clustersPerStage)
	for _, c := range cells {
		view.Clusters = append(view.Clusters, c.view())
	}
	return view, nil
}

func newStageView(status appsapi.StageStatus, spec *appsapi.Rollout, cells []cell) stageView {
	view := stageView{StageStatus: status, Rules: []string{"all other clusters"}, Members: []*cellView{}}
	if spec != nil {
		if i := slices.IndexFunc(spec.Stages, func(stage appsapi.Stage) bool { return stage.Name == status.Name }); i >= 0 {
			view.Rules = rulesOf(spec.Stages[i])
		}
	}
	for _, c := range cells {
		switch {
		case c.Stage != status.Name:
		case len(view.Members) < clustersPerStage:
			view.Members = append(view.Members, c.view())
		default:
			view.More++
		}
	}
	return view
}

func rulesOf(stage appsapi.Stage) []string {
	rules := []string{"all that are left"}
	if selector, err := metav1.LabelSelectorAsSelector(stage.ClusterAffinity); err == nil && selector.String() != "" {
		rules[0] = selector.String()
	}
	if stage.Approval == appsapi.ManualApproval {
		rules = append(rules, "manual approval")
	}
	if stage.MaxConcurrent != nil {
		rules = append(rules, stage.MaxConcurrent.String()+" at a time")
	}
	if stage.Soak != nil {
		rules = append(rules, "soak "+duration.HumanDuration(stage.Soak.Duration))
	}
	return rules
}

// subject is the Subscription that a request names, and its cluster if it names one.
type subject struct {
	version     int64
	application *Application
	cluster     string
}

func (a *api) subjectOf(ctx context.Context, query url.Values) (*subject, error) {
	now, err := a.board.current(ctx)
	if err != nil {
		return nil, err
	}
	s := &subject{version: now.version, cluster: query.Get("cluster")}
	if s.application, err = now.findApplication(query.Get("subscription")); err == nil && s.cluster != "" {
		_, err = now.findCluster(s.cluster)
	}
	return s, err
}

// ask returns what the Source says of a subject.
func ask[T any](ctx context.Context, a *api, s *subject, view string, read func(context.Context, appsapi.SubscriptionRef, string) (T, error)) (T, error) {
	return recall(ctx, &a.memo, memoKey{view, s.application.Ref.String(), s.cluster}, s.version, time.Minute, func(ctx context.Context) (T, error) {
		return read(ctx, s.application.Ref, s.cluster)
	})
}
