package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// ctx is not a test's own, which ends before the test's cleanups run.
var ctx = context.Background()

// object is a place in a cluster where an object may be. Paths are JSONPath, as in kubectl.
type object struct {
	t                                 *testing.T
	cluster                           *rig.Cluster
	apiVersion, kind, namespace, name string
}

// at takes KIND/NAME.
func (a *app) at(cluster *rig.Cluster, namespace, kindAndName string) object {
	kind, name, _ := strings.Cut(kindAndName, "/")
	return object{t: a.t, cluster: cluster, apiVersion: apiVersion(kind), kind: kind, namespace: namespace, name: name}
}

func (a *app) in(cluster *rig.Cluster, kindAndName string) object {
	return a.at(cluster, a.ns, kindAndName)
}

func (a *app) sub(name string) object { return a.in(a.Hub, "Subscription/"+name) }

func (a *app) local(member *rig.Cluster, name string) object {
	return a.at(a.Hub, member.Namespace, "Localization/"+a.ns+"-"+name)
}

func (a *app) global(name string) object { return a.at(a.Hub, "", "Globalization/"+a.ns+"-"+name) }

func (a *app) managed(member *rig.Cluster) object {
	return a.at(a.Hub, member.Namespace, "ManagedCluster/"+member.Name)
}

func (o object) String() string {
	return fmt.Sprintf("%s %s/%s in %s", o.kind, o.namespace, o.name, o.cluster.Name)
}

func (o object) stub() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": o.apiVersion, "kind": o.kind, "metadata": map[string]any{"namespace": o.namespace, "name": o.name},
	}}
}

func (o object) get() (*unstructured.Unstructured, error) {
	live := o.stub()
	if err := o.cluster.Client.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil {
		return nil, fmt.Errorf("%v: %w", o, err)
	}
	return live, nil
}

func lookUp(content map[string]any, path string) (string, error) {
	parser := jsonpath.New(path).AllowMissingKeys(true)
	if err := parser.Parse(path); err != nil {
		return "", err
	}
	var value strings.Builder
	err := parser.Execute(&value, content)
	return value.String(), err
}

func (o object) read(path string) (string, error) {
	live, err := o.get()
	if err != nil {
		return "", err
	}
	return lookUp(live.Object, path)
}

func (o object) field(path string) string {
	o.t.Helper()
	value, err := o.read(path)
	must(o.t, err)
	return value
}

func (o object) compare(path, want string) error {
	got, err := o.read(path)
	if err == nil && got != want {
		return fmt.Errorf("%v: %s is %q, want %q", o, path, got, want)
	}
	return err
}

// has checks at once; gets waits.
func (o object) has(path, want string) {
	o.t.Helper()
	if err := o.compare(path, want); err != nil {
		o.t.Error(err)
	}
}

func (o object) gets(path, want string) {
	o.t.Helper()
	testenv.Eventually(o.t, func() error { return o.compare(path, want) })
}

// says waits until the text at path holds every fragment.
func (o object) says(path string, fragments ...string) {
	o.t.Helper()
	testenv.Eventually(o.t, func() error {
		text, err := o.read(path)
		if err != nil {
			return err
		}
		return mentions(text, fragments...)
	})
}

// reports waits for a condition with that reason, and with every fragment in its message.
func (o object) reports(condition, reason string, fragments ...string) {
	o.t.Helper()
	o.says(fmt.Sprintf(`{range .status.conditions[?(@.type==%q)]}<{.reason}> {.message}{end}`, condition), append(fragments, "<"+reason+">")...)
}

// stateOf is a path in a Subscription.
func stateOf(member *rig.Cluster, field string) string {
	return fmt.Sprintf(`{.status.clusters[?(@.name==%q)].%s}`, member.Name, field)
}

func (o object) present() error {
	live, err := o.get()
	if err == nil && live.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%v is being deleted", o)
	}
	return err
}

func (o object) absent() error {
	_, err := o.get()
	if err == nil {
		return fmt.Errorf("%v exists", o)
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

// exists and isAbsent check at once; arrives and goes wait.
func (o object) exists()   { o.t.Helper(); must(o.t, o.present()) }
func (o object) isAbsent() { o.t.Helper(); must(o.t, o.absent()) }
func (o object) arrives()  { o.t.Helper(); testenv.Eventually(o.t, o.present) }
func (o object) goes()     { o.t.Helper(); testenv.Eventually(o.t, o.absent) }

// remember returns a check that the object has been neither deleted nor replaced since.
func (o object) remember() (survived func()) {
	o.t.Helper()
	before := o.field(uid)
	return func() {
		o.t.Helper()
		o.exists()
		o.has(uid, before)
	}
}

// patch takes a merge patch in YAML.
func (o object) patch(patch string) {
	o.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	must(o.t, err)
	must(o.t, o.cluster.Client.Patch(ctx, o.stub(), client.RawPatch(types.MergePatchType, body)))
}

func (o object) delete() {
	o.t.Helper()
	must(o.t, o.cluster.Client.Delete(ctx, o.stub(), client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// tryCreate writes a document straight to a cluster, as kubectl would.
func (a *app) tryCreate(cluster *rig.Cluster, document string) error {
	content := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), content); err != nil {
		return err
	}
	if content.GetNamespace() == "" {
		content.SetNamespace(a.ns)
	}
	return cluster.Client.Create(ctx, content)
}

func (a *app) create(cluster *rig.Cluster, documents ...string) {
	a.t.Helper()
	for _, document := range documents {
		must(a.t, a.tryCreate(cluster, document))
	}
}

func (a *app) list(cluster *rig.Cluster, kind string, options ...client.ListOption) []unstructured.Unstructured {
	a.t.Helper()
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion(kind), "kind": kind + "List"}}
	must(a.t, cluster.Client.List(ctx, list, options...))
	return list.Items
}

// descriptions returns CLUSTER-NAMESPACE/SUBSCRIPTION for each Description of the app.
func (a *app) descriptions() []string {
	a.t.Helper()
	var all appsapi.DescriptionList
	must(a.t, a.Hub.Client.List(ctx, &all))
	var own []string
	for _, description := range all.Items {
		if description.Spec.Subscription.Namespace == a.ns {
			own = append(own, description.Namespace+"/"+description.Spec.Subscription.Name)
		}
	}
	slices.Sort(own)
	return own
}

// unsubscribe deletes a Subscription and waits until every member has confirmed.
func (a *app) unsubscribe(name string) {
	a.t.Helper()
	a.sub(name).delete()
	a.sub(name).goes()
}

// removeFromHub keeps the hub small for the tests that follow.
func (a *app) removeFromHub() {
	a.t.Helper()
	for _, subscription := range a.list(a.Hub, "Subscription", client.InNamespace(a.ns)) {
		must(a.t, client.IgnoreNotFound(a.Hub.Client.Delete(ctx, &subscription)))
		defer a.sub(subscription.GetName()).goes()
	}
	for _, kind := range []string{"Localization", "Globalization", "HelmChart", "Manifest"} {
		for _, item := range a.list(a.Hub, kind) {
			templateNamespace, _, _ := unstructured.NestedString(item.Object, "template", "metadata", "namespace")
			if strings.Contains(item.GetName(), a.ns) || templateNamespace == a.ns || item.GetNamespace() == a.ns {
				must(a.t, client.IgnoreNotFound(a.Hub.Client.Delete(ctx, &item)))
			}
		}
	}
}
