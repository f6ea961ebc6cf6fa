package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// maxField is far above what etcd stores, and keeps a wrong length from exhausting memory.
const maxField = 64 << 20

var (
	// ErrNotBackup means that the file is something else.
	ErrNotBackup = errors.New("it is not a file that 'atoll backup' wrote")
	// ErrDamaged means that the file was cut short or changed.
	ErrDamaged = errors.New("the backup is damaged or cut short; use another copy")
	// ErrNewer means that a later release wrote the file.
	ErrNewer = errors.New("a newer release of Atoll wrote the backup; restore it with that release")
)

// LooksLike tells whether the file begins as a backup does.
func LooksLike(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // only read
	_, err = readVersion(file)
	return err == nil
}

// Read checks the file's checksum, and then calls visit with each key and value.
func Read(file *io.SectionReader, visit func(key, value []byte) error) (Summary, error) {
	size := file.Size()
	var summary Summary
	if found, err := readVersion(file); err != nil {
		return summary, err
	} else if found > version {
		return summary, ErrNewer
	}
	if err := checkSum(file, size); err != nil {
		return summary, err
	}
	body := bufio.NewReader(io.NewSectionReader(file, 0, size-sha256.Size))
	_, _ = body.ReadSlice('\n') // the version, read above
	if header, err := body.ReadSlice('\n'); err != nil || json.Unmarshal(header, &summary.Header) != nil || summary.Format < 1 {
		return summary, ErrDamaged
	}
	decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return summary, err
	}
	defer decoder.Close()
	stream := bufio.NewReader(decoder)
	for ; ; summary.Keys++ {
		if _, err := stream.Peek(1); errors.Is(err, io.EOF) {
			return summary, nil
		}
		key, keyErr := readField(stream)
		value, valueErr := readField(stream)
		if keyErr != nil || valueErr != nil {
			return summary, ErrDamaged
		}
		if err := visit(key, value); err != nil {
			return summary, err
		}
	}
}

func readVersion(file io.ReaderAt) (int, error) {
	start := make([]byte, len(magic)+10)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	rest, isBackup := strings.CutPrefix(string(start[:n]), magic)
	if !isBackup {
		return 0, ErrNotBackup
	}
	number, _, _ := strings.Cut(rest, "\n")
	found, err := strconv.Atoi(number)
	if err != nil {
		return 0, ErrDamaged
	}
	return found, nil
}

func checkSum(file io.ReaderAt, size int64) error {
	if size < sha256.Size {
		return ErrDamaged
	}
	sum, stated := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size-sha256.Size)); err != nil {
		return err
	}
	if _, err := file.ReadAt(stated, size-sha256.Size); err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), stated) {
		return ErrDamaged
	}
	return nil
}

func readField(stream *bufio.Reader) ([]byte, error) {
	length, err := binary.ReadUvarint(stream)
	if err != nil {
		return nil, err
	}
	if length > maxField {
		return nil, fmt.Errorf("a field of %d bytes", length)
	}
	field := make([]byte, length)
	_, err = io.ReadFull(stream, field)
	return field, err
}
