package helm

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const definitionTimeout = time.Minute

// installDefinitions applies the crds folder. Helm would do so on installation alone, and knows no replaceCRDs.
func (o *Operation) installDefinitions(ctx context.Context, release *fleet.Release, archive []byte) error {
	if o.Spec.SkipCRDs {
		return nil
	}
	loaded, err := chart.Load(archive)
	if err != nil {
		return err
	}
	values, err := chart.Values(release.Values)
	if err != nil {
		return err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil { // drops the subcharts that are turned off
		return err
	}
	var defined []schema.GroupKind
	for _, file := range loaded.CRDObjects() {
		objects, err := o.client.Client.Build(bytes.NewReader(file.File.Data), false)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Filename, err)
		}
		for _, info := range objects {
			if _, err = resource.NewHelper(info.Client, info.Mapping).Get(info.Namespace, info.Name); err == nil && !o.Spec.ReplaceCRDs {
				continue
			}
			if err == nil || apierrors.IsNotFound(err) {
				_, err = o.client.Client.Create(kube.ResourceList{info}, kube.ClientCreateOptionServerSideApply(true, true))
			}
			if err != nil {
				return fmt.Errorf("%s: %w", file.Filename, err)
			}
			if object, ok := info.Object.(*unstructured.Unstructured); ok && object.GroupVersionKind().GroupKind() == plan.CRDKind {
				defined = append(defined, plan.DefinedKind(object.Object))
			}
		}
	}
	return o.awaitServed(ctx, defined)
}

// awaitServed asks discovery, which lists a kind only once it is established, and which Helm goes by.
func (o *Operation) awaitServed(ctx context.Context, kinds []schema.GroupKind) error {
	if len(kinds) == 0 {
		return nil
	}
	mapper, err := o.config.RESTClientGetter.ToRESTMapper()
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, min(definitionTimeout, o.timeout()), true, func(context.Context) (bool, error) {
		meta.MaybeResetRESTMapper(mapper)
		kinds = slices.DeleteFunc(kinds, func(kind schema.GroupKind) bool {
			_, err := mapper.RESTMapping(kind)
			return err == nil
		})
		return len(kinds) == 0, nil
	})
	if err != nil {
		return fmt.Errorf("the member does not serve %s, which the chart's crds folder defines: %w", kinds[0], err)
	}
	return nil
}
