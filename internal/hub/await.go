package hub

import (
	"context"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const cacheLagLimit = 2 * time.Second

// awaitCache waits briefly until the cache shows the given writes, and tells whether it does. The hub's own
// writes have preconditions, but the next pass would otherwise plan them again and be refused.
func awaitCache(ctx context.Context, cache client.Reader, written, deleted []client.Object) bool {
	cached := func(object client.Object) client.Object {
		found := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
		if cache.Get(ctx, client.ObjectKeyFromObject(object), found, client.UnsafeDisableDeepCopy) != nil {
			return nil
		}
		return found
	}
	err := wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, cacheLagLimit, true, func(context.Context) (bool, error) {
		written = slices.DeleteFunc(written, func(object client.Object) bool {
			found := cached(object)
			if found == nil {
				return object.GetDeletionTimestamp() != nil
			}
			order, err := resourceversion.CompareResourceVersion(found.GetResourceVersion(), object.GetResourceVersion())
			return err != nil || order >= 0
		})
		deleted = slices.DeleteFunc(deleted, func(object client.Object) bool {
			found := cached(object)
			return found == nil || found.GetUID() != object.GetUID() || found.GetDeletionTimestamp() != nil
		})
		return len(written)+len(deleted) == 0, nil
	})
	return err == nil
}
