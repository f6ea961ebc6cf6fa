package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// standIn spares the tests six builds of Atoll. .ci/package builds and runs the real one.
func standIn(goos, goarch, version string) (pack.Program, error) {
	return pack.Program{Content: []byte("a program for " + goos + "/" + goarch), Version: version}, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// packaged makes a release, and changes into its folder.
func packaged(t *testing.T, root string, args ...string) {
	t.Helper()
	t.Chdir(root)
	dir := t.TempDir()
	must(t, run(append(args, "--output-dir", dir, "--version", "v1.2.3-rc.1"), standIn, io.Discard))
	t.Chdir(dir)
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.Command(testenv.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, text)
	}
	return string(text)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestTheChecksumsCoverEveryFileAndRepeat(t *testing.T) {
	root := testenv.Root(t)
	packaged(t, root)
	first := read(t, checksumsName)
	want := `atoll.yaml: OK
atoll_1.2.3-rc.1_amd64.deb: OK
atoll_1.2.3-rc.1_arm64.deb: OK
atoll_1.2.3-rc.1_darwin_amd64.tar.gz: OK
atoll_1.2.3-rc.1_darwin_arm64.tar.gz: OK
atoll_1.2.3-rc.1_linux_amd64.tar.gz: OK
atoll_1.2.3-rc.1_linux_arm64.tar.gz: OK
atoll_1.2.3-rc.1_windows_amd64.zip: OK
atoll_1.2.3-rc.1_windows_arm64.zip: OK
`
	t.Setenv("LC_ALL", "C")
	if diff := cmp.Diff(want, output(t, "sha256sum", "--check", "--strict", checksumsName)); diff != "" {
		t.Error(diff)
	}
	packaged(t, root, "--platform", "windows/arm64", "--platform", strings.Join(allPlatforms, ","))
	if diff := cmp.Diff(first, read(t, checksumsName)); diff != "" {
		t.Errorf("a second run, with the platforms in another order, differs:\n%s", diff)
	}
}

func TestTheKrewManifestLeadsToEachPlatformsProgram(t *testing.T) {
	const base = "https://example.com/v1/"
	packaged(t, testenv.Root(t), "--base-url", base)
	var manifest struct {
		Spec struct {
			Version   string
			Platforms []struct {
				URI, SHA256, Bin string
				Selector         struct{ MatchLabels struct{ OS, Arch string } }
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, krewManifestName)), &manifest))
	if manifest.Spec.Version != "v1.2.3-rc.1" || len(manifest.Spec.Platforms) != len(allPlatforms) {
		t.Fatalf("the manifest is %+v", manifest)
	}
	for _, p := range manifest.Spec.Platforms {
		name, on := strings.TrimPrefix(p.URI, base), p.Selector.MatchLabels
		if !strings.Contains(read(t, checksumsName), p.SHA256+"  "+name+"\n") {
			t.Errorf("%s does not have the checksum %s", p.URI, p.SHA256)
		}
		unpacked := os.DirFS(".")
		if on.OS == "windows" {
			text := read(t, name)
			archive, err := zip.NewReader(strings.NewReader(text), int64(len(text)))
			must(t, err)
			unpacked = archive
		} else if complaints := output(t, "tar", "-xzf", name); complaints != "" {
			t.Errorf("tar says of %s: %s", name, complaints)
		}
		program, err := fs.ReadFile(unpacked, p.Bin)
		must(t, err)
		info, err := fs.Stat(unpacked, p.Bin)
		must(t, err)
		license, err := fs.ReadFile(unpacked, "LICENSE")
		must(t, err)
		if string(program) != "a program for "+on.OS+"/"+on.Arch || info.Mode()&0o100 == 0 || strings.HasSuffix(p.Bin, ".exe") != (on.OS == "windows") {
			t.Errorf("%s has %s as %v with %q", name, p.Bin, info.Mode(), program)
		}
		if !bytes.Contains(license, []byte("Apache License")) {
			t.Errorf("%s lacks the licence", name)
		}
	}
}

var everyPlatform = flag.Bool("every-platform", false, "also compile the tiny program for other platforms, which takes a while on a cold cache")

func TestABuildHasItsPlatformAndVersion(t *testing.T) {
	here := runtime.GOOS + "/" + runtime.GOARCH
	platforms := []string{here}
	if *everyPlatform {
		platforms = allPlatforms
	}
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		program, err := pack.Build("./testdata/tiny", goos, goarch, "v1.2.3")
		must(t, err)
		if got := program.Settings["GOOS"] + "/" + program.Settings["GOARCH"]; got != platform || program.Settings["CGO_ENABLED"] != "0" {
			t.Errorf("the build for %s has %v", platform, program.Settings)
		}
		if platform == here {
			path := filepath.Join(t.TempDir(), target{os: goos}.programName())
			must(t, os.WriteFile(path, program.Content, 0o700))
			if got, err := exec.Command(path).CombinedOutput(); err != nil || string(got) != "v1.2.3\n" {
				t.Errorf("the program says %q: %v", got, err)
			}
		}
	}
}

func TestDpkgReadsTheDebs(t *testing.T) {
	packaged(t, testenv.Root(t), "--platform", "linux/amd64,linux/arm64")
	for _, arch := range []string{"amd64", "arm64"} {
		deb := "atoll_1.2.3-rc.1_" + arch + ".deb"
		if got, want := output(t, "dpkg-deb", "--show", "--showformat", "${Package} ${Version} ${Architecture}", deb), "atoll 1.2.3~rc.1 "+arch; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		output(t, "dpkg-deb", "--extract", deb, arch)
		for path, want := range map[string]string{
			"usr/bin/atoll":                                  "a program for linux/" + arch,
			"usr/bin/kubectl-atoll":                          "a program for linux/" + arch,
			"usr/bin/kubectl_complete-atoll":                 "a program for linux/" + arch,
			"usr/share/doc/atoll/copyright":                  "Apache License",
			"usr/share/bash-completion/completions/atoll":    "-F __start_atoll atoll",
			"usr/share/zsh/vendor-completions/_atoll":        "#compdef atoll",
			"usr/share/fish/vendor_completions.d/atoll.fish": "complete -c atoll",
		} {
			if !strings.Contains(read(t, filepath.Join(arch, path)), want) {
				t.Errorf("%s of %s lacks %q", path, deb, want)
			}
		}
	}
}

func TestDpkgOrdersVersionsAsGoDoes(t *testing.T) {
	rising := []string{"v0.0.0-20260102030405-abcdef123456", "v1.2.3-rc.1", "v1.2.3", "v1.2.3+my-build", "v1.2.4-0.20260102030405-abcdef123456+dirty", "v1.2.4", "v1.10.0"}
	for i := range len(rising) - 1 {
		if complaints := output(t, "dpkg", "--compare-versions", debianVersion(rising[i]), "lt", debianVersion(rising[i+1])); complaints != "" {
			t.Error(complaints)
		}
	}
}

func TestAFailureLeavesNoFile(t *testing.T) {
	t.Chdir(testenv.Root(t))
	failLate := func(goos, goarch, version string) (pack.Program, error) {
		if goos == "windows" {
			return pack.Program{}, errors.New("it does not compile")
		}
		return standIn(goos, goarch, version)
	}
	for args, want := range map[string]string{
		"--version v1.0.0":              "does not compile",
		"--platform linux/amd64":        "give one with --version",
		"--version 1.0.0":               "such as v1.2.3",
		"--version v1.0.0/../x":         "such as v1.2.3",
		"--platform linux":              "choose among linux/amd64",
		"--platform=":                   "is empty",
		"--base-url example.com":        "--base-url",
		"--base-url https://a.test/?to": "--base-url",
		"--maintainer=":                 "--maintainer",
		"linux/amd64":                   "not a flag",
	} {
		dir := t.TempDir()
		if err := run(append(strings.Fields(args), "--output-dir", dir), failLate, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", args, err, want)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s left %v", args, left)
		}
	}
}
