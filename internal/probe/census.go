package probe

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/census"
)

// An agent does not know whether its member is a hub, so one that has no census is asked ever more rarely.
const (
	firstCensusPause   = 2 * time.Second
	longestCensusPause = 10 * time.Minute
)

// censusReader remembers what a member last published.
type censusReader struct {
	last  clustersapi.Census
	pause time.Duration
	due   time.Time
}

// readCensus never fails a probe: delivery does not need it.
func (p *Prober) readCensus(ctx context.Context) clustersapi.Census {
	r := &p.census
	if time.Now().Before(r.due) {
		return r.last
	}
	var lease metav1.PartialObjectMetadata
	text, err := p.Client.RESTClient().Get().SetHeader("Accept", "application/json").
		AbsPath("/apis/coordination.k8s.io/v1/namespaces", appsapi.TemplateNamespace, "leases", clustersapi.CensusLease).DoRaw(ctx)
	if err == nil && json.Unmarshal(text, &lease) == nil {
		*r = censusReader{last: census.Parse(lease.Annotations[clustersapi.AnnotationCensus])}
	} else if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		r.pause = min(max(4*r.pause, firstCensusPause), longestCensusPause)
		r.due = time.Now().Add(r.pause)
	}
	return r.last
}
