package cli_test

import (
	"errors"
	"os"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// uninstall takes the shared server back to before Atoll. The next scene installs it again.
func (s *scene) uninstall() {
	definitions, err := crds.All()
	s.must(err)
	for _, crd := range definitions {
		s.must(client.IgnoreNotFound(s.hub.Delete(s.Context(), crd)))
	}
	for _, crd := range definitions {
		testenv.Eventually(s, func() error {
			if err := s.hub.Get(s.Context(), client.ObjectKeyFromObject(crd), crd); err != nil {
				return client.IgnoreNotFound(err)
			}
			return errors.New(crd.GetName() + " is still there")
		})
	}
	testenv.Eventually(s, func() error {
		if err := s.hub.List(s.Context(), &appsapi.SubscriptionList{}); !errors.Is(err, store.ErrNotInstalled) {
			return errors.Join(errors.New("it still serves Subscriptions"), err)
		}
		return nil
	})
}

func TestInstall(t *testing.T) {
	s := bareScene(t)
	s.uninstall()
	for _, line := range []string{"get sub", "get sub web -o yaml", "get deploy", "apply -f -", "delete sub web", "scale deploy web --replicas 1", "clusters"} {
		s.run(configMap("a", "1"), line).exits(1).says("not an Atoll hub", "atoll install --crds-only")
	}
	s.writesNothing(func() {
		s.ok("", "install --crds-only --dry-run").prints("name: subscriptions.apps.clusternet.io", "name: clusternet-reserved")
	})

	t.Run("beside Clusternet", func(t *testing.T) {
		s := bareScene(t)
		text, err := os.ReadFile(testenv.Shared(t, "clusternet/crds/apps.clusternet.io_subscriptions.yaml"))
		s.must(err)
		s.must(s.hub.Create(t.Context(), s.objects(string(text))[0]))
		defer s.uninstall()
		s.writesNothing(func() {
			for _, line := range []string{"install --crds-only", "install"} {
				s.run("", line).exits(1).says("Clusternet", "subscriptions.apps.clusternet.io", "atoll import clusternet")
			}
			s.run("", "uninstall").exits(1).says("Clusternet", "nothing was changed")
		})
	})

	s.ok("", "install --crds-only").prints("/subscriptions.apps.clusternet.io created", "namespace/clusternet-reserved")
	s.ok("", "install --crds-only").omits("created", "configured")
	s.apply(configMap("a", "1")).prints("configmap/a created in SCENE")
}

func TestConnectionFaultsNameTheirRemedy(t *testing.T) {
	s := newScene(t)
	address, err := testenv.FreeAddress()
	s.must(err)
	down := s.through(&rest.Config{Host: "https://" + address})
	down.run("", "get deploy").exits(1).says("connection refused", "--context")
	down.run("kind: 7", "apply -f -").exits(1).says("<stdin>:1").omits("connection refused")

	stranger := rest.CopyConfig(s.server.Config)
	stranger.BearerToken = "expired"
	s.through(stranger).run("", "get sub").exits(1).says("renew")

	s.as("guest").run("", "get sub").exits(1).says("forbidden", "administrator")
}
