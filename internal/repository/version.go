package repository

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Choose returns the version that Helm would: the one spelled as the spec's, or else the newest in its range.
func Choose(versions []string, spec appsapi.HelmChartSpec) (string, error) {
	if spec.Version != "" && slices.Contains(versions, spec.Version) {
		return spec.Version, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(spec.Version, "*"))
	if err != nil {
		return "", fmt.Errorf("spec.version is neither a version nor a range: %w", err)
	}
	var best, newest *semver.Version
	for _, text := range versions {
		version, err := semver.NewVersion(text)
		if err != nil {
			continue
		}
		if newest == nil || version.GreaterThan(newest) {
			newest = version
		}
		if constraint.Check(version) && (best == nil || version.GreaterThan(best)) {
			best = version
		}
	}
	if best != nil {
		return best.Original(), nil
	}
	err = fmt.Errorf("no chart version found for %s-%s", spec.Chart, spec.Version)
	if newest != nil {
		err = fmt.Errorf("%w; the newest is %s", err, newest.Original())
	}
	return "", err
}
