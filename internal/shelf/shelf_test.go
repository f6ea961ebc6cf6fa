package shelf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/repository"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
)

func TestWhereAChartIsFound(t *testing.T) {
	repo, cache, dir := charts.Repository(t, charts.Options{}, charts.Shop(t, "1.0.0")), t.TempDir(), t.TempDir()
	for name, text := range map[string][]byte{"shop-1.5.0.tgz": charts.Shop(t, "1.5.0"), "unrelated.tgz": []byte("junk")} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(s Shelf, version, want string, downloads int32) {
		t.Helper()
		hc := &appsapi.HelmChart{Spec: appsapi.HelmChartSpec{Repository: repo.URL, Chart: "shop", Version: version, TargetNamespace: "ns"}}
		hc.Name = "shop"
		template, err := fleet.NewChart(hc, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		s.Cache, s.Warn = cache, func(format string, args ...any) { got += fmt.Sprintf(format, args...) }
		s.Credentials = func(string, appsapi.HelmChartSpec) (repository.Credentials, error) {
			return repository.Credentials{}, nil
		}
		s.Stock(t.Context(), fleet.State{Templates: []*fleet.Template{template}})
		pin, found := template.Chart.Pin(hc.Spec.Source())
		if got += fmt.Sprintf("%t <%s> %s", found, pin.Resolved, pin.Error); !strings.Contains(got, want) || repo.Downloads.Load() != downloads {
			t.Errorf("%s: got %q after %d downloads, want %q after %d", version, got, repo.Downloads.Load(), want, downloads)
		}
	}
	expect(Shelf{Lazy: true}, "1.0.0", "false", 0)
	expect(Shelf{Offline: true}, "1.0.0", "with --offline", 0)
	expect(Shelf{Dirs: []string{dir}}, "1.x", "<1.5.0>", 0)
	expect(Shelf{Dirs: []string{charts.Folder(t, charts.ShopFiles(t, "3.0.0"))}}, "", "<3.0.0>", 0)
	expect(Shelf{Dirs: []string{filepath.Join(dir, "typo")}}, "1.0.0", "--chart-dir: open", 0)
	expect(Shelf{Dirs: []string{dir}}, "1.0.0", "<1.0.0>", 1)
	expect(Shelf{}, "1.0.0", "<1.0.0>", 1)

	repo.Add(t, charts.Shop(t, "1.1.0"))
	expect(Shelf{Offline: true}, "1.x", "<1.0.0>", 1)
	expect(Shelf{}, "1.x", "<1.1.0>", 2)
	repo.Down.Store(true)
	expect(Shelf{}, "1.x", "from the cache, at version 1.1.0", 2)
	expect(Shelf{}, "2.0.0", "--chart-dir takes a copy", 2)
}
