package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/version"
	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/wire"
)

// renewRetry separates attempts to renew or store a token, so that a wrong clock cannot cause a stream of writes.
const renewRetry = time.Minute

// beat renews the Lease until ctx ends, or until the hub has refused the credential for some time.
func (s *session) beat(ctx context.Context) error {
	var (
		lease        *coordinationv1.Lease
		failures     int
		refusedSince time.Time
	)
	for s.currentReport().Reason == "" && ctx.Err() == nil { // the hub takes a report without a finding for unreadable
		s.news.Await(ctx, probeTimeout)
	}
	for ctx.Err() == nil {
		var (
			err   error
			heard atomic.Bool
		)
		lease, err = s.renewLease(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { heard.Store(true) }}), lease)
		switch {
		case !refused(err):
			refusedSince = time.Time{}
		case refusedSince.IsZero():
			refusedSince = time.Now()
		case time.Since(refusedSince) > patience(s.beatInterval()):
			return dismissal(s.held.ClusterName, *s.token.Load(), time.Now())
		}
		if s.failing.Store(err != nil); err == nil {
			if s.away.Store(false); failures > 1 {
				s.Log.Info("The hub answers again")
			}
			if failures > 0 {
				s.descriptions.retry.Raise()
				s.queries.retry.Raise()
			}
			failures = 0
			wake.Sleep(ctx, time.Second/4)
			s.news.Await(ctx, wait.Jitter(s.beatInterval()*9/10, 0.1))
			continue
		}
		if failures++; failures == 2 && ctx.Err() == nil {
			s.Log.Error(err, outage(err), "hub", s.held.Server)
		}
		// A hub that throttles until the time is up is still there, and new connections and lists would only add to its load.
		if !heard.Load() {
			s.away.Store(true)
			s.hub.connections.CloseAll() // one that has silently died would hold the watches too
		}
		wake.Sleep(ctx, hubPause(failures-1, s.beatInterval()))
	}
	return ctx.Err()
}

func outage(err error) string {
	const meanwhile = "; drift is still repaired, and nothing is deleted"
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "The server's certificate is not from the pinned authority. If the hub's has changed, give the agent a new bootstrap kubeconfig" + meanwhile
	}
	if refused(err) {
		return "The hub refuses the heartbeats, as after 'atoll leave'; the agent will stop if that lasts" + meanwhile
	}
	return "Heartbeats do not reach the hub" + meanwhile
}

func dismissal(name string, token membership.Token, now time.Time) error {
	cause := fmt.Sprintf("cluster %s has left the hub, or another agent has taken its place", name)
	if now.After(token.Expires) {
		cause = fmt.Sprintf("it expired at %s, before it could be renewed", token.Expires.UTC().Format(time.RFC3339))
	}
	return fmt.Errorf("the hub refuses this agent's credential: %s. The workloads keep running. "+
		"To join again, give the agent a bootstrap kubeconfig from 'atoll token create --cluster %s'; else run 'atoll uninstall --agent'", cause, name)
}

// renewLease takes and returns the Lease as the hub has it, or nil if that is not known.
func (s *session) renewLease(ctx context.Context, lease *coordinationv1.Lease) (_ *coordinationv1.Lease, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.beatTimeout())
	defer cancel()
	report := s.currentReport()
	if !report.Ready() {
		report.Capacity = nil
	}
	token := s.token.Load()
	report.Atoll, report.TokenIssued, report.TokenExpires = version.Get().Version, token.Issued, token.Expires
	text, err := report.Encode()
	for again := true; err == nil; again, lease = false, nil {
		if lease == nil {
			if lease, err = s.readLease(ctx); err != nil {
				break
			}
		}
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, clustersapi.AnnotationReport, text)
		lease.Spec.HolderIdentity, lease.Spec.RenewTime = &s.held.ClusterName, new(metav1.NowMicro())
		lease.ManagedFields = nil
		if err = s.hub.Update(ctx, lease); err == nil {
			duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
			s.interval.Store(int64(max(duration/wire.BeatsPerLease, briskest)))
			return lease, nil
		}
		if again && (apierrors.IsConflict(err) || apierrors.IsNotFound(err)) { // the hub has set another duration
			err = nil
		}
	}
	return nil, err
}

func (s *session) readLease(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, key := &coordinationv1.Lease{}, client.ObjectKey{Namespace: s.held.namespace, Name: clustersapi.AgentAccount}
	err := s.hub.Get(ctx, key, lease)
	if !apierrors.IsNotFound(err) {
		return lease, err
	}
	// A right that is limited to one name allows an apply, but no create.
	if err := s.hub.Apply(ctx, coordinationapply.Lease(key.Name, key.Namespace), client.FieldOwner("atoll-agent")); err != nil {
		return nil, err
	}
	return lease, s.hub.Get(ctx, key, lease)
}

// renew replaces the token after a third of its life. The old one stays valid, so a crash at any point loses nothing.
func (s *session) renew(ctx context.Context) error {
	stored := s.held
	for ; ctx.Err() == nil; wake.Sleep(ctx, wait.Jitter(renewRetry, 0.5)) {
		attempt, cancel := context.WithTimeout(ctx, hubTimeout)
		var err error
		if time.Now().Round(0).After(s.token.Load().RenewAt()) && !s.away.Load() { // by the wall clock, which counts a sleep
			var token membership.Token
			if token, err = membership.RequestAgentToken(attempt, s.hub, stored.namespace); err == nil {
				s.token.Store(&token)
				s.Log.Info("Renewed the token", "expires", token.Expires)
			}
		}
		if next := stored; err == nil && stored.Token != *s.token.Load() {
			next.Token = *s.token.Load()
			if err = s.saveCredential(attempt, next); err == nil {
				stored = next
			}
		}
		if cancel(); err != nil && ctx.Err() == nil {
			s.Log.Error(err, "Cannot renew the token; will retry", "expires", stored.Token.Expires)
		}
	}
	return ctx.Err()
}
