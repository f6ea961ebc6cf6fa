package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	none    = "<none>"
	unset   = "<unset>"
	unknown = "<unknown>"
)

// column is one of those that `kubectl get` prints.
type column[T any] struct {
	metav1.TableColumnDefinition
	cell func(*T) any
}

func newColumn[T, V any](name, openAPIType string, cell func(*T) V) column[T] {
	return column[T]{metav1.TableColumnDefinition{Name: name, Type: openAPIType}, func(obj *T) any { return cell(obj) }}
}

func text[T any, S ~string](name string, cell func(*T) S) column[T] {
	return newColumn(name, "string", func(obj *T) string { return string(cell(obj)) })
}

func number[T any, N int | int32 | int64](name string, cell func(*T) N) column[T] {
	return newColumn(name, "integer", func(obj *T) int64 { return int64(cell(obj)) })
}

func flag[T any](name string, cell func(*T) bool) column[T] { return newColumn(name, "boolean", cell) }

// wide leaves the column to `-o wide`.
func (c column[T]) wide() column[T] {
	c.Priority = 1
	return c
}

func nameColumn[T any]() column[T] {
	c := text("Name", func(obj *T) string { return any(obj).(metav1.Object).GetName() })
	c.Format = "name"
	return c
}

// markingDefault is the name column of a kind whose default object has an annotation.
func markingDefault[T any](annotation string) column[T] {
	c := nameColumn[T]()
	c.cell = func(obj *T) any {
		class := any(obj).(metav1.Object)
		if class.GetAnnotations()[annotation] == "true" {
			return class.GetName() + " (default)"
		}
		return class.GetName()
	}
	return c
}

func age[T any]() column[T] {
	return text("Age", func(obj *T) string { return since(any(obj).(metav1.Object).GetCreationTimestamp()) })
}

// table puts the name first, unless the columns place it.
func table[T any](columns []column[T]) ([]metav1.TableColumnDefinition, func(runtime.Object) []any) {
	if len(columns) == 0 {
		return nil, nil
	}
	if !slices.ContainsFunc(columns, func(c column[T]) bool { return c.Format == "name" }) {
		columns = slices.Insert(columns, 0, nameColumn[T]())
	}
	definitions := each(columns, func(c column[T]) metav1.TableColumnDefinition { return c.TableColumnDefinition })
	return definitions, func(obj runtime.Object) []any {
		return each(columns, func(c column[T]) any { return c.cell(as[T](obj)) })
	}
}

// templateColumns are the wide columns of whatever makes pods.
func templateColumns[T any](parts func(*T) (*corev1.PodTemplateSpec, *metav1.LabelSelector)) []column[T] {
	ofContainers := func(name string, cell func(corev1.Container) string) column[T] {
		return text(name, func(obj *T) string {
			template, _ := parts(obj)
			return commas(each(template.Spec.Containers, cell))
		}).wide()
	}
	return []column[T]{
		ofContainers("Containers", func(c corev1.Container) string { return c.Name }),
		ofContainers("Images", func(c corev1.Container) string { return c.Image }),
		text("Selector", func(obj *T) string {
			_, selector := parts(obj)
			return metav1.FormatLabelSelector(selector)
		}).wide(),
	}
}

func each[T, V any](items []T, convert func(T) V) []V {
	converted := make([]V, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func since(moment metav1.Time) string { return metatable.ConvertToHumanReadableDateType(moment) }

func commas(items []string) string { return strings.Join(items, ",") }

func orNone(cell string) string { return cmp.Or(cell, none) }

func outOf[N int | int32](part, whole N) string { return fmt.Sprintf("%d/%d", part, whole) }

// firstFew keeps a cell short.
func firstFew(items []string, most int, separator string) string {
	if len(items) > most {
		return fmt.Sprintf("%s + %d more...", strings.Join(items[:most], separator), len(items)-most)
	}
	return strings.Join(items, separator)
}

// printed gives an optional value, or what stands for its absence.
func printed[T any](value *T, absent string) string {
	if value == nil {
		return absent
	}
	if stringer, ok := any(value).(fmt.Stringer); ok {
		return stringer.String()
	}
	return fmt.Sprint(*value)
}
