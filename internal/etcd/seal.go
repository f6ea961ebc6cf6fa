package etcd

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/atoll-fleet/atoll/internal/atomicfile"
)

// The database has no checksums of its own, so a changed byte inside a value would go unseen.
// A clean stop therefore leaves a checksum of the whole file: the seal.

func sealPath(dir string) string { return filepath.Join(dir, "db.crc32c") }

func seal(dir string) error {
	sum, err := checksum(dir)
	if err != nil {
		return err
	}
	return atomicfile.Write(sealPath(dir), []byte(sum))
}

func checkSeal(dir string) error {
	sealed, err := os.ReadFile(sealPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	sum, err := checksum(dir)
	if err == nil && sum != string(sealed) {
		return fmt.Errorf("it has changed since the hub stopped (if you changed it on purpose, delete %s)", sealPath(dir))
	}
	return err
}

// unseal comes before any change to the database.
func unseal(dir string) error {
	if err := os.Remove(sealPath(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	atomicfile.SyncDir(dir)
	return nil
}

func checksum(dir string) (string, error) {
	file, err := os.Open(datadir.ToBackendFileName(dir))
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // only read
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%08x\n", sum.Sum32()), err
}
