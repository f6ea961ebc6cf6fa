package fleet

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// OverrideID identifies a Globalization or a Localization.
type OverrideID struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives the form used in messages, such as "Localization clusternet-east/scale".
func (id OverrideID) String() string {
	return appsapi.ObjectRef{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}.String()
}

// Override is a Globalization or a Localization, with its defaults filled in.
// Its JSON form is stored in Revisions and Descriptions.
type Override struct {
	OverrideID
	Spec            appsapi.OverrideSpec  `json:"spec"`
	ClusterAffinity *metav1.LabelSelector `json:"clusterAffinity,omitempty"`
	// Source says where the override came from, such as "overrides.yaml:12". It may be empty.
	Source string `json:"-"`
}

// FromGlobalization returns a Globalization's value.
func FromGlobalization(g *appsapi.Globalization) Override {
	return Override{
		OverrideID:      OverrideID{Kind: appsapi.KindGlobalization, Name: g.Name},
		Spec:            withDefaults(g.Spec.OverrideSpec),
		ClusterAffinity: g.Spec.ClusterAffinity,
	}
}

// FromLocalization returns a Localization's value.
func FromLocalization(l *appsapi.Localization) Override {
	return Override{
		OverrideID: OverrideID{Kind: appsapi.KindLocalization, Namespace: l.Namespace, Name: l.Name},
		Spec:       withDefaults(l.Spec),
	}
}

func withDefaults(spec appsapi.OverrideSpec) appsapi.OverrideSpec {
	spec.OverridePolicy, spec.Priority = spec.EffectivePolicy(), ptr.To(spec.EffectivePriority())
	return spec
}

// CompareOverrides gives the order of application: Globalizations before Localizations,
// each by rising priority and then by name.
func CompareOverrides(a, b *Override) int {
	return cmp.Or(
		cmp.Compare(a.Kind, b.Kind), // "Globalization" sorts before "Localization"
		cmp.Compare(a.Spec.EffectivePriority(), b.Spec.EffectivePriority()),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Namespace, b.Namespace),
	)
}
