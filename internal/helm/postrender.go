package helm

import (
	"bytes"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// annotationFile is how Helm tells, after post-rendering, which file an object came from.
const annotationFile = "postrenderer.helm.sh/postrender-filename"

var errRenderAgain = errors.New("the chart is to be rendered again with the values that it generated before")

// postRenderer sees what Helm rendered before anything is written.
type postRenderer struct {
	ctx      context.Context
	delegate Delegate
	release  *fleet.Release
	dice     chart.Dice
	checked  bool
	// refusal is the error without Helm's words about post-rendering.
	refusal error
}

func isHook(t *fleet.Template) bool { return chart.IsHook(t.Object) }

func (r *postRenderer) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	objects, err := chart.Objects(rendered.String(), r.release.Spec.TargetNamespace)
	if err == nil && !r.checked {
		r.checked = true
		err = r.check(objects)
	}
	if err == nil && len(r.release.Patches) > 0 {
		rendered, err = patch(r.release, objects)
	}
	if !errors.Is(err, errRenderAgain) {
		r.refusal = err
	}
	return rendered, err
}

// check compares the objects with those in the member.
func (r *postRenderer) check(objects []*fleet.Template) error {
	rendered, secrets := map[string]map[string]any{}, map[string]map[string]any{}
	for _, object := range objects {
		if isHook(object) && !fleet.IsSecret(object.Ref) || chart.IsTest(object.Object) {
			continue
		}
		running, err := r.delegate.Running(r.ctx, object)
		if err != nil && (running == nil || !isHook(object)) { // a hook is nobody's
			return err
		}
		if fleet.IsSecret(object.Ref) {
			rendered[object.Ref.String()], secrets[object.Ref.String()] = object.Object, running
		}
	}
	if r.dice.Keep(rendered, secrets) {
		return errRenderAgain
	}
	return nil
}

// patch shows the patches just what a preview does: no tests, and no annotation of Helm's.
func patch(release *fleet.Release, objects []*fleet.Template) (*bytes.Buffer, error) {
	var out bytes.Buffer
	for _, object := range objects {
		content := object.Object
		if !chart.IsTest(content) {
			file, _, _ := unstructured.NestedString(content, "metadata", "annotations", annotationFile)
			unstructured.RemoveNestedField(content, "metadata", "annotations", annotationFile)
			if annotations, _, _ := unstructured.NestedMap(content, "metadata", "annotations"); len(annotations) == 0 {
				unstructured.RemoveNestedField(content, "metadata", "annotations")
			}
			patched, err := render.Patch(release, []*fleet.Template{object})
			if err != nil {
				return nil, err
			}
			content = runtime.DeepCopyJSON(patched[0].Content)
			_ = unstructured.SetNestedField(content, file, "metadata", "annotations", annotationFile) // without it Helm makes up a name
		}
		text, err := yaml.Marshal(content)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	return &out, nil
}
