package change

import (
	"fmt"
	"strings"
)

// tally groups clusters by what is to be said of them, in the order of first sight.
type tally[K comparable] struct {
	order    []K
	clusters map[K][]string
}

func (t *tally[K]) add(key K, clusters ...string) {
	if t.clusters == nil {
		t.clusters = map[K][]string{}
	}
	if _, seen := t.clusters[key]; !seen {
		t.order = append(t.order, key)
	}
	t.clusters[key] = append(t.clusters[key], clusters...)
}

// describeClusters gives "cluster a", or "3 clusters: a, b, c", with at most five names.
func describeClusters(names []string) string {
	const limit = 5
	switch {
	case len(names) == 1:
		return "cluster " + names[0]
	case len(names) > limit:
		return fmt.Sprintf("%d clusters: %s, ...", len(names), strings.Join(names[:limit], ", "))
	}
	return fmt.Sprintf("%d clusters: %s", len(names), strings.Join(names, ", "))
}
