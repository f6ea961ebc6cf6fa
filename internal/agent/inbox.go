package agent

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/inbox"
	"github.com/atoll-fleet/atoll/internal/wake"
)

// payloads keeps the Secrets of the current Descriptions in memory, so that drift is repaired while the hub is away.
// They are immutable, and named after their content.
type payloads struct {
	mu      sync.Mutex
	secrets map[string]*corev1.Secret
}

func (p *payloads) get(name string) *corev1.Secret {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.secrets[name]
}

func (p *payloads) put(secret *corev1.Secret) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.secrets == nil {
		p.secrets = map[string]*corev1.Secret{}
	}
	p.secrets[secret.Name] = &corev1.Secret{Data: secret.Data}
}

func (p *payloads) keepOnly(descriptions func() []*appsapi.Description) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.secrets) == 0 {
		return
	}
	used := sets.New[string]()
	for _, d := range descriptions() {
		used.Insert(d.Spec.Payload.Secrets...)
	}
	maps.DeleteFunc(p.secrets, func(name string, _ *corev1.Secret) bool { return !used.Has(name) })
}

// patientInbox is an inbox that does not wait for a hub that is known to be away.
type patientInbox struct {
	*inbox.Inbox
	session *session
	reports *pacer
}

func (s *session) inbox() patientInbox {
	return patientInbox{session: s, reports: newPacer(), Inbox: &inbox.Inbox{
		List:    func(context.Context) ([]*appsapi.Description, error) { return s.descriptions.all(), nil },
		Payload: s.payload, ArchivePart: s.archivePart, Live: s.hub, Writer: s.hub,
	}}
}

// WriteStatus fails at once while heartbeats do, since they matter more. Delivery writes the newest status when the hub is back.
func (in patientInbox) WriteStatus(ctx context.Context, description *appsapi.Description, status appsapi.DescriptionStatus) error {
	if in.session.failing.Load() {
		return errAway
	}
	return in.reports.do(ctx, func() error { return in.Inbox.WriteStatus(ctx, description, status) })
}

func (s *session) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	if s.away.Load() {
		return nil, errAway
	}
	return inbox.Secrets(s.hub, s.held.namespace)(ctx, name)
}

func (s *session) payload(ctx context.Context, name string) (*corev1.Secret, error) {
	if kept := s.payloads.get(name); kept != nil {
		return kept, nil
	}
	secret, err := s.secret(ctx, name)
	if err == nil {
		s.payloads.put(secret)
	}
	return secret, err
}

// archivePart waits for the hub, which copies an archive only when it sees the Description.
func (s *session) archivePart(ctx context.Context, name string) (*corev1.Secret, error) {
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		secret, err := s.secret(ctx, name)
		if !apierrors.IsNotFound(err) {
			return secret, err
		}
		if wake.Sleep(ctx, pause); ctx.Err() != nil {
			return nil, fmt.Errorf("the hub has not copied it to namespace %s; see the hub's log", s.held.namespace)
		}
	}
}
