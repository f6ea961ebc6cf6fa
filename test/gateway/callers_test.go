package gateway

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// route is one of the ways that a request takes to the member.
type route struct{ name, url, member string }

func (w *world) routes() []route {
	return []route{{"direct", w.front.url, pushed}, {"tunnel", w.front.url, tunnelled}, {"forwarded", w.standbyURL, tunnelled}}
}

func eachRoute(t *testing.T, test func(*testing.T, *world, route)) {
	t.Helper()
	t.Parallel()
	w := sharedWorld(t)
	for _, r := range w.routes() {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(t, w, r)
		})
	}
}

// openWatch returns a function that waits for the server to end the watch.
func openWatch(t *testing.T, config *rest.Config) (awaitEnd func()) {
	t.Helper()
	var body io.ReadCloser
	testenv.Eventually(t, func() (err error) {
		body, err = kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/api/v1/namespaces/default/configmaps").
			Param("watch", "true").Param("resourceVersion", "0").Stream(t.Context())
		return err
	})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, body) // it is cut off
	}()
	return func() {
		t.Helper()
		testenv.Eventually(t, func() error {
			select {
			case <-ended:
				return nil
			default:
				return errors.New("the watch is still open")
			}
		})
	}
}

func TestAMemberSeesTheCallerAndAppliesItsOwnRoles(t *testing.T) {
	eachRoute(t, func(t *testing.T, w *world, r route) {
		name := "alice-" + r.name
		alice := through(w.users.person(t, w.hub.config, name, "developers", "system:nodes"), w.address(t), r.url, r.member)
		awaitRefused(t, alice, name, "may not reach cluster "+r.member, clustersapi.RoleClusterAccess)

		w.hub.admit(t, name, r.member)
		got := awaitReached(t, alice)
		slices.Sort(got.Groups)
		want := authenticationv1.UserInfo{Username: name, Groups: []string{"atoll:hub:system:authenticated", "atoll:hub:system:nodes", "developers", "system:authenticated"}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}

		create := func() error {
			_, err := kubernetes.NewForConfigOrDie(alice).CoreV1().ConfigMaps(name).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "hers"}}, metav1.CreateOptions{})
			return err
		}
		must(t, wantError(create(), `User "`+name+`" cannot create resource "configmaps"`))
		w.member.bind(t, name, "cluster-admin", name)
		testenv.Eventually(t, create)
		if r.url == w.front.url {
			w.front.awaitLine(t, `"Access"`, `"user"="`+name, `"cluster"="`+r.member, "POST", "/configmaps", `"status"=201`)
			w.front.awaitLine(t, `"Access refused"`, `"user"="`+name, `"status"=403`)
		} else {
			must(t, wantText(w.standby.Log(), "msg=Access user="+name))
		}

		other := map[string]string{pushed: tunnelled, tunnelled: pushed}[r.member]
		awaitRefused(t, through(alice, w.address(t), r.url, other), "may not reach cluster "+other)
		awaitRefused(t, through(alice, w.address(t), r.url, "absent"), "may not reach cluster absent")
	})
}

func TestAHubsServiceAccountIsNotTheMembersOfThatName(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	// The namesake of Atoll's own account in the member, which may do anything there.
	var secret corev1.Secret
	must(t, w.hub.Get(t.Context(), client.ObjectKey{Namespace: clustersapi.NamespacePrefix + pushed, Name: membership.CredentialName}, &secret))
	credential, err := membership.ParseCredential(&secret)
	must(t, err)
	name := "system:serviceaccount:" + membership.AccountNamespace + ":" + credential.Account
	w.hub.admit(t, name, pushed)
	namesake := w.through(t, w.hub.account(t, membership.AccountNamespace, credential.Account), pushed)

	if got := awaitReached(t, namesake).Username; got != "atoll:hub:"+name {
		t.Errorf("the member sees %s", got)
	}
	if _, err := kubernetes.NewForConfigOrDie(namesake).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing Secrets: %v", err)
	}
}

func TestStrangersAreRefused(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	for name, stranger := range map[string]*rest.Config{
		"no credential":            rest.AnonymousClientConfig(w.hub.config),
		"the member's token":       w.member.config,
		"another CA's certificate": newAuthority(t).person(t, w.hub.config, "admin", "system:masters"),
	} {
		if _, err := whoAmI(t, w.through(t, stranger, pushed)); !apierrors.IsUnauthorized(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestACallersHeadersGainNothing(t *testing.T) {
	eachRoute(t, func(t *testing.T, w *world, r route) {
		name := "mallory-" + r.name
		w.hub.admit(t, name, r.member)
		mallory := through(w.users.person(t, w.hub.config, name), w.address(t), r.url, r.member)
		mallory.NextProtos = []string{"http/1.1"} // HTTP/2 has no Connection header
		awaitReached(t, mallory)
		c, err := rest.HTTPClientFor(mallory)
		must(t, err)
		asHerself := `User \"` + name + `\" cannot list`
		for _, try := range []struct {
			header http.Header
			want   string
		}{
			{http.Header{"Impersonate-User": {"admin"}}, "only as the caller"},
			{http.Header{"impersonate-group": {"system:masters"}}, "only as the caller"},
			{http.Header{"Impersonate-Extra-Scopes": {"all"}}, "only as the caller"},
			{http.Header{"Connection": {"Impersonate-User, Impersonate-Group"}}, asHerself},
			{http.Header{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}}, asHerself},
			{http.Header{"Authorization": {"Bearer " + w.member.config.BearerToken}}, asHerself},
			{http.Header{"Connection": {"Upgrade"}, "Upgrade": {"h2c"}}, "not to"},
		} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, mallory.Host+"/api/v1/secrets", nil)
			must(t, err)
			request.Header = try.header
			response, err := c.Do(request)
			must(t, err)
			body, err := io.ReadAll(response.Body)
			must(t, errors.Join(err, response.Body.Close()))
			if err := wantText(string(body), try.want); err != nil {
				t.Errorf("with %v: %v", try.header, err)
			}
		}
	})
}

func TestAStreamEndsWithTheRightToIt(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	binding := w.hub.admit(t, "leaver", pushed)
	w.member.bind(t, "default", "cluster-admin", "leaver")
	leaver := w.through(t, w.users.person(t, w.hub.config, "leaver"), pushed)
	awaitEnd := openWatch(t, leaver)

	must(t, w.hub.Delete(t.Context(), binding))
	awaitEnd()
	w.front.awaitLine(t, "Access ended", "leaver")
	awaitRefused(t, leaver, "may not reach")
}

func TestAMembersTroubleIsNotBlamedOnTheCaller(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	closed, err := testenv.FreeAddress()
	must(t, err)
	for name, c := range map[string]struct {
		server, owner string
		want          string
	}{
		"locked":   {w.member.config.Host, "locked", "does not accept Atoll's credential"},
		"down":     {"https://" + closed, "down", "the hub cannot reach cluster down"},
		"borrowed": {w.member.config.Host, "lender", "is that of cluster lender"},
		"bare":     {"", "", "run 'atoll join bare' again"},
	} {
		managed := managedCluster(name, clustersapi.Push)
		w.hub.namespace(t, managed.Namespace)
		must(t, w.hub.Create(t.Context(), managed))
		if c.server != "" {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: managed.Namespace, Name: membership.CredentialName}}
			membership.Credential{Token: membership.Token{Value: "stale"}, Identity: membership.Identity{
				ClusterName: c.owner, ClusterID: name, Account: "atoll", Endpoint: membership.Endpoint{Server: c.server, CA: string(w.member.config.CAData)},
			}}.Store(secret)
			must(t, w.hub.Create(t.Context(), secret))
		}
		awaitRefused(t, w.through(t, w.hub.config, name), c.want)
	}
}

func TestKubeconfigNeedsOnlyTheRightToReachTheMember(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	own := writeKubeconfig(t, w.hub.account(t, "access", "ci"))
	fails := func(kubeconfig string, args []string, parts ...string) {
		t.Helper()
		result := rig.Command{Args: append([]string{"kubeconfig"}, args...), Kubeconfig: kubeconfig}.Try(t)
		if err := wantText(result.Stderr, parts...); err != nil || result.Code == 0 || result.Stdout != "" {
			t.Errorf("%v: status %d, output %q, %v", args, result.Code, result.Stdout, err)
		}
	}
	fails(own, []string{pushed}, "ask for ClusterRole atoll:cluster-access")

	w.hub.admit(t, "system:serviceaccount:access:ci", pushed)
	awaitReached(t, w.through(t, w.hub.account(t, "access", "ci"), pushed))
	must(t, wantText(kubectl(t, printedKubeconfig(t, own, pushed), "auth", "whoami").Run(t).Stdout, "atoll:hub:system:serviceaccount:access:ci"))

	pulling := managedCluster("remote", clustersapi.Pull)
	w.hub.namespace(t, pulling.Namespace)
	must(t, w.hub.Create(t.Context(), pulling))
	fails(w.hub.kubeconfig, []string{"remote"}, "is in Pull mode", "--tunnel")
	fails(w.hub.kubeconfig, []string{"pushd"}, `did you mean "pushed"`)
	fails(w.hub.kubeconfig, []string{pushed, "--gateway-url=http://127.0.0.1:1"}, "https://HOST")
}

func TestThePublishedAddressIsRepairedAndOtherwiseLeftAlone(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	agent := w.addDual(t, "scribbled")
	published := func() error {
		got, err := tunnel.ReadAddress(t.Context(), w.hub, agent.Namespace)
		if err == nil && got != w.address(t) {
			err = errors.New("the copy has the URL " + got.URL)
		}
		return err
	}
	testenv.Eventually(t, published)
	must(t, w.hub.Update(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: agent.Namespace, Name: tunnel.AddressName},
		Data:       tunnel.Address{URL: "https://elsewhere.invalid", CA: w.address(t).CA}.Data(),
	}))
	testenv.Eventually(t, published)

	originals := slices.DeleteFunc(kube.Server(t, "hub").Writes(t), func(write kube.Write) bool {
		return write.Resource != "configmaps" || write.Namespace != clustersapi.AgentsNamespace
	})
	if len(originals) != 1 {
		t.Errorf("the replicas wrote the original more than once: %v", originals)
	}
}
