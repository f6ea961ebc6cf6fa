package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// item is the JSON text of an object, or of a List without its items.
type item struct {
	position
	text []byte
	// locate returns the line of a field, if text was converted from YAML.
	locate func(path []string) int
	// listKind is the kind of the List, as far as it is known yet.
	listKind                    string
	inList, opensList, endsList bool
}

// entry is what an item turned out to be. With nothing set, it is passed over.
type entry struct {
	position
	err     error
	object  runtime.Object
	id      identity
	warning string
	// kindless is an item that must wait for the kind of its List.
	kindless *item
	list     *listHead
}

type decoder struct{ pruner }

func (d *decoder) decode(it item) entry {
	e := entry{position: it.position}
	apiVersion, name := typeOf(it.text)
	if name == "" && it.inList {
		name = strings.TrimSuffix(it.listKind, "List")
	}
	switch kind := kindOf(apiVersion, name); {
	case it.text[0] != '{':
		e.err = it.faultf("this is not a Kubernetes object; give what 'atoll snapshot' or 'kubectl get -o json' prints")
	case it.opensList || it.endsList || !it.inList && strings.HasSuffix(name, "List") && kindOf(apiVersion, strings.TrimSuffix(name, "List")) != nil:
		e.list, e.err = decodeListHead(it)
	case kind != nil:
		e.err = d.decodeAs(kind, it, &e)
	case name == "" && it.inList && it.listKind == "":
		it.locate = nil // it holds the whole syntax tree
		e.kindless = &it
	default:
		e.err = d.passOver(it, apiVersion, name)
	}
	return e
}

// kindOf forgives a missing group, but a kind of the same name in another group is another kind.
func kindOf(apiVersion, name string) *Kind {
	group := schema.FromAPIVersionAndKind(apiVersion, name).Group
	for _, kind := range Kinds {
		if kind.Name == name && (group == "" || group == kind.Resource.Group) {
			return kind
		}
	}
	return nil
}

// passOver makes sure that an object of another kind is not a damaged one of ours.
func (d *decoder) passOver(it item, apiVersion, name string) error {
	if _, err := d.prune(it.text, nil); err != nil {
		return it.invalidJSON()
	}
	var names []string
	for _, kind := range Kinds {
		if kindOf(apiVersion, kind.Name) != nil {
			names = append(names, kind.Name)
		}
	}
	var status metav1.Status
	switch {
	case name == "":
		return it.faultf("the object has no kind; add one, such as kind: Pod")
	case name == "Status" && json.Unmarshal(it.text, &status) == nil && status.Status == metav1.StatusFailure:
		return it.faultf("this is an API server's refusal, not its objects: %.300s", status.Message)
	case it.inList && (name == "List" || slices.Contains(names, strings.TrimSuffix(name, "List"))):
		return it.faultf("a List is inside another; put one after the other instead")
	case name == "List":
		_, err := decodeListHead(it)
		return err
	case len(kinds.APIVersions(name)) == 0 && name != "NodeMetrics":
		if near := spelling.Nearest(name, names); near != "" || apiVersion == "v1" {
			return it.faultf("the kind %.100q is unknown; %s", name, spelling.Advice(name, names, "check its spelling"))
		}
	}
	return nil
}

func (d *decoder) decodeAs(kind *Kind, it item, e *entry) error {
	e.object = reflect.New(kind.goType).Interface().(runtime.Object)
	kept, err := d.prune(it.text, kind.shape())
	if errors.Is(err, errSyntax) {
		return it.invalidJSON()
	}
	if err == nil {
		// The pruner has dropped keys in another case, which encoding/json would accept and Kubernetes does not.
		err = json.Unmarshal(kept, e.object)
	}
	if err != nil {
		return it.explain(kind, err)
	}
	meta := e.object.(metav1.Object)
	// A server may be newer than Atoll, but in what a person wrote an unknown field or keyword is a slip.
	if d.unknown && meta.GetUID() == "" && meta.GetCreationTimestamp().Time.IsZero() {
		_, cause := (&pruner{strict: true}).prune(it.text, kind.shape())
		if err := it.explain(kind, cause); err != nil {
			return err
		}
	}
	if meta.GetName() == "" {
		return it.explain(kind, &fieldError{[]string{"metadata", "name"}, "is missing"})
	}
	if kind.namespaced {
		meta.SetNamespace(cmp.Or(meta.GetNamespace(), metav1.NamespaceDefault))
	} else {
		meta.SetNamespace("")
	}
	e.object.GetObjectKind().SetGroupVersionKind(kind.Resource.GroupVersion().WithKind(kind.Name))
	e.id = identity{kind, meta.GetNamespace(), meta.GetName()}
	if meta.GetUID() == "" {
		if e.warning, err = complete(e.object, kept); err != nil {
			return it.explain(kind, err)
		}
	}
	return nil
}
