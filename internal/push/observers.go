package push

import (
	"errors"
	"maps"
	"sync"

	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/wake"
)

var (
	errNotWatched = errors.New("its nodes and pods are not watched")
	errNoLink     = errors.New("the hub has no connection to it")
)

// Observers watches the nodes and pods of the members that the scheduler asks for, and of no others.
type Observers struct {
	changes wake.Signal

	mu     sync.Mutex
	wanted map[string]bool
	// routes are by the cluster's name, and nil until the supervisor has looked at the clusters.
	routes map[string]route
}

// lookout answers for one cluster: an observe.Lookout, or a pull.Remote.
type lookout interface {
	Want(bool)
	Member() fit.Member
}

// route is a cluster's lookout, or the reason why it has none.
type route struct {
	lookout lookout
	refusal string
}

// NewObservers watches nothing yet. It works once it has been given to Add.
func NewObservers() *Observers { return &Observers{changes: wake.New()} }

// Watch takes the names of all clusters that are wanted. It never waits for one.
func (o *Observers) Watch(clusters []string) {
	wanted := make(map[string]bool, len(clusters))
	for _, name := range clusters {
		wanted[name] = true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !maps.Equal(wanted, o.wanted) {
		o.wanted = wanted
		o.assign()
	}
}

// Member is good for one round: after the cluster has joined again, the next call returns another.
// Its answers are errors while the cluster is not watched or cannot be read.
func (o *Observers) Member(cluster string) fit.Member {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch r := o.routes[cluster]; {
	case !o.wanted[cluster]:
		return fit.Absent{Why: errNotWatched}
	case o.routes == nil:
		return fit.Absent{Why: fit.ErrWarming}
	case r.lookout != nil:
		return r.lookout.Member()
	case r.refusal != "":
		return fit.Absent{Why: errors.New(r.refusal)}
	}
	return fit.Absent{Why: errNoLink}
}

// Changes is raised when an answer may have become another. Several raises count as one.
func (o *Observers) Changes() <-chan struct{} { return o.changes }

func (o *Observers) assign() {
	for name, r := range o.routes {
		if r.lookout != nil {
			r.lookout.Want(o.wanted[name])
		}
	}
}

// reroute takes the supervisor's candidates, oldest first, and finds the lookouts of those that are not refused.
func (o *Observers) reroute(candidates []candidate, lookoutOf func(candidate) lookout) {
	routes := make(map[string]route, len(candidates))
	for _, c := range candidates {
		if c.refusal == nil {
			routes[c.cluster.Name] = route{lookout: lookoutOf(c)}
		} else if _, taken := routes[c.cluster.Name]; !taken {
			routes[c.cluster.Name] = route{refusal: c.refusal.Message}
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.routes == nil || !maps.Equal(routes, o.routes) {
		o.routes = routes
		o.assign()
		if len(o.wanted) > 0 {
			o.changes.Raise()
		}
	}
}
