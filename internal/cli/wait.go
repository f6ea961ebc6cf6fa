package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/progress"
)

// noteTimeout keeps a hub that does not answer from holding a command long past its --timeout.
const noteTimeout = 5 * time.Second

// waitFlags are --wait and --timeout.
type waitFlags struct {
	enabled bool
	timeout time.Duration
	// clusters, if there are any, are the only ones waited for.
	clusters []string
	// judge, if set, says whether the wait is over for a Subscription whose status is current.
	judge func(standing) (done bool, err error)
	// success is then the last line of progress, since the Subscription is not Ready.
	success string
	// last is what await saw last.
	last []standing
}

func (w *waitFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.enabled, "wait", false, "wait until every cluster is current and healthy")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 5*time.Minute, "how long to wait; 0 is for ever")
}

// run waits, and then says which of the clusters were simulated.
func (w *waitFlags) run(ctx context.Context, a *app, hub client.Reader, subs ...appsapi.SubscriptionRef) error {
	if !w.enabled {
		return nil
	}
	waitErr := w.await(ctx, a, hub, subs...)
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	a.noteSimulatedIn(ctx, hub, w.last)
	return waitErr
}

// await shows progress until all the Subscriptions are Ready or gone, one of them stalls, or the time is up.
func (w *waitFlags) await(ctx context.Context, a *app, hub client.Reader, subs ...appsapi.SubscriptionRef) error {
	if !w.enabled {
		return nil
	}
	if w.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.timeout)
		defer cancel()
	}
	shown := map[string]string{}
	task := progress.Begin(ctx, "Clusters ready")
	defer task.End()
	news, follow := progress.Above(ctx, a.errOut), &follower{hub: hub, refs: subs}
	var unready error // why the wait goes on
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, 2*time.Second) {
		began := time.Now()
		standings, err := follow.read(ctx, w.endsWith)
		switch {
		case err == nil:
			w.last = standings
			task.Set(readyClusters(standings))
			showProgress(news, standings, shown)
			unready = nil
			for _, s := range standings {
				if done, err := w.over(s); err != nil {
					return err
				} else if !done && unready == nil {
					unready = s.asError()
				}
			}
			if unready == nil {
				if w.success != "" {
					fmt.Fprintln(news, w.success)
				}
				return nil
			}
		case unready == nil:
			return err
		case ctx.Err() == nil:
			unready = err // the hub did answer before, so it may be restarting
		}
		select {
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("gave up after %s: %w", w.timeout, unready)
			}
			return fmt.Errorf("stopped waiting: %w", unready)
		case <-time.After(max(pause, 4*time.Since(began))): // a large hub is asked less often
		}
	}
}

// endsWith tells whether there is nothing more to wait for, for better or worse.
func (w *waitFlags) endsWith(standings []standing) bool {
	allDone := true
	for _, s := range standings {
		done, err := w.over(s)
		if err != nil {
			return true
		}
		allDone = allDone && done
	}
	return allDone
}

func readyClusters(standings []standing) (ready, total int) {
	for _, s := range standings {
		if total += int(s.DesiredReleases); s.Current {
			ready += int(s.CompletedReleases)
		}
	}
	return ready, total
}

func (w *waitFlags) over(s standing) (bool, error) {
	switch {
	case w.judge != nil && s.Current:
		return w.judge(s)
	case len(w.clusters) > 0 && s.readyIn(w.clusters):
		return true, nil
	case s.stalled() && (s.Reason != appsapi.ReasonHeld || len(w.clusters) == 0 || s.holdsAny(w.clusters)):
		return false, s.asError()
	}
	return s.Ready, nil
}

func (s standing) holdsAny(clusters []string) bool {
	return slices.ContainsFunc(s.Clusters, func(c appsapi.ClusterStatus) bool { return c.Held && slices.Contains(clusters, c.Name) })
}

// readyIn tells whether the named clusters are current and healthy, whatever the others are.
func (s standing) readyIn(clusters []string) bool {
	var ready int
	for _, c := range s.Clusters {
		if c.State == appsapi.StateReady {
			ready++
		} else if slices.Contains(clusters, c.Name) {
			return false
		}
	}
	// Clusters that are not Ready are listed first, so with one Ready cluster listed, those omitted are Ready too.
	return s.Current && ready > 0
}

// stalled tells whether waiting is in vain. For a stage it is not, since its approval is part of the plan.
func (s standing) stalled() bool {
	awaitsStage := s.Reason == appsapi.ReasonAwaitingApproval && s.AwaitingRemoval == nil
	return s.Current && meta.IsStatusConditionTrue(s.Conditions, appsapi.ConditionStalled) && !awaitsStage
}

func (s standing) asError() error {
	return fmt.Errorf("subscription %s is not Ready (%s): %s", s.SubscriptionRef, s.Reason, s.Message)
}

// progressLine is the latest news on a topic.
type progressLine struct{ topic, text string }

// showProgress prints a line for each Subscription and each stage that has news. Many Subscriptions share one line.
func showProgress(w io.Writer, standings []standing, shown map[string]string) {
	tell := func(line progressLine) {
		if shown[line.topic] != line.text {
			shown[line.topic] = line.text
			fmt.Fprintln(w, printable(line.text))
		}
	}
	if len(standings) > maxWhole {
		tell(progressLine{text: phrase.Count(len(standings), "Subscription") + ": " + countsOf(standings, func(s standing) string { return s.Reason })})
		return
	}
	for _, s := range standings {
		lines := s.stageProgress(shown)
		line := fmt.Sprintf("%s: %s", s.SubscriptionRef, s.tally())
		if !s.Current {
			line = fmt.Sprintf("%s: waiting for the hub", s.SubscriptionRef)
		} else if !s.Ready && !s.stalled() {
			line += "; " + s.Message
		}
		if len(lines) == 0 || s.Rollout.Phase == appsapi.RolloutCompleted {
			lines = append(lines, progressLine{s.String(), line})
		}
		for _, line := range lines {
			tell(line)
		}
	}
}
