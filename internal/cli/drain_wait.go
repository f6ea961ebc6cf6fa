package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/drain"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
)

// awaitDrain shows progress until all that leaves the clusters is gone. tenants are what they held at first.
func (a *app) awaitDrain(ctx context.Context, hub client.Reader, clusters []fleet.Cluster, tenants []drain.Tenant, timeout time.Duration) error {
	if timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	names, shown := clusterNames(clusters), map[string]bool{}
	awaited := "the hub has not answered"
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, 2*time.Second) {
		began := time.Now()
		if now, err := readTenancy(ctx, hub, clusters); err == nil {
			if i := slices.IndexFunc(now.Clusters, func(c fleet.Cluster) bool { return slices.Contains(names, c.Name) && !drain.IsDrained(c.Taints) }); i >= 0 {
				return fmt.Errorf("cluster %s was uncordoned meanwhile", now.Clusters[i].Name)
			}
			remaining := leaving(now.Tenants(names))
			for _, line := range append(remaining, unplacedNotes(now.Subscriptions, tenants)...) {
				if !shown[line] {
					shown[line] = true
					fmt.Fprintln(a.errOut, printable(line))
				}
			}
			if len(remaining) == 0 {
				return nil
			}
			awaited = strings.Join(remaining, "\n  ")
		} else if ctx.Err() == nil {
			awaited = err.Error() // the hub did answer before, so it may be restarting
		}
		select {
		case <-ctx.Done():
			ending := "stopped waiting"
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				ending = fmt.Sprintf("gave up after %s", timeout)
			}
			return fmt.Errorf("%s:\n  %s\nthe drain goes on; run the command again to wait, or call it off with 'atoll uncordon'", ending, awaited)
		case <-time.After(max(pause, 4*time.Since(began))):
		}
	}
}

func leaving(tenants []drain.Tenant) (lines []string) {
	for _, t := range tenants {
		if t.Leaves {
			lines = append(lines, fmt.Sprintf("%s: %s %s", t.Cluster, t.Subscription, t.Outlook))
		}
	}
	return lines
}

// unplacedNotes covers the Subscriptions whose replicas had to move.
func unplacedNotes(subs []*appsapi.Subscription, tenants []drain.Tenant) (notes []string) {
	displaced := drain.Displaced(tenants)
	for _, sub := range subs {
		ref := fleet.RefTo(sub)
		if unplaced := sub.Status.UnplacedReplicas; unplaced > 0 && displaced[ref] > 0 {
			notes = append(notes, fmt.Sprintf("warning: Subscription %s has no place for %s; %s says why", ref, phrase.Count(unplaced, "replica"), release.Command("status", ref)))
		}
	}
	return notes
}
