package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// ChartFault is what is wrong with one field of a HelmChart's spec.
type ChartFault struct{ Field, Text string }

func (f ChartFault) String() string { return "spec." + f.Field + " " + f.Text }

// ChartFaults lists what no repository and no member could cure. It never quotes spec.repo, which may hold a password.
func ChartFaults(hc *appsapi.HelmChart) (faults []ChartFault) {
	spec := hc.Spec
	add := func(field, format string, args ...any) {
		faults = append(faults, ChartFault{field, fmt.Sprintf(format, args...)})
	}
	if problems := validation.IsDNS1123Label(spec.TargetNamespace); len(problems) > 0 {
		add("targetNamespace", "%q is no namespace: %s", spec.TargetNamespace, problems[0])
	}
	scheme, rest, _ := strings.Cut(spec.Repository, "://")
	if !slices.Contains([]string{"http", "https", "oci", "local"}, scheme) {
		add("repo", "must start with https://, http:// or oci://")
	} else if authority, _, _ := strings.Cut(rest, "/"); strings.Contains(authority, "@") {
		add("repo", "holds a user name or password; move them to a Secret, and name that in spec.chartPullSecret")
	}
	if spec.Chart == "" {
		add("chart", "is empty; name the chart")
	}
	if _, err := semver.NewConstraint(spec.Version); err != nil && spec.Version != "" && scheme != "oci" { // a registry's tag may be any word
		add("version", "%q is neither a version nor a range; write one such as 1.2.3 or 1.x, or leave it out for the newest", spec.Version)
	}
	if spec.TimeoutSeconds < 0 {
		add("timeoutSeconds", "is negative; give the seconds that an operation may take, or leave it out for %d", defaultChartTimeout)
	}
	return faults
}
