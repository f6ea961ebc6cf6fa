package store

import (
	"context"
	"encoding/json"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/progress"
	"github.com/atoll-fleet/atoll/internal/scheme"
)

// Table returns what a query about one of Atoll's kinds asks for, in the server's printer columns.
// Each row's object holds its metadata.
func Table(ctx context.Context, config *rest.Config, q Query) (*metav1.Table, error) {
	resource, _ := q.Own()
	version := resource.GroupVersion()
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme.Hub()).WithoutConversion()
	httpClient, err := newHTTPClient(config)
	if err != nil {
		return nil, err
	}
	server, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	task := progress.Begin(ctx, "Reading "+resource.Plural())
	defer task.End()
	table := &metav1.Table{}
	for {
		request := server.Get().NamespaceIfScoped(q.Scope(), q.Scope() != "").Resource(resource.Plural()).
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
			Param("labelSelector", q.Labels.String()).Param("limit", strconv.Itoa(pageSize)).Param("continue", table.Continue)
		if q.Name != "" {
			request.Param("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, q.Name).String())
		}
		result := request.Do(ctx)
		if err := result.Error(); err != nil {
			return nil, err
		}
		text, _ := result.Raw() // its error was just checked
		var page metav1.Table
		if err := json.Unmarshal(text, &page); err != nil {
			return nil, err
		}
		table.ColumnDefinitions, table.Rows, table.Continue = page.ColumnDefinitions, append(table.Rows, page.Rows...), page.Continue
		if table.Continue == "" {
			return table, nil
		}
		task.Set(len(table.Rows), totalOf(len(table.Rows), page.RemainingItemCount))
	}
}
