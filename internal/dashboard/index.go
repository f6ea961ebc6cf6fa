package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/drain"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// index is a Fleet, arranged by cluster. It never changes.
type index struct {
	*Fleet
	rows      []row
	simulated int
}

// row is a cluster and what it runs.
type row struct {
	*Cluster
	// text is what a search looks in.
	text  string
	cells []cell
}

type cell struct {
	application int
	*appsapi.ClusterStatus
	health health
}

// health groups the states, of which later releases may add more. Each has a colour and a shape.
type health uint8

// The worst comes first.
const (
	failed health = iota
	unreachable
	progressing
	waiting
	ready
	healths
)

var healthNames = [healths]string{"failed", "unreachable", "progressing", "waiting", "ready"}

func healthOf(state appsapi.ClusterState) health {
	switch state {
	case appsapi.StateReady:
		return ready
	case appsapi.StateFailed:
		return failed
	case appsapi.StateUnreachable, appsapi.StateFailedOver:
		return unreachable
	case appsapi.StateProgressing, appsapi.StateRemoving:
		return progressing
	}
	return waiting
}

func newIndex(f *Fleet) *index {
	x := &index{Fleet: f, rows: make([]row, len(f.Clusters))}
	places := make(map[string]int, len(f.Clusters))
	for i := range f.Clusters {
		c := &f.Clusters[i]
		x.rows[i], places[c.Name] = row{Cluster: c, text: strings.ToLower(c.Name + " " + strings.Join(labelsOf(c), " "))}, i
		if c.Simulated() {
			x.simulated++
		}
	}
	for a := range f.Applications {
		statuses := f.Applications[a].Status.Clusters
		for i := range statuses {
			name := statuses[i].Name
			place, known := places[name]
			if !known { // the caller may not read ManagedClusters, or this one has just left
				place, places[name] = len(x.rows), len(x.rows)
				x.rows = append(x.rows, row{Cluster: &Cluster{Cluster: fleet.NamedCluster(name), Status: "Unknown"}, text: name})
			}
			x.rows[place].cells = append(x.rows[place].cells, cell{a, &statuses[i], healthOf(statuses[i].State)})
		}
	}
	slices.SortFunc(x.rows, func(a, b row) int { return cmp.Compare(a.Name, b.Name) })
	return x
}

// labelsOf returns those that users gave the cluster.
func labelsOf(c *Cluster) []string {
	labels := make([]string, 0, len(c.Labels))
	for key, value := range c.Labels {
		if key != clustersapi.LabelClusterName && key != clustersapi.LabelClusterID && key != clustersapi.LabelSimulated && key != clustersapi.LabelHub {
			labels = append(labels, key+"="+value)
		}
	}
	slices.Sort(labels)
	return labels
}

func (x *index) findCluster(name string) (*row, error) {
	i, found := slices.BinarySearchFunc(x.rows, name, func(r row, name string) int { return cmp.Compare(r.Name, name) })
	if !found {
		return nil, refuse(http.StatusNotFound, "the hub has no cluster %q", name)
	}
	return &x.rows[i], nil
}

func (x *index) findApplication(name string) (*Application, error) {
	i := slices.IndexFunc(x.Applications, func(a Application) bool { return a.Ref.String() == name })
	if i < 0 {
		return nil, refuse(http.StatusNotFound, "the dashboard shows no Subscription %q", name)
	}
	return &x.Applications[i], nil
}

type clusterHead struct {
	Name   string   `json:"name"`
	Labels []string `json:"labels"`
	Status string   `json:"status"`
	// Problem says why it is not ready.
	Problem string `json:"problem"`
	// Marks are such as "cordoned".
	Marks []string `json:"marks"`
}

func headOf(c *Cluster) clusterHead {
	head := clusterHead{Name: c.Name, Labels: labelsOf(c), Status: c.Status, Problem: c.NotReady, Marks: []string{}}
	for _, mark := range []struct {
		word    string
		applies bool
	}{
		{"hub", c.Hub()}, {"evacuating", c.Evacuating}, {"drained", drain.IsDrained(c.Taints)},
		{"cordoned", drain.IsCordoned(c.Taints) && !drain.IsDrained(c.Taints)}, {"simulated", c.Simulated()},
	} {
		if mark.applies {
			head.Marks = append(head.Marks, mark.word)
		}
	}
	return head
}

type cellView struct {
	*appsapi.ClusterStatus
	Health string `json:"health"`
}

func (c cell) view() *cellView { return &cellView{c.ClusterStatus, healthNames[c.health]} }

type applicationHead struct {
	// Name is NAMESPACE/NAME.
	Name     string `json:"name"`
	Health   string `json:"health"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	Revision int64  `json:"revision"`
	// Unlisted counts the clusters whose state could not be worked out.
	Unlisted int32 `json:"unlisted"`
}

func (a *Application) head() applicationHead {
	return applicationHead{a.Ref.String(), healthNames[a.health()], a.Reason, a.Message, a.Status.Revision, a.Status.OmittedClusters}
}

func (a *Application) health() health {
	if a.Ready {
		return ready
	}
	switch a.Reason {
	case appsapi.ReasonUnreachable:
		return unreachable
	case appsapi.ReasonProgressing, appsapi.ReasonRemoving, appsapi.ReasonScheduling, appsapi.ReasonFetchingChart:
		return progressing
	case appsapi.ReasonAwaitingApproval, appsapi.ReasonHeld, appsapi.ReasonSuspended, appsapi.ReasonUnplaced, appsapi.ReasonApplyUnfinished, appsapi.ReasonNoClusters:
		return waiting
	}
	return failed
}
