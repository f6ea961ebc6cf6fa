package nested

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/nest"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// version n changes a template, and replaces another, a Globalization and a second Subscription with ones of other names.
func version(t *testing.T, n int) *fixedParent {
	t.Helper()
	v := fmt.Sprint("v", n)
	var objects [][]byte
	for _, document := range []string{
		configMap("web", v), configMap("only-"+v, v), colour("colour-"+v, v, "ApplyNow"),
		own("Subscription", "shop", everyCluster, feeds(shopFeed)), own("Subscription", "second-"+v, everyCluster, feeds(shopFeed)),
	} {
		object, err := yaml.YAMLToJSON([]byte(document))
		must(t, err)
		objects = append(objects, object)
	}
	text, err := content.EncodeDelivery(objects, nil)
	must(t, err)
	return &fixedParent{text: text, reported: make(chan struct{}, 1), description: &appsapi.Description{
		ObjectMeta: metav1.ObjectMeta{Name: "regions", Generation: 1},
		Spec:       appsapi.DescriptionSpec{Hub: true, Subscription: appsapi.SubscriptionRef{Namespace: "default", Name: "regions"}, Payload: appsapi.Payload{Digest: fleet.Digest(text)}},
	}}
}

type fixedParent struct {
	nest.Parent
	description *appsapi.Description
	text        []byte
	reported    chan struct{}
}

func (p *fixedParent) Descriptions(context.Context) ([]*appsapi.Description, error) {
	return []*appsapi.Description{p.description}, nil
}

func (p *fixedParent) Content(context.Context, *appsapi.Description) ([]byte, error) {
	return p.text, nil
}

func (p *fixedParent) WriteStatus(context.Context, *appsapi.Description, appsapi.DescriptionStatus) error {
	select {
	case p.reported <- struct{}{}:
	default:
	}
	return nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// giveUntil runs a new deliverer that is cut off after some writes, and looks at the child after each. It tells whether it was cut off.
func giveUntil(t *testing.T, child *rig.Hub, parent *fixedParent, writes int) (interrupted bool) {
	t.Helper()
	var turn sync.Mutex
	config := rest.CopyConfig(child.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
				return next.RoundTrip(request)
			}
			turn.Lock()
			defer turn.Unlock()
			if writes--; writes < 0 {
				interrupted = true
				return nil, errors.New("cut off")
			}
			response, err := next.RoundTrip(request)
			if versions, free, readErr := look(t.Context(), child); readErr != nil || len(free) > 0 && len(versions) > 1 {
				t.Errorf("after %s %s, the child has parts of %v, and %v would release them (%v)", request.Method, request.URL.Path, versions, free, readErr)
			}
			return response, err
		})
	})
	deliverer, err := nest.New(config, parent, logr.Discard())
	must(t, err)
	ctx, stop := context.WithTimeout(t.Context(), testenv.Deadline)
	defer stop()
	go func() {
		select {
		case <-parent.reported:
			stop()
		case <-ctx.Done():
		}
	}()
	deliverer.Run(ctx)
	return interrupted
}

// look returns the versions of which a child has a part, and the Subscriptions that no change holds.
func look(ctx context.Context, child *rig.Hub) (versions, free []string, _ error) {
	state, err := store.ReadState(ctx, child.Client, false)
	parts := map[string]int{}
	for _, template := range state.Templates {
		parts[template.Object["data"].(map[string]any)["version"].(string)]++
	}
	for _, override := range state.Overrides {
		parts[strings.TrimPrefix(override.Name, "colour-")]++
	}
	for _, sub := range state.Subscriptions {
		if len(release.Applies(sub)) == 0 {
			free = append(free, sub.Name)
		}
	}
	versions = slices.Sorted(maps.Keys(parts))
	if len(versions) == 1 && parts[versions[0]] != 3 {
		versions = append(versions, "an incomplete one")
	}
	return versions, free, err
}

func TestAChildNeverHasHalfAChangeToRelease(t *testing.T) {
	t.Parallel()
	child := rig.StartHubs(t, []string{"child"}, "--controllers=false")[0]
	whole := func(n int) {
		t.Helper()
		giveUntil(t, child, version(t, n), 1000)
		versions, free, err := look(t.Context(), child)
		if v := fmt.Sprint("v", n); err != nil || !slices.Equal(versions, []string{v}) || !slices.Equal(free, []string{"second-" + v, "shop"}) {
			t.Fatalf("after version %d the child has %v, and the Subscriptions %v are free (%v)", n, versions, free, err)
		}
	}
	whole(0)
	// Each interrupted change is followed by another with other objects, which must finish it.
	writes := 1
	for ; giveUntil(t, child, version(t, 2*writes-1), writes); writes++ {
		whole(2 * writes)
	}
	if writes < 10 {
		t.Errorf("a change took only %d writes, so too few interruptions were tried", writes)
	}
}
