package membership

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

func TestValidate(t *testing.T) {
	for name, tc := range map[string]struct {
		request JoinRequest
		want    string
	}{
		"all is well":             {JoinRequest{Name: "east.eu", Namespace: "east", Labels: map[string]string{"a.b/c": ""}}, ""},
		"no name":                 {JoinRequest{}, "cluster name"},
		"capitals":                {JoinRequest{Name: "East"}, `cluster name "East"`},
		"a long name":             {JoinRequest{Name: strings.Repeat("a", 64)}, "at most 63"},
		"a system namespace":      {JoinRequest{Name: "a", Namespace: "kube-public"}, "reserved"},
		"the templates' own":      {JoinRequest{Name: "a", Namespace: "clusternet-reserved"}, "reserved"},
		"a bad label":             {JoinRequest{Name: "a", Labels: map[string]string{"env": "a b"}}, `label "env=a b"`},
		"a label that Atoll sets": {JoinRequest{Name: "a", Labels: map[string]string{clustersapi.LabelClusterID: "x"}}, "set by Atoll"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, tc.request.Validate(), tc.want) })
	}
}

func (r roster) declared(namespace, name, id, version string) roster {
	r.clusters = append(r.clusters, &clustersapi.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       clustersapi.ManagedClusterSpec{ClusterID: id},
		Status:     clustersapi.ManagedClusterStatus{KubernetesVersion: version},
	})
	return r
}

func (r roster) credited(namespace, name, id string) roster {
	if r.credentials == nil {
		r.credentials = map[string]*corev1.Secret{}
	}
	r.credentials[namespace] = emptyCredentialSecret(namespace)
	Credential{Identity: Identity{ClusterName: name, ClusterID: id}}.Store(r.credentials[namespace])
	return r
}

func (r roster) joined(namespace, name, id string) roster {
	return r.declared(namespace, name, id, "").credited(namespace, name, id)
}

func TestClaim(t *testing.T) {
	var none roster
	for name, tc := range map[string]struct {
		roster                   roster
		name, namespace          string
		wantNamespace, wantError string
	}{
		"a newcomer":                           {none.joined("w", "west", "other"), "east", "", "clusternet-east", ""},
		"a chosen namespace":                   {none, "east", "e", "e", ""},
		"again, keeping the namespace":         {none.joined("e", "east", "id"), "east", "", "e", ""},
		"after an interrupted join":            {none.credited("e", "east", "id"), "east", "", "e", ""},
		"declared earlier":                     {none.declared("e", "east", "", ""), "east", "", "e", ""},
		"declared with a placeholder ID":       {none.declared("e", "east", "made-up", ""), "east", "", "e", ""},
		"the ID was overwritten by a file":     {none.declared("e", "east", "made-up", "v1").credited("e", "east", "id"), "east", "", "e", ""},
		"another has the name":                 {none.joined("e", "east", "other"), "east", "", "", "belongs to another cluster"},
		"another had it, and lost its token":   {none.declared("e", "east", "other", "v1"), "east", "", "", "belongs to another cluster"},
		"under a second name":                  {none.joined("w", "west", "id"), "east", "", "", "already joined as west"},
		"under a second name, half left":       {none.credited("w", "west", "id"), "east", "", "", "already joined as west"},
		"another has the namespace":            {none.joined("clusternet-east", "west", "other"), "east", "", "", "belongs to cluster west"},
		"moving to another namespace":          {none.joined("e", "east", "id"), "east", "f", "", "is in namespace e, not f"},
		"a name that makes a reserved place":   {none, "reserved", "", "", "clusternet-reserved is reserved"},
		"a name that makes no valid namespace": {none, "east.eu", "", "", "--cluster-namespace"},
		"declared in a reserved namespace":     {none.declared("default", "east", "", ""), "east", "", "", "which is reserved"},
		"declared twice":                       {none.declared("e", "east", "", "").declared("f", "east", "", ""), "east", "", "", "namespaces e and f"},
		"a stranger's Secret is in the way":    {roster{credentials: map[string]*corev1.Secret{"e": emptyCredentialSecret("e")}}, "east", "e", "", "not a credential of Atoll's"},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := tc.roster.claim(tc.name, tc.namespace, "id")
			if wantError(t, err, tc.wantError); err == nil && s.namespace != tc.wantNamespace {
				t.Errorf("got namespace %s, want %s", s.namespace, tc.wantNamespace)
			}
		})
	}
}

func TestADuplicateHasNoClaimOnWhatItShares(t *testing.T) {
	r := roster{}.joined("e", "east", "id").declared("e", "later", "", "").joined("t", "twin", "id").joined("w", "west", "other")
	got := map[string][3]bool{}
	for _, mc := range r.clusters {
		s := r.seatsOf(mc.Name)[0]
		got[mc.Name] = [3]bool{s.credential != nil, s.borrowed, s.twin}
	}
	want := map[string][3]bool{"east": {true, false, true}, "later": {false, true, false}, "twin": {true, false, true}, "west": {true, false, false}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("has a credential, borrowed, twin: %s", diff)
	}
}

func TestAwaited(t *testing.T) {
	for name, tc := range map[string]struct {
		notReady string
		spec     appsapi.DescriptionSpec
		observed int64
		want     string
	}{
		"the hub":      {want: "the hub has not marked it"},
		"a suspension": {spec: appsapi.DescriptionSpec{DeliveryPolicy: appsapi.DeliveryPolicy{Suspend: true}}, want: "suspended"},
		"the cluster":  {notReady: "cannot reach it", want: "not ready: cannot reach it"},
		"a report":     {spec: appsapi.DescriptionSpec{Remove: true}, observed: 1, want: "has not confirmed"},
		"an object":    {spec: appsapi.DescriptionSpec{Remove: true}, observed: 2, want: "Job migrate has a finalizer"},
	} {
		t.Run(name, func(t *testing.T) {
			d := &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Spec: tc.spec}
			d.Spec.Subscription = appsapi.SubscriptionRef{Namespace: "shop", Name: "web"}
			d.Status.Observation = appsapi.Observation{ObservedGeneration: tc.observed, Conditions: []metav1.Condition{{Type: "Ready", Message: "Job migrate has a finalizer"}}}
			got := awaited(fleet.Cluster{NotReady: tc.notReady}, []*appsapi.Description{d}, quietTime)[0]
			if !strings.HasPrefix(got, "Subscription shop/web: ") || !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
