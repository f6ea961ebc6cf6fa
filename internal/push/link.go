package push

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/deliver"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/metrics"
	"github.com/atoll-fleet/atoll/internal/observe"
	"github.com/atoll-fleet/atoll/internal/probe"
	"github.com/atoll-fleet/atoll/internal/wake"
)

// link probes one member, renews its token, and runs its delivery and its lookout. A new token reaches a running link;
// any other change of the credential makes a new one.
type link struct {
	hub       hubClients
	namespace string
	identity  membership.Identity
	timing    timing
	log       logr.Logger
	// reported is raised when finding changes, and renewed when stored does.
	reported, renewed wake.Signal

	lookout *observe.Lookout
	stored  atomic.Pointer[storedToken]
	finding atomic.Pointer[probe.Finding]
	// member is nil until a probe has shown that the right cluster answers.
	member atomic.Pointer[deliver.Member]

	// cancel and stopping belong to the supervisor.
	cancel   context.CancelFunc
	stopping bool
	done     chan struct{}
}

// storedToken is a token and the Secret that it was read from.
type storedToken struct {
	membership.Token
	secret *corev1.Secret
}

func (l *link) use(secret *corev1.Secret, token membership.Token) {
	if old := l.stored.Swap(&storedToken{token, secret}); old != nil && old.Token != token {
		l.renewed.Raise()
	}
}

func (l *link) notify(description string) {
	if member := l.member.Load(); member != nil {
		member.Notify(description)
	}
}

func (l *link) stop() {
	l.stopping = true
	l.cancel()
}

func (l *link) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *link) publish(f probe.Finding) {
	if old := l.finding.Swap(&f); old == nil || *old != f {
		l.reported.Raise()
	}
}

func (l *link) run(ctx context.Context) {
	defer l.lookout.Close()
	defer metrics.FollowCredential(func() (issued, expires time.Time) {
		token := l.stored.Load()
		return token.Issued, token.Expires
	})()
	if err := l.serve(ctx); err != nil {
		found := probe.Finding{
			Reason:  clustersapi.ReasonNoCredential,
			Message: fmt.Sprintf("the Secret %s/%s cannot be used: %v; %s", l.namespace, membership.CredentialName, err, joinAgain(l.identity.ClusterName)),
		}
		l.lookout.Probed(nil, found, false)
		l.publish(found)
	}
}

// serve fails only if no client can be made from the credential.
func (l *link) serve(ctx context.Context) error {
	config, err := l.identity.Config()
	if err != nil {
		return err
	}
	membership.SignWith(config, func() string { return l.stored.Load().Value })
	prober, err := probe.New(config, l.timing.timeout)
	if err != nil {
		return err
	}
	defer prober.Close()
	var stopDelivery func()
	defer func() {
		if stopDelivery != nil {
			stopDelivery()
		}
	}()

	var failures probe.Streak
	var lastRenewal time.Time
	for {
		stored := l.stored.Load()
		answer, err := prober.Probe(ctx)
		if ctx.Err() != nil {
			return nil
		}
		found := diagnose(membership.Credential{Identity: l.identity, Token: stored.Token}, answer, err, time.Now())
		returned := failures.Returned(found)
		l.lookout.Probed(config, found, returned)
		switch {
		case found.Ready() && stopDelivery == nil:
			stopDelivery = l.startDelivery(ctx, config)
		case returned:
			if member := l.member.Load(); member != nil {
				member.Resync()
			}
		case found.Reason == clustersapi.ReasonWrongCluster && stopDelivery != nil:
			stopDelivery()
			stopDelivery = nil
		}
		if failures.Confirms(found) {
			l.publish(found)
		}
		if err != nil && failures == probe.FailuresToReport {
			l.log.Info("Cluster fails its probes", "error", err.Error())
		}
		if found.Ready() && time.Now().After(stored.RenewAt()) && time.Since(lastRenewal) >= l.timing.renewRetry {
			lastRenewal = time.Now()
			if err := l.renew(ctx, prober, stored.secret); err != nil && ctx.Err() == nil {
				l.log.Error(err, "Cannot renew the token; will retry", "expires", stored.Expires)
			}
		}

		if l.renewed.Await(ctx, wait.Jitter(failures.Pause(l.timing.interval, l.timing.retry), 0.1)); ctx.Err() != nil {
			return nil
		}
	}
}

// renew only stores the new token, which comes back through the watch. The old one stays valid,
// so a crash at any point loses nothing, and the Secret's resource version lets a concurrent join win.
func (l *link) renew(ctx context.Context, prober *probe.Prober, secret *corev1.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	token, err := membership.RequestToken(ctx, prober.Client, l.identity.Account)
	if err != nil {
		return err
	}
	secret = secret.DeepCopy()
	membership.Credential{Identity: l.identity, Token: token}.Store(secret)
	if err := l.hub.writer.Update(ctx, secret); err != nil {
		return fmt.Errorf("store the token: %w", err)
	}
	l.log.V(1).Info("Renewed the token", "expires", token.Expires)
	return nil
}

// startDelivery returns a function that stops delivery and waits for its end.
func (l *link) startDelivery(ctx context.Context, config *rest.Config) func() {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer l.member.Store(nil)
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			member, err := deliver.NewMember(rest.CopyConfig(config), l.hub.inbox(l.namespace), l.log)
			if err == nil {
				l.member.Store(member)
				err = member.Run(ctx)
			}
			if ctx.Err() == nil {
				l.log.Error(err, "Delivery stopped; will start it again")
			}
		}, l.timing.interval)
	}()
	return func() {
		cancel()
		<-done
	}
}
