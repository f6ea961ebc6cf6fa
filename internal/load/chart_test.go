package load

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
)

func TestChartsInTheInput(t *testing.T) {
	helmChart := func(fields string) string {
		return "{apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, metadata: {name: mine}, spec: {chart: shop, targetNamespace: x, " + fields + "}}"
	}
	files := map[string]string{
		"old.tgz": string(charts.Shop(t, "0.9.0")), "junk.tgz": "junk", "large.tgz": "",
		"local.yaml": helmChart("repo: 'local://'"), "ranged.yaml": helmChart("repo: 'local://', version: 0.x"), "remote.yaml": helmChart("repo: 'https://charts.invalid'"),
		"pull.yaml":      helmChart("repo: 'https://charts.invalid', chartPullSecret: {name: pull}") + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: pull}}",
		"app/local.yaml": helmChart("repo: 'local://'"), "plain/map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
	}
	files["login.yaml"], files["odd/Chart.yaml"] = helmChart("repo: 'https://me:secret@charts.invalid'"), "{name: My_Shop, version: 1.0.0}"
	files["cut.tgz"] = files["old.tgz"][:200]
	for name, text := range charts.ShopFiles(t, "1.0.0") {
		files["app/shop/"+name], files["plain/shop/"+name] = text, text
	}
	root := charts.Folder(t, files)
	if err := os.Truncate(filepath.Join(root, "large.tgz"), 1<<30); err != nil {
		t.Fatal(err)
	}
	for paths, want := range map[string]string{
		"app/shop":                     "HelmChart ns/shop to ns at 1.0.0;",
		"old.tgz":                      "HelmChart ns/shop to ns at 0.9.0;",
		"app":                          "HelmChart ns/mine to x at 1.0.0;",
		"app app/shop":                 "HelmChart ns/mine to x at 1.0.0;",
		"ranged.yaml old.tgz app/shop": "HelmChart ns/mine to x at 0.9.0;",
		"local.yaml old.tgz app/shop":  "are chart shop; give one",
		"ranged.yaml app/shop":         "spec.version is 0.x, but",
		"local.yaml":                   "the input has no chart named shop",
		"remote.yaml app/shop":         "passed over, since HelmChart ns/mine takes it from a repository",
		"plain":                        "the chart is passed over; to install it",
		"pull.yaml":                    "Secret ns/pull is the pull secret of HelmChart ns/mine",
		"app/shop/Chart.yaml":          "give its folder",
		"junk.tgz":                     "junk.tgz: this is no chart",
		"cut.tgz":                      "the archive is cut short",
		"login.yaml":                   "spec.repo holds a user name or password",
		"odd":                          "a release cannot be named My_Shop",
		"large.tgz":                    "over the limit of 16 MiB",
	} {
		options := Options{Namespace: "ns"}
		for path := range strings.FieldsSeq(paths) {
			options.Paths = append(options.Paths, filepath.Join(root, path))
		}
		set, err := Load(options)
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Join(set.Warnings, "; ")
			for _, object := range set.Objects {
				if hc, is := object.Typed.(*appsapi.HelmChart); is && object.Chart != nil && "sha256:"+strings.TrimPrefix(hc.Spec.Repository, "local://") == object.Chart.Digest {
					got += fmt.Sprintf("%s to %s at %s;", object.Ref, hc.Spec.TargetNamespace, object.Chart.Version)
				}
			}
		}
		if exact := strings.HasSuffix(want, ";"); exact && got != want || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", paths, got, want)
		}
	}
}

func TestABrokenChartIsReportedOnce(t *testing.T) {
	for _, file := range []string{"Chart.yaml", "values.yaml"} {
		root := charts.Folder(t, map[string]string{
			"mine.yaml":       "{apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, metadata: {name: mine}, spec: {chart: shop, targetNamespace: x, repo: 'local://'}}",
			"shop/Chart.yaml": "{name: shop, version: 1.0.0}",
		})
		if err := os.WriteFile(filepath.Join(root, "shop", file), []byte("["), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, paths := range [][]string{{root}, {filepath.Join(root, "mine.yaml"), filepath.Join(root, "shop")}} {
			_, err := Load(Options{Namespace: "ns", Paths: paths})
			if got := fmt.Sprint(err); !strings.Contains(got, "cannot load "+file) || strings.Contains(got, "\n") {
				t.Errorf("a broken %s in %v gives %s", file, paths, got)
			}
		}
	}
}
