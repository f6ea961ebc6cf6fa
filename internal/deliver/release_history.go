package deliver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/helm"
)

var secrets = kind{name: "Secret", namespaced: true, resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}}

// history is a release's last revision, as it was read from the member.
type history struct {
	// last and manifest are nil if there is no release.
	last     *plan.Record
	manifest *manifest
	// uid and version are those of the revision's Secret.
	uid     types.UID
	version string
	stale   bool
}

// manifest holds the objects of one revision. As with a payload, their content is read again when it has to be sent.
type manifest struct {
	release appsapi.ObjectRef
	index   *plan.Index
	digest  string
	read    func(context.Context) (string, error)
}

func newManifest(release appsapi.ObjectRef, text string, ignoreFields []string, read func(context.Context) (string, error)) (*manifest, error) {
	m := &manifest{release: release, digest: fleet.Hash(text), read: read}
	objects, err := m.parse(text)
	if err != nil {
		return nil, err
	}
	if m.index, err = plan.NewIndex(objects, ignoreFields); err != nil {
		return nil, err
	}
	for i := range m.index.Objects {
		m.index.Objects[i].Release = release
	}
	return m, nil
}

func (m *manifest) parse(text string) (objects []map[string]any, err error) {
	templates, err := chart.Objects(text, m.release.Namespace)
	for _, t := range templates {
		plan.JoinRelease(t.Object, t.Ref, m.release)
		objects = append(objects, t.Object)
	}
	return objects, err
}

func (m *manifest) reader(ctx context.Context) func() ([]map[string]any, error) {
	return sync.OnceValues(func() ([]map[string]any, error) {
		text, err := m.read(ctx)
		if err == nil && fleet.Hash(text) != m.digest {
			err = errors.New("its release has been installed anew")
		}
		if err != nil {
			return nil, err
		}
		return m.parse(text)
	})
}

// readHistory makes no request while the watch shows the last revision as it was read.
func (p *pass) readHistory(ctx context.Context, v *releaseVisit, watch *watcher) error {
	select {
	case <-watch.tried:
	case <-ctx.Done():
	}
	seen, synced := watch.lastRevision(v.ref)
	if !synced {
		p.retry(time.Now().Add(maxRetryDelay))
	}
	known := v.history
	if known != nil && !known.stale && p.state.generation == p.description.Generation && known.last != nil && seen != nil && seen.UID == known.uid && *seen.Record == *known.last {
		return nil
	}
	read := &history{}
	_, err := p.client.list(ctx, secrets, v.ref.Namespace, "owner=helm,name="+v.ref.Name, func(secret *unstructured.Unstructured) {
		if _, live := secrets.observe(secret); live.Record != nil && (read.last == nil || live.Record.Revision > read.last.Revision) {
			read.last, read.uid, read.version = live.Record, live.UID, secret.GetResourceVersion()
		}
	})
	if err != nil {
		return fmt.Errorf("read its history: %w", err)
	}
	if v.history = read; read.last == nil {
		return nil
	}
	stored := p.client.core.Secrets(v.ref.Namespace)
	readText := func(ctx context.Context) (string, error) { return helm.Manifest(ctx, stored, read.last.Secret) }
	text, err := readText(ctx)
	if err == nil {
		read.manifest, err = newManifest(v.ref, text, p.description.Spec.IgnoreFields, readText)
	}
	return err
}
