package store

import (
	"context"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/progress"
)

// maxRestarts bounds how often a list begins again because the server has compacted the version that it was of.
const maxRestarts = 2

// List reads all objects of a kind, page by page. It leaves the list that it is given empty.
func List[T client.Object](ctx context.Context, hub client.Reader, empty client.ObjectList, options ...client.ListOption) ([]T, error) {
	task := progress.Begin(ctx, "Reading "+pluralOf(empty))
	defer task.End()
	var all []T
	for next, restarts := "", 0; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		err := hub.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...)
		if apierrors.IsResourceExpired(err) && restarts < maxRestarts {
			all, next, restarts = nil, "", restarts+1
			continue
		} else if err != nil {
			return nil, err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			all = append(all, item.(T))
			return nil
		})
		if next = page.GetContinue(); next == "" || err != nil {
			return all, err
		}
		task.Set(len(all), totalOf(len(all), page.GetRemainingItemCount()))
	}
}

// totalOf is 0 for a list with a selector, of which the server does not count the rest.
func totalOf(read int, remaining *int64) int {
	if remaining == nil {
		return 0
	}
	return read + int(*remaining)
}

func pluralOf(list client.ObjectList) string {
	kind := list.GetObjectKind().GroupVersionKind().Kind
	if kind == "" {
		kind = reflect.TypeOf(list).Elem().Name()
	}
	return strings.TrimSuffix(kind, "List") + "s"
}
