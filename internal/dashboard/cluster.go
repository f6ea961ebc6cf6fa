package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	nodesPerPage   = 12
	maxPreemptions = 20
)

type clusterView struct {
	clusterHead
	Version      string            `json:"version"`
	Mode         string            `json:"mode"`
	Taints       []string          `json:"taints"`
	Applications []applicationCell `json:"applications"`
	Commands     []command         `json:"commands"`
}

type applicationCell struct {
	Application applicationHead `json:"application"`
	Cell        *cellView       `json:"cell"`
	Commands    []command       `json:"commands"`
}

func (a *api) clusterOf(ctx context.Context, query url.Values) (*reading, *row, error) {
	now, err := a.board.current(ctx)
	if err != nil {
		return nil, nil, err
	}
	r, err := now.findCluster(query.Get("cluster"))
	return now, r, err
}

func (a *api) cluster(ctx context.Context, query url.Values) (any, error) {
	now, r, err := a.clusterOf(ctx, query)
	if err != nil {
		return nil, err
	}
	view := &clusterView{clusterHead: headOf(r.Cluster), Version: r.Version, Mode: r.Mode, Applications: []applicationCell{}, Commands: a.flags.forCluster(r.Cluster)}
	for _, taint := range r.Taints {
		view.Taints = append(view.Taints, taint.ToString())
	}
	for _, c := range r.cells {
		application := &now.Applications[c.application]
		view.Applications = append(view.Applications, applicationCell{application.head(), c.view(), a.flags.forCell(application.Ref, c.ClusterStatus)})
	}
	return view, nil
}

// askMember has no version to go by, since a member's pods change unseen by the hub.
func askMember[T any](ctx context.Context, a *api, view, cluster string, read func(context.Context, string) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, memberTime)
	defer cancel()
	answer, err := recall(ctx, &a.memo, memoKey{view: view, cluster: cluster}, 0, pulseTime/2, func(ctx context.Context) (T, error) { return read(ctx, cluster) })
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("cluster %s was not read within %s; 'atoll pressure --cluster %[1]s' waits longer", cluster, memberTime)
	}
	return answer, err
}

type nodesView struct {
	Nodes   []Node   `json:"nodes"`
	Page    page     `json:"page"`
	Total   int      `json:"total"`
	Notices []string `json:"notices"`
}

func (a *api) nodes(ctx context.Context, query url.Values) (any, error) {
	_, r, err := a.clusterOf(ctx, query)
	switch {
	case err != nil:
		return nil, err
	case r.Hub():
		return nil, refuse(http.StatusNotFound, "%s is a hub, and runs no pods; a dashboard on it shows its own clusters", r.Name)
	case r.NotReady != "":
		return nil, fmt.Errorf("the nodes of %s cannot be read while it is not ready: %s", r.Name, r.NotReady)
	}
	pressure, err := askMember(ctx, a, "nodes", r.Name, a.Source.Pressure)
	if err != nil {
		return nil, err
	}
	word := strings.ToLower(strings.TrimSpace(query.Get("q")))
	view := &nodesView{Total: len(pressure.Nodes), Notices: pressure.Notices}
	view.Nodes, view.Page = pageOf(slices.DeleteFunc(slices.Clone(pressure.Nodes), func(node Node) bool {
		return !strings.Contains(node.Name, word) && !slices.ContainsFunc(node.Pods, func(pod Pod) bool { return strings.Contains(pod.Name, word) })
	}), query.Get("page"), nodesPerPage)
	return view, nil
}

func (a *api) preemptions(ctx context.Context, query url.Values) (any, error) {
	_, r, err := a.clusterOf(ctx, query)
	if err != nil {
		return nil, err
	}
	found, err := askMember(ctx, a, "preemptions", r.Name, a.Source.Preemptions)
	if err != nil {
		return nil, err
	}
	recent := slices.SortedStableFunc(slices.Values(found.Recent), func(a, b Preemption) int { return b.Time.Compare(a.Time) })
	return &Preemptions{recent[:min(len(recent), maxPreemptions)], found.Notices}, nil
}
