// Package backup reads and writes the file of 'atoll backup'.
//
// The file is a line that names it and its version, a line of JSON (the Header), a Zstandard stream,
// and the SHA-256 of all that. The stream is keys and values in turn, each after its length as a uvarint.
package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	magic   = "atoll-backup "
	version = 1
)

// Header says what was backed up.
type Header struct {
	// Format is that of the keys and values, as opposed to the version of the file around them.
	Format   int       `json:"format"`
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	// Port lets a restored hub be found where the old one was.
	Port int `json:"port,omitempty"`
}

// Summary describes a whole file.
type Summary struct {
	Header
	Keys int
}

// Writer writes one backup.
type Writer struct {
	file    io.Writer
	sum     hash.Hash
	zstd    *zstd.Encoder
	stream  *bufio.Writer
	summary Summary
}

// NewWriter starts a backup, which is whole only after Close.
func NewWriter(file io.Writer, header Header) (*Writer, error) {
	w := &Writer{file: file, sum: sha256.New(), summary: Summary{Header: header}}
	summed := io.MultiWriter(file, w.sum)
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(summed, "%s%d\n%s\n", magic, version, text); err != nil {
		return nil, err
	}
	if w.zstd, err = zstd.NewWriter(summed, zstd.WithEncoderConcurrency(1)); err != nil {
		return nil, err
	}
	w.stream = bufio.NewWriter(w.zstd)
	return w, nil
}

// Add writes one key.
func (w *Writer) Add(key, value []byte) error {
	w.summary.Keys++
	for _, field := range [][]byte{key, value} {
		_, _ = w.stream.Write(binary.AppendUvarint(nil, uint64(len(field)))) // the next write repeats an error
		if _, err := w.stream.Write(field); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the backup, but does not close the file.
func (w *Writer) Close() (Summary, error) {
	err := w.stream.Flush()
	if err == nil {
		err = w.zstd.Close()
	}
	if err == nil {
		_, err = w.file.Write(w.sum.Sum(nil))
	}
	return w.summary, err
}
