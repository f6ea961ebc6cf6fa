package preview

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Objects returns those that the template has in the cluster if it is a chart, before any patch.
func (in Inputs) Objects() ([]*fleet.Template, error) {
	if in.Template.Chart == nil {
		return nil, nil
	}
	return render.ChartObjects(in.Template, in.compiled(), in.Cluster)
}

// Inside returns the inputs of one of Objects. It tells whether there is such an object.
func (in Inputs) Inside(ref appsapi.ObjectRef) (Inputs, bool, error) {
	objects, err := in.Objects()
	i := slices.IndexFunc(objects, func(t *fleet.Template) bool { return t.Ref == ref })
	if i >= 0 {
		in.Template, in.Share, in.inChart = objects[i], nil, true
	}
	return in, i >= 0, err
}

// Pin is zero unless the template is a chart.
func (in Inputs) Pin() appsapi.ChartPin {
	for _, use := range render.New([]*fleet.Template{in.Template}, in.compiled()).Charts(in.Cluster) {
		return use.Pin
	}
	return appsapi.ChartPin{}
}
