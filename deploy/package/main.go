// Package builds Atoll's archives, Debian packages, krew manifest and checksums. It publishes nothing.
// The same commit, version and Go release give the same bytes.
//
//	go run ./deploy/package --version v1.2.3 --base-url https://downloads.example.com/atoll/v1.2.3
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
	"github.com/atoll-fleet/atoll/internal/atomicfile"
)

// placeholderURL lies in a domain that never resolves.
const placeholderURL = "https://downloads.invalid/atoll"

var allPlatforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

type options struct {
	outputDir, version, baseURL, maintainer string
	platforms                               []string
}

// A builder compiles the program for a platform.
type builder func(goos, goarch, version string) (pack.Program, error)

func main() {
	log.SetFlags(0)
	build := func(goos, goarch, version string) (pack.Program, error) {
		return pack.Build(pack.Atoll, goos, goarch, version)
	}
	if err := run(os.Args[1:], build, os.Stdout); err != nil && !errors.Is(err, pflag.ErrHelp) {
		log.Fatal("error: ", err)
	}
}

func run(args []string, build builder, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	// These come first, so that a wrong path does not cost a build.
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return fmt.Errorf("%w; run this from the repository's root", err)
	}
	if err := os.MkdirAll(o.outputDir, 0o755); err != nil {
		return fmt.Errorf("--output-dir: %w", err)
	}
	// Nothing is written until all is built: a new file in the checkout would change the version of the next build.
	files, err := assemble(o, license, build)
	if err != nil {
		return err
	}
	for _, file := range files {
		path := filepath.Join(o.outputDir, file.Name)
		if err := atomicfile.Write(path, file.Content); err != nil {
			return err
		}
		if err := os.Chmod(path, os.FileMode(file.Mode)); err != nil {
			return err
		}
		fmt.Fprintln(out, path)
	}
	if o.baseURL == placeholderURL {
		fmt.Fprintf(out, "Nothing was published, and %s names a placeholder address: give --base-url for a real one.\n", krewManifestName)
	} else {
		fmt.Fprintf(out, "Nothing was published: %s expects the archives under %s.\n", krewManifestName, o.baseURL)
	}
	return nil
}

func parse(args []string) (o options, err error) {
	flags := pflag.NewFlagSet("go run ./deploy/package", pflag.ContinueOnError)
	flags.StringVar(&o.outputDir, "output-dir", "dist", "the folder to write into")
	flags.StringSliceVar(&o.platforms, "platform", allPlatforms, "the platforms to build for")
	flags.StringVar(&o.version, "version", "", "the version, such as v1.2.3 (default: the commit's tag, or a pseudo-version)")
	flags.StringVar(&o.baseURL, "base-url", placeholderURL, "the URL under which you will put the archives, for the krew manifest")
	flags.StringVar(&o.maintainer, "maintainer", "The Atoll authors", "the Debian packages' maintainer, as NAME <ADDRESS>")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; name platforms with --platform, and the folder with --output-dir", flags.Arg(0))
	}
	known := strings.Join(allPlatforms, ", ")
	if len(o.platforms) == 0 {
		return o, fmt.Errorf("--platform is empty; choose among %s", known)
	}
	for _, platform := range o.platforms {
		if !slices.Contains(allPlatforms, platform) {
			return o, fmt.Errorf("--platform %q is unknown; choose among %s", platform, known)
		}
	}
	o.platforms = slices.Compact(slices.Sorted(slices.Values(o.platforms)))
	if base, err := url.Parse(o.baseURL); err != nil || base.Scheme != "https" && base.Scheme != "http" || base.Host == "" || strings.ContainsAny(o.baseURL, "?#") {
		return o, fmt.Errorf("--base-url %q is not the URL of a folder, such as https://downloads.example.com/atoll", o.baseURL)
	}
	if strings.TrimSpace(o.maintainer) == "" || strings.ContainsFunc(o.maintainer, unicode.IsControl) {
		return o, errors.New("--maintainer needs one line, as NAME <ADDRESS>")
	}
	return o, pack.CheckVersion(o.version)
}
