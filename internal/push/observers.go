package push

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/atoll-fleet/atoll/internal/fit"
)

var (
	errNotWatched = errors.New("its nodes and pods are not watched")
	errNoLink     = errors.New("the hub has no connection to it")
)

// Observers watches the nodes and pods of the members that the scheduler asks for, and of no others.
type Observers struct {
	changes signal

	mu     sync.Mutex
	wanted map[string]bool
	// routes are by the cluster's name, and nil until the supervisor has looked at the clusters.
	routes map[string]route
}

// route is a cluster's lookout, or the reason why it has none.
type route struct {
	lookout *lookout
	refusal string
}

// NewObservers watches nothing yet. It works once it has been given to Add.
func NewObservers() *Observers { return &Observers{changes: newSignal()} }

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
		return absent{errNotWatched}
	case o.routes == nil:
		return absent{fit.ErrWarming}
	case r.lookout != nil:
		return r.lookout.member()
	case r.refusal != "":
		return absent{errors.New(r.refusal)}
	}
	return absent{errNoLink}
}

// Changes is raised when an answer may have become another. Several raises count as one.
func (o *Observers) Changes() <-chan struct{} { return o.changes }

func (o *Observers) assign() {
	for name, r := range o.routes {
		if r.lookout != nil {
			r.lookout.want(o.wanted[name])
		}
	}
}

// reroute takes the supervisor's candidates, oldest first, and their links by namespace.
func (o *Observers) reroute(candidates []candidate, links map[string]*link) {
	routes := make(map[string]route, len(candidates))
	for _, c := range candidates {
		if c.refusal == nil {
			routes[c.cluster.Name] = route{lookout: links[c.cluster.Namespace].lookout}
		} else if _, taken := routes[c.cluster.Name]; !taken {
			routes[c.cluster.Name] = route{refusal: c.refusal.message}
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.routes == nil || !maps.Equal(routes, o.routes) {
		o.routes = routes
		o.assign()
		if len(o.wanted) > 0 {
			o.changes.raise()
		}
	}
}

// absent is a member that cannot be asked.
type absent struct{ why error }

func (a absent) Answer(context.Context, fit.Question) (fit.Answer, error) { return fit.Answer{}, a.why }
