package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/history"
)

func TestHistoryOfALargeFleetStaysShort(t *testing.T) {
	report, common := &history.Report{}, &history.Change{Cause: "for all"}
	for i := range 10000 {
		entry := history.Entry{Name: fmt.Sprintf("c%04d", i), Number: 1}
		report.Changes = append(report.Changes, &history.Change{Cause: "for " + entry.Name, Clusters: []history.Entry{entry}})
		entry.Number, entry.Current, entry.Held = int64(2+i%2), true, i < 5000
		common.Clusters = append(common.Clusters, entry)
	}
	report.Changes = append(report.Changes, common)
	var out strings.Builder
	if err := printHistory(&out, report, true, time.Now()); err != nil || out.Len() > 4000 {
		t.Fatalf("printed %d bytes: %v", out.Len(), err)
	}
	for _, want := range []string{"2-3", "c0000 and 9999 more", "current, held (5000)", "9981 earlier changes", "and 4990 more"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("missed %q in:\n%s", want, &out)
		}
	}
}
