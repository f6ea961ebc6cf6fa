package apiserver

import (
	"fmt"
	"net/url"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// scheme holds a server's built-in types. A stored type doubles as its group's internal version, so nothing is converted.
type scheme struct{ *runtime.Scheme }

func newScheme() scheme {
	s := scheme{runtime.NewScheme()}
	metav1.AddToGroupVersion(s.Scheme, schema.GroupVersion{Version: "v1"})
	return s
}

func kindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	kinds, _, err := clientscheme.Scheme.ObjectKinds(obj)
	if err == nil {
		return kinds[0], nil
	}
	if stated := obj.GetObjectKind().GroupVersionKind(); !stated.Empty() {
		return stated, nil
	}
	return schema.GroupVersionKind{}, err
}

func listOf(kind schema.GroupVersionKind) (runtime.Object, error) {
	return clientscheme.Scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
}

func emptyLike(obj runtime.Object) runtime.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(runtime.Object)
}

// add registers the type of obj, and that of internal as what it is decoded to.
func (s scheme) add(obj, internal runtime.Object) error {
	kind, err := kindOf(obj)
	if err != nil || s.Recognizes(kind) {
		return err
	}
	if !s.Recognizes(kind.GroupVersion().WithKind(metav1.WatchEventKind)) {
		metav1.AddToGroupVersion(s.Scheme, kind.GroupVersion())
	}
	s.AddKnownTypeWithName(kind, obj)
	s.AddKnownTypeWithName(kind.GroupKind().WithVersion(runtime.APIVersionInternal), internal)
	return nil
}

// addStored registers a resource's type with its list, defaults and selectable fields, and returns an empty list.
func (s scheme) addStored(r *Resource, kind schema.GroupVersionKind) (runtime.Object, error) {
	list, err := listOf(kind)
	if err != nil {
		return nil, err
	}
	for _, obj := range []runtime.Object{r.Object, list} {
		if err := s.add(obj, obj); err != nil {
			return nil, err
		}
	}
	if r.Default != nil {
		s.AddTypeDefaultingFunc(r.Object, func(obj any) { r.Default(obj.(runtime.Object)) })
	}
	selectable := map[string]string{}
	if r.Fields != nil {
		for name := range r.Fields(emptyLike(r.Object)) {
			selectable[name] = name
		}
	}
	return list, s.addFields(kind, selectable)
}

func (s scheme) addFields(kind schema.GroupVersionKind, storedNames map[string]string) error {
	return s.AddFieldLabelConversionFunc(kind, func(name, value string) (string, string, error) {
		if stored, ok := storedNames[name]; ok {
			return stored, value, nil
		}
		return runtime.DefaultMetaV1FieldSelectorConversion(name, value)
	})
}

func (s scheme) addView(r *Resource, storedList runtime.Object, view View) (schema.GroupVersionKind, error) {
	kind, err := kindOf(view.Object)
	if err != nil {
		return kind, err
	}
	list, err := listOf(kind)
	if err != nil {
		return kind, err
	}
	if err := s.add(view.Object, r.Object); err != nil {
		return kind, err
	}
	if err := s.add(list, storedList); err != nil {
		return kind, err
	}
	if err := s.addConversion(view.Object, list, r.Object, storedList, view.ToStored); err != nil {
		return kind, err
	}
	if err := s.addConversion(r.Object, storedList, view.Object, list, view.FromStored); err != nil {
		return kind, err
	}
	if r.Default != nil {
		s.AddTypeDefaultingFunc(view.Object, func(obj any) {
			stored, defaulted := emptyLike(r.Object), emptyLike(view.Object)
			view.ToStored(obj.(runtime.Object), stored)
			r.Default(stored)
			view.FromStored(stored, defaulted)
			defaulted.GetObjectKind().SetGroupVersionKind(obj.(runtime.Object).GetObjectKind().GroupVersionKind())
			reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(defaulted).Elem())
		})
	}
	return kind, s.addFields(kind, view.Fields)
}

// addConversion converts objects, and lists of them, in one direction.
func (s scheme) addConversion(from, fromList, to, toList runtime.Object, convert func(in, out runtime.Object)) error {
	err := s.AddConversionFunc(from, to, func(in, out any, _ conversion.Scope) error {
		reflect.ValueOf(out).Elem().SetZero()
		convert(in.(runtime.Object), out.(runtime.Object))
		return nil
	})
	if err != nil {
		return err
	}
	return s.AddConversionFunc(fromList, toList, func(in, out any, _ conversion.Scope) error {
		items, err := meta.ExtractList(in.(runtime.Object))
		if err != nil {
			return err
		}
		for i, item := range items {
			items[i] = emptyLike(to)
			convert(item, items[i])
		}
		fieldOf(out, "ListMeta").Set(fieldOf(in, "ListMeta"))
		return meta.SetList(out.(runtime.Object), items)
	})
}

// addOptions registers a type that is read from a request's query, such as PodLogOptions.
func (s scheme) addOptions(options runtime.Object) error {
	if err := s.add(options, options); err != nil {
		return err
	}
	return s.AddConversionFunc(&url.Values{}, options, func(in, out any, scope conversion.Scope) error {
		for field, value := range reflect.ValueOf(out).Elem().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			given := (*in.(*url.Values))[name]
			if len(given) == 0 || name == "" {
				continue
			}
			if value.Kind() == reflect.Pointer {
				value.Set(reflect.New(value.Type().Elem()))
				value = value.Elem()
			}
			if list, ok := value.Addr().Interface().(*[]string); ok {
				*list = given
			} else if err := scope.Convert(&given, value.Addr().Interface()); err != nil {
				return fmt.Errorf("parameter %s: %w", name, err)
			}
		}
		return nil
	})
}

// fieldOf returns a field of the struct that obj points to.
func fieldOf(obj any, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}
