package push

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/inbox"
)

// inbox reads archives where the hub keeps them, once for all clusters.
func (h hubClients) inbox(namespace string) *inbox.Inbox {
	return &inbox.Inbox{
		List: func(ctx context.Context) ([]*appsapi.Description, error) {
			var list appsapi.DescriptionList
			err := h.cached.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
			all := make([]*appsapi.Description, len(list.Items))
			for i := range list.Items {
				all[i] = &list.Items[i]
			}
			return all, err
		},
		Payload: inbox.Secrets(h.live, namespace), ArchivePart: inbox.Secrets(h.live, appsapi.TemplateNamespace),
		Live: h.live, Writer: h.writer,
	}
}
