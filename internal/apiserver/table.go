package apiserver

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// table makes the rows that `kubectl get` prints.
type table struct {
	columns []metav1.TableColumnDefinition
	cells   func(runtime.Object) []any
}

func newTable(r *Resource) table {
	if r.Cells != nil {
		return table{r.Columns, r.Cells}
	}
	return table{
		columns: []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}, {Name: "Age", Type: "string"}},
		cells: func(obj runtime.Object) []any {
			object := obj.(metav1.Object)
			return []any{object.GetName(), metatable.ConvertToHumanReadableDateType(object.GetCreationTimestamp())}
		},
	}
}

func (t table) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	rows, err := metatable.MetaToTableRow(obj, func(obj runtime.Object, _ metav1.Object, _, _ string) ([]any, error) {
		return t.cells(obj), nil
	})
	if err != nil {
		return nil, err
	}
	result := &metav1.Table{Rows: rows}
	if list, err := meta.ListAccessor(obj); err == nil {
		result.ResourceVersion, result.Continue, result.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	} else {
		result.ResourceVersion = obj.(metav1.Object).GetResourceVersion()
	}
	if asked, ok := options.(*metav1.TableOptions); !ok || asked == nil || !asked.NoHeaders {
		result.ColumnDefinitions = t.columns
	}
	return result, nil
}
