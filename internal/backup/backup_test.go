package backup

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	sampleHeader = Header{Format: 1, Revision: 42, Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Port: 12345}
	samplePairs  = [][2]string{{"/a", "one"}, {"/empty", ""}, {"/binary\n", "\x00\xff\n"}, {"/long", string(make([]byte, 70000))}}
)

func sample(t *testing.T) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file, sampleHeader)
	if err != nil {
		t.Fatal(err)
	}
	for _, pair := range samplePairs {
		if err := w.Add([]byte(pair[0]), []byte(pair[1])); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(file []byte) (summary Summary, pairs [][2]string, err error) {
	summary, err = Read(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), func(key, value []byte) error {
		pairs = append(pairs, [2]string{string(key), string(value)})
		return nil
	})
	return summary, pairs, err
}

func TestRoundTrip(t *testing.T) {
	summary, pairs, err := read(sample(t))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(Summary{sampleHeader, len(samplePairs)}, summary) + cmp.Diff(samplePairs, pairs); diff != "" {
		t.Error(diff)
	}
}

func TestEveryCutAndChangedByteIsRefusedBeforeAnyKey(t *testing.T) {
	file := sample(t)
	for i := range file {
		changed := slices.Clone(file)
		changed[i] ^= 1
		for how, bad := range map[string][]byte{"cut": file[:i], "changed": changed, "lengthened": append(slices.Clone(file), file[:i+1]...)} {
			if _, pairs, err := read(bad); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNotBackup) || len(pairs) > 0 {
				t.Errorf("%s at byte %d: got %d keys and %v", how, i, len(pairs), err)
			}
		}
	}
}

func TestALaterVersionIsNotCalledDamaged(t *testing.T) {
	if _, _, err := read([]byte("atoll-backup 2\nanything")); !errors.Is(err, ErrNewer) {
		t.Errorf("got %v", err)
	}
}
