// Package kindname understands the ways in which kubectl's users spell a kind, without asking a server.
package kindname

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// Resource is one of Atoll's kinds.
type Resource struct {
	schema.GroupVersionKind
	Namespaced bool
}

// Plural is the kind's name in URLs.
func (r Resource) Plural() string {
	plural, _ := meta.UnsafeGuessKindToResource(r.GroupVersionKind)
	return plural.Resource
}

// Atoll lists Atoll's kinds.
var Atoll = []Resource{
	{clustersapi.GroupVersion.WithKind(clustersapi.KindManagedCluster), true},
	{appsapi.GroupVersion.WithKind(appsapi.KindSubscription), true},
	{appsapi.GroupVersion.WithKind(appsapi.KindGlobalization), false},
	{appsapi.GroupVersion.WithKind(appsapi.KindLocalization), true},
	{appsapi.GroupVersion.WithKind(appsapi.KindHelmChart), true},
	{appsapi.GroupVersion.WithKind(appsapi.KindManifest), true},
	{appsapi.GroupVersion.WithKind(appsapi.KindRevision), true},
	{appsapi.GroupVersion.WithKind(appsapi.KindDescription), true},
	{appsapi.GroupVersion.WithKind(appsapi.KindPlacement), true},
	{clustersapi.GroupVersion.WithKind(clustersapi.KindClusterRegistrationRequest), false},
	{clustersapi.GroupVersion.WithKind(clustersapi.KindFitQuery), true},
}

// IsAtollGroup tells whether an API group is one of Atoll's two.
func IsAtollGroup(group string) bool {
	return group == appsapi.GroupVersion.Group || group == clustersapi.GroupVersion.Group
}

// Own returns the kind of Atoll's that a word names.
func Own(word string) (Resource, bool) {
	for _, resource := range Atoll {
		if names(word, resource.GroupKind()) {
			return resource, true
		}
	}
	return Resource{}, false
}

// Resolve returns the kinds, among those of the given objects, that a word names: a kind, its plural or a
// short name, in any case, with or without .GROUP or .VERSION.GROUP. More than one result, sorted by group, means
// that the word is ambiguous. As in kubectl, a bare word means the core group's kind when there is one.
func Resolve(word string, among []appsapi.ObjectRef) []schema.GroupKind {
	var found []schema.GroupKind
	seen := map[schema.GroupKind]bool{}
	for _, ref := range among {
		kind := schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
		if !seen[kind] && names(word, kind) {
			found = append(found, kind)
		}
		seen[kind] = true
	}
	slices.SortFunc(found, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	if len(found) > 1 && found[0].Group == "" && found[1].Group != "" {
		return found[:1]
	}
	return found
}

// Known tells whether a word names a built-in kind, one of Atoll's, or that of one of the objects.
// If not, it returns the spelling that was probably meant, or "".
func Known(word string, among []appsapi.ObjectRef) (known bool, meant string) {
	all := kinds.BuiltIn()
	for _, resource := range Atoll {
		all = append(all, resource.GroupKind())
	}
	for _, ref := range among {
		all = append(all, schema.GroupKind{Group: ref.Group, Kind: ref.Kind})
	}
	var spellings []string
	for _, kind := range all {
		if names(word, kind) {
			return true, ""
		}
		plural, singular := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
		spellings = append(append(spellings, singular.Resource, plural.Resource), shortNames[kind.String()]...)
	}
	name, _, _ := strings.Cut(word, ".")
	return false, spelling.Nearest(name, spellings)
}

// Qualified gives the spelling that kubectl prints, such as "deployment.apps".
func Qualified(group, kind string) string {
	return strings.TrimSuffix(strings.ToLower(kind)+"."+group, ".")
}

var leadingVersion = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?(\.|$)`)

func names(word string, kind schema.GroupKind) bool {
	name, group, qualified := strings.Cut(strings.ToLower(word), ".")
	if qualified && !isGroup(group, kind.Group) && !isGroup(leadingVersion.ReplaceAllString(group, ""), kind.Group) {
		return false
	}
	singular := strings.ToLower(kind.Kind)
	stem, endsInY := strings.CutSuffix(singular, "y")
	return name == singular || name == singular+"s" || name == singular+"es" || endsInY && name == stem+"ies" ||
		slices.Contains(shortNames[kind.String()], name)
}

// isGroup lets a group be shortened, as in "ingress.networking".
func isGroup(written, group string) bool {
	return written == group || written != "" && strings.HasPrefix(group, written+".")
}

var shortNames = map[string][]string{
	"ComponentStatus":       {"cs"},
	"ConfigMap":             {"cm"},
	"Endpoints":             {"ep"},
	"Event":                 {"ev"},
	"LimitRange":            {"limits"},
	"Namespace":             {"ns"},
	"Node":                  {"no"},
	"PersistentVolume":      {"pv"},
	"PersistentVolumeClaim": {"pvc"},
	"Pod":                   {"po"},
	"ReplicationController": {"rc"},
	"ResourceQuota":         {"quota"},
	"Service":               {"svc"},
	"ServiceAccount":        {"sa"},

	"CertificateSigningRequest.certificates.k8s.io": {"csr"},
	"CronJob.batch": {"cj"},
	"CustomResourceDefinition.apiextensions.k8s.io": {"crd", "crds"},
	"DaemonSet.apps":                       {"ds"},
	"Deployment.apps":                      {"deploy"},
	"Event.events.k8s.io":                  {"ev"},
	"HorizontalPodAutoscaler.autoscaling":  {"hpa"},
	"IPAddress.networking.k8s.io":          {"ip"},
	"Ingress.networking.k8s.io":            {"ing"},
	"NetworkPolicy.networking.k8s.io":      {"netpol"},
	"PodDisruptionBudget.policy":           {"pdb"},
	"PriorityClass.scheduling.k8s.io":      {"pc"},
	"ReplicaSet.apps":                      {"rs"},
	"StatefulSet.apps":                     {"sts"},
	"StorageClass.storage.k8s.io":          {"sc"},
	"VolumeAttributesClass.storage.k8s.io": {"vac"},

	"ClusterRegistrationRequest.clusters.clusternet.io": {"clsrr"},

	"Description.apps.clusternet.io":        {"desc"},
	"Globalization.apps.clusternet.io":      {"glob", "global"},
	"HelmChart.apps.clusternet.io":          {"chart", "charts"},
	"Localization.apps.clusternet.io":       {"loc", "local"},
	"ManagedCluster.clusters.clusternet.io": {"mcls"},
	"Revision.apps.clusternet.io":           {"rev"},
	"Subscription.apps.clusternet.io":       {"sub", "subs"},
}
