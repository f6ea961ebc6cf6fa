// Command atoll distributes applications to fleets of Kubernetes clusters.
package main

import (
	"os"

	"github.com/atoll-fleet/atoll/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
