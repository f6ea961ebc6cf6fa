// Generate writes the references for commands and fields into the folder that it is given.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/atoll-fleet/atoll/internal/cli"
	"github.com/atoll-fleet/atoll/internal/reference"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal("error: ", err)
	}
}

func generate(dir string) error {
	kinds, err := reference.Kinds()
	if err != nil {
		return err
	}
	fields, err := reference.Fields(kinds)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "fields.md"), []byte(fields), 0o644),
		os.WriteFile(filepath.Join(dir, "commands.md"), []byte(reference.Commands(cli.Commands())), 0o644),
	)
}
