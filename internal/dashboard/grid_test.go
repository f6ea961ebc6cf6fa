package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

func member(name, region, notReady string) Cluster {
	return Cluster{Cluster: fleet.Cluster{Name: name, Labels: map[string]string{"region": region}, NotReady: notReady}}
}

func application(name string, newest int64, clusters ...appsapi.ClusterStatus) Application {
	return Application{Ref: appsapi.SubscriptionRef{Namespace: "team", Name: name}, Status: appsapi.SubscriptionStatus{Revision: newest, Clusters: clusters}}
}

func gridOf(t *testing.T, f *Fleet, parameters string) *gridView {
	t.Helper()
	query, _ := url.ParseQuery(parameters)
	filter, err := parseFilter(query)
	if err != nil {
		t.Fatal(err)
	}
	return newIndex(f).grid(filter, query, nil)
}

func TestFiltersNarrowRowsAndColumns(t *testing.T) {
	f := &Fleet{
		Clusters: []Cluster{member("bare", "eu", ""), member("east", "us", ""), member("gone", "us", "no answer"), member("west", "eu", "")},
		Applications: []Application{
			application("cart", 2, appsapi.ClusterStatus{Name: "east", State: appsapi.StateReady, Revision: 2, Pending: []string{"x"}},
				appsapi.ClusterStatus{Name: "west", State: appsapi.StateHeld, Revision: 1}),
			application("idle", 0),
			application("web", 1, appsapi.ClusterStatus{Name: "west", State: appsapi.StateFailed, Revision: 1}, appsapi.ClusterStatus{Name: "unlisted", State: "FromALaterRelease"}),
		},
	}
	for query, want := range map[string]string{
		"":                       "west gone unlisted bare east | cart idle web",
		"sort=name":              "bare east gone unlisted west | cart idle web",
		"q=EAST":                 "east | cart",
		"q=cart":                 "west east | cart",
		"q=cart+region%3Deu":     "west | cart",
		"q=idle":                 "| idle",
		"l=region+in+(eu)":       "west bare | cart web",
		"state=failed":           "west | web",
		"state=behind,pending":   "west east | cart",
		"state=unreachable":      "gone |",
		"state=waiting":          "unlisted west | cart web",
		"subscription=team/cart": "west east | cart",
	} {
		var got []string
		view := gridOf(t, f, query)
		for _, row := range view.Rows {
			got = append(got, row.Name)
		}
		got = append(got, "|")
		for _, column := range view.Columns {
			got = append(got, strings.TrimPrefix(column.Name, "team/"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("?%s: want %s, got %v", query, want, got)
		}
	}
	if got := fmt.Sprint(gridOf(t, f, "state=failed&l=region%3Deu").Counts); got != "map[behind:1 failed:1 pending:0 progressing:0 ready:0 unreachable:0 waiting:1]" {
		t.Errorf("the counts should heed the selector and not the state, but are %s", got)
	}
}

// crowd gives every application to every cluster. It fails in each thousandth.
func crowd(clusters, applications int) *Fleet {
	f := &Fleet{}
	statuses := make([]appsapi.ClusterStatus, clusters)
	for i := range statuses {
		f.Clusters = append(f.Clusters, member(fmt.Sprintf("store-%05d", i), fmt.Sprint("r", i%20), ""))
		if statuses[i] = (appsapi.ClusterStatus{Name: f.Clusters[i].Name, State: appsapi.StateReady, Revision: 1}); i%1000 == 999 {
			statuses[i].State = appsapi.StateFailed
		}
	}
	for i := range applications {
		f.Applications = append(f.Applications, application(fmt.Sprintf("app-%03d", i), 1, statuses...))
	}
	return f
}

func TestAPageIsSmallWhateverTheFleet(t *testing.T) {
	f := crowd(10_000, 13)
	view := gridOf(t, f, "")
	if text, _ := json.Marshal(view); len(text) > 100<<10 || view.Rows[0].Name != "store-00999" || view.Counts["ready"] != 13*9990 {
		t.Errorf("got %d bytes that start with %s, and the counts %v", len(text), view.Rows[0].Name, view.Counts)
	}
	last := gridOf(t, f, "page=999&columns=2&sort=name")
	if last.RowPage.Number != 200 || last.Rows[rowsPerPage-1].Name != "store-09999" || len(last.Columns) != 1 {
		t.Errorf("want the last of both pages, got %+v and %+v", last.RowPage, last.ColumnPage)
	}
}

// BenchmarkGrid answers a request for 10,000 clusters that each have 50 applications.
func BenchmarkGrid(b *testing.B) {
	v := newVisitor(b, crowd(10_000, 50))
	session := v.signIn(b)
	for _, query := range []string{"page=100", "q=store-042", "l=region+in+(r1,r2)&state=ready"} {
		b.Run(query, func(b *testing.B) {
			v.send(http.MethodGet, "/api/grid", session) // waits for the first reading
			for b.Loop() {
				if answer := v.send(http.MethodGet, "/api/grid?"+query, session); answer.Code != http.StatusOK {
					b.Fatal(answer.Body)
				}
			}
		})
	}
}
