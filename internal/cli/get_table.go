package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/store"
)

// listing is one table of get: that of all templates, or that of one of Atoll's kinds.
type listing struct {
	// headers follow NAMESPACE and NAME.
	headers    []string
	rows       []listingRow
	namespaces bool
}

type listingRow struct {
	ref   appsapi.ObjectRef
	cells []any
}

func (g *getter) printTables(ctx context.Context, queries []store.Query) error {
	var listings []*listing
	byKind := map[string]*listing{}
	for _, q := range queries {
		resource, own := q.Own()
		kind, fill := "", g.listTemplates
		if own {
			kind, fill = resource.Kind, g.listOwn
		}
		if byKind[kind] == nil {
			byKind[kind] = &listing{namespaces: q.Scope() == "" && (!own || resource.Namespaced)}
			listings = append(listings, byKind[kind])
		}
		if err := fill(ctx, q, byKind[kind]); err != nil {
			return err
		}
	}
	withKind := slices.ContainsFunc(queries, func(q store.Query) bool { return q.Kind == store.AllKinds || q.Kind != queries[0].Kind })
	for i, l := range slices.DeleteFunc(listings, func(l *listing) bool { return len(l.rows) == 0 }) {
		if i > 0 {
			fmt.Fprintln(g.out)
		}
		first := 1
		if l.namespaces {
			first = 0
		}
		t := newTable(g.out, append([]string{"NAMESPACE", "NAME"}, l.headers...)[first:]...)
		for _, row := range l.rows {
			name := row.ref.Name
			if withKind {
				name = kindname.Qualified(row.ref.Group, row.ref.Kind) + "/" + name
			}
			t.row(append([]any{row.ref.Namespace, name}, row.cells...)[first:]...)
		}
		if err := t.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (g *getter) listTemplates(ctx context.Context, q store.Query, into *listing) error {
	found, err := g.find(ctx, q)
	if err != nil {
		return err
	}
	state, err := g.stored.State()
	if err != nil {
		return err
	}
	subscribers, wide := change.Subscribers(state), g.output.format == formatWide
	if into.headers = []string{"SUBSCRIPTIONS", "AGE"}; wide {
		into.headers = append(into.headers, "API-VERSION", "MANIFEST", "LABELS")
	}
	for _, f := range found {
		cells := []any{describeSubscribers(subscribers[f.Ref], wide), duration.HumanDuration(time.Since(f.Manifest.CreationTimestamp.Time))}
		if wide {
			cells = append(cells, f.Head.Object["apiVersion"], f.Manifest.Name, labels.FormatLabels(f.Head.Labels))
		}
		into.rows = append(into.rows, listingRow{f.Ref, cells})
	}
	return nil
}

func describeSubscribers(subs []appsapi.SubscriptionRef, all bool) string {
	const few = 3
	var names []string
	for i, sub := range subs {
		if i == few && !all {
			names = append(names, fmt.Sprintf("+%d", len(subs)-few))
			break
		}
		names = append(names, sub.String())
	}
	return cmp.Or(strings.Join(names, ","), "<none>")
}

func (g *getter) listOwn(ctx context.Context, q store.Query, into *listing) error {
	config, err := g.restConfig()
	if err != nil {
		return err
	}
	served, err := store.Table(ctx, config, q)
	if err != nil {
		return err
	}
	if len(served.Rows) == 0 {
		g.foundNothing(ctx, q)
		return nil
	}
	var shown []int
	into.headers = nil
	for i, column := range served.ColumnDefinitions {
		if column.Format != "name" && (column.Priority == 0 || g.output.format == formatWide) {
			shown, into.headers = append(shown, i), append(into.headers, strings.ToUpper(column.Name))
		}
	}
	resource, _ := q.Own()
	for _, row := range served.Rows {
		var object metav1.PartialObjectMetadata
		if err := json.Unmarshal(row.Object.Raw, &object); err != nil {
			return err
		}
		g.shows(resource.Kind, &object)
		cells := make([]any, len(shown))
		for i, column := range shown {
			if cells[i] = ""; column < len(row.Cells) && row.Cells[column] != nil {
				cells[i] = row.Cells[column]
			}
		}
		into.rows = append(into.rows, listingRow{appsapi.ObjectRef{Group: resource.Group, Kind: resource.Kind, Namespace: object.Namespace, Name: object.Name}, cells})
	}
	return nil
}
