package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

func TestResolve(t *testing.T) {
	var templates []*Template
	for i, fields := range [][]any{
		{"apps/v1", "Deployment", "shop", "web", "front"},
		{"v1", "Service", "shop", "web", "front"},
		{"v1", "Service", "blog", "web", "back"},
		{"v1", "Namespace", "", "shop", ""},
		{"v1", "ConfigMap", "shop", "twice", "one"},
		{"v1", "ConfigMap", "shop", "twice", "two"},
	} {
		template, err := ParseTemplate(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q,"labels":{"tier":%q}}}`, fields...), fmt.Sprint("file", i))
		if err != nil {
			t.Fatal(err)
		}
		templates = append(templates, template)
	}
	front := &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "front"}}
	for name, tc := range map[string]struct {
		feed          appsapi.Feed
		want, problem string
	}{
		"another version":     {feed: appsapi.Feed{APIVersion: "apps/v1beta2", Kind: "Deployment", Name: "web"}, want: "Deployment shop/web"},
		"any name":            {feed: appsapi.Feed{APIVersion: "v1", Kind: "Service"}, want: "Service blog/web, Service shop/web"},
		"any kind of a group": {feed: appsapi.Feed{APIVersion: "apps/v1", Kind: "*"}, want: "Deployment shop/web"},
		"by label":            {feed: appsapi.Feed{Kind: "*", LabelSelector: front}, want: "Deployment shop/web, Service shop/web"},
		"another group":       {feed: appsapi.Feed{APIVersion: "v1", Kind: "Deployment", Name: "web"}, problem: "did you mean apps/v1 Deployment shop/web?"},
		"another kind":        {feed: appsapi.Feed{APIVersion: "v1", Kind: "Secret", Name: "web"}, problem: "store one"},
		"an empty wildcard":   {feed: appsapi.Feed{Kind: "*", Namespace: "none"}, problem: "matches no template"},
		"in two namespaces":   {feed: appsapi.Feed{APIVersion: "v1", Kind: "Service", Name: "web"}, problem: "namespaces blog, shop"},
		"stored twice":        {feed: appsapi.Feed{APIVersion: "v1", Kind: "ConfigMap"}, problem: "in file4 and file5"},
	} {
		t.Run(name, func(t *testing.T) {
			picked, problems := NewCatalog(templates).Resolve([]appsapi.Feed{tc.feed, tc.feed})
			if tc.problem != "" {
				if len(problems) != 2 || !strings.Contains(problems[0].Message, tc.problem) {
					t.Errorf("problems = %v, want %q", problems, tc.problem)
				}
				return
			}
			var got []string
			for _, template := range picked {
				got = append(got, template.Ref.String())
			}
			if strings.Join(got, ", ") != tc.want || problems != nil {
				t.Errorf("picked %q with problems %v, want %s", got, problems, tc.want)
			}
		})
	}
}

func TestTheOldestClusterKeepsItsNameAndNamespace(t *testing.T) {
	cluster := func(namespace, name string, created int64) *clustersapi.ManagedCluster {
		return &clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0))}}
	}
	members, rejected := Members([]*clustersapi.ManagedCluster{cluster("x", "a", 3), cluster("y", "z", 2), cluster("x", "z", 1), cluster("", "b", 4)})
	var got []string
	for _, c := range members {
		got = append(got, c.Namespace+"/"+c.Labels[clustersapi.LabelClusterName])
	}
	if diff := cmp.Diff([]string{"clusternet-b/b", "x/z"}, got); diff != "" || rejected["x/a"] == "" || rejected["y/z"] == "" {
		t.Errorf("%s\nrejected = %v", diff, rejected)
	}
}

// Hubs and Git repositories hold these values, so a change here needs a migration.
func TestStoredNamesNeverChange(t *testing.T) {
	sub := appsapi.SubscriptionRef{Namespace: "retail", Name: "shop"}
	got := []string{
		ManifestName(appsapi.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}),
		DescriptionName(sub), RevisionName("shop", 12), SubscriptionLabel(sub), NamedCluster("east").ID,
	}
	want := []string{"deployment-shop-web-7b552a1b94", "retail.shop", "shop-12", "20ae9abdbb5d58ab9dafcd5f9707e252", "3658e85a-21e7-516c-b5d0-3180c9c3d7f7"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNamesAreValidAndDistinctForAwkwardInput(t *testing.T) {
	long := strings.Repeat("a.", 126)
	seen := map[string]bool{}
	for _, name := range []string{
		ManifestName(appsapi.ObjectRef{Kind: "ClusterRole", Name: "system:a"}),
		ManifestName(appsapi.ObjectRef{Kind: "ClusterRole", Name: "system-a"}),
		ManifestName(appsapi.ObjectRef{Kind: "角色", Name: "名"}),
		ManifestName(appsapi.ObjectRef{Kind: "ConfigMap", Name: long + "b"}),
		DescriptionName(appsapi.SubscriptionRef{Namespace: "team", Name: long + "b"}),
		DescriptionName(appsapi.SubscriptionRef{Namespace: "team", Name: long + "c"}),
		RevisionName(long+"b", 1<<62), RevisionName(long+"c", 1<<62),
	} {
		if problems := validation.IsDNS1123Subdomain(name); problems != nil || seen[name] {
			t.Errorf("%s: taken = %v, problems = %v", name, seen[name], problems)
		}
		seen[name] = true
	}
}
