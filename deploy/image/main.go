// Image builds Atoll's container image as an OCI archive, with no container engine and no base image.
// The same commit, version and Go release give the same bytes.
//
//	go run ./deploy/image --output atoll.tar --arch amd64,arm64
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"github.com/spf13/pflag"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
	"github.com/atoll-fleet/atoll/internal/atomicfile"
	"github.com/atoll-fleet/atoll/internal/manifests"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, pflag.ErrHelp) {
		log.Fatal("error: ", err)
	}
}

func run(args []string, out io.Writer) error {
	flags := pflag.NewFlagSet("go run ./deploy/image", pflag.ContinueOnError)
	output := flags.StringP("output", "o", "atoll.tar", "the archive to write")
	tag := flags.StringP("tag", "t", manifests.DefaultImage, "the name that the image gets when it is loaded")
	architectures := flags.StringSlice("arch", []string{"amd64"}, "the architectures to build for, as GOARCH names them")
	binaries := flags.StringArray("binary", nil, "pack this binary, built for Linux without cgo, and build none (repeatable, once for each architecture)")
	version := flags.String("version", "", "what 'atoll version' says in the image (default: the commit's tag, or a pseudo-version)")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("%q is not a flag; name the archive with --output", flags.Arg(0))
	}
	if len(*binaries) > 0 && flags.Changed("arch") || len(*architectures) == 0 {
		return errors.New("give either --arch or --binary, which tells its own architecture")
	}
	if len(*binaries) > 0 && *version != "" {
		return errors.New("give either --version or --binary, which has its version built in")
	}
	if err := pack.CheckVersion(*version); err != nil {
		return err
	}
	parsed, err := reference.ParseDockerRef(*tag)
	name, isTagged := parsed.(reference.NamedTagged)
	if err != nil || !isTagged {
		return fmt.Errorf("--tag %q is not a name such as registry.example.com/atoll:1", *tag)
	}
	// The archive is opened first, so that a wrong path does not cost a build.
	var top digest.Digest
	err = atomicfile.Replace(*output, func(w io.Writer) error {
		programs, err := collect(*binaries, readProgram)
		if len(*binaries) == 0 {
			programs, err = collect(*architectures, func(architecture string) (program, error) { return buildProgram(architecture, *version) })
		}
		if err == nil {
			top, err = writeArchive(w, name, programs)
		}
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s holds %s@%s\n", *output, name, top)
	return nil
}

func collect(sources []string, get func(string) (program, error)) ([]program, error) {
	var programs []program
	for _, source := range sources {
		next, err := get(source)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(programs, func(p program) bool { return p.platform.Architecture == next.platform.Architecture }) {
			return nil, fmt.Errorf("the architecture %s is there twice; give each once", next.platform.Architecture)
		}
		programs = append(programs, next)
	}
	return programs, nil
}
