package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	goruntime "runtime"

	"github.com/klauspost/compress/gzip"

	"github.com/atoll-fleet/atoll/internal/load"
)

const (
	// batchBytes is how much text is decoded in one piece.
	batchBytes = 256 << 10
	// maxDecoders is about as many as one splitter can keep busy.
	maxDecoders = 6
)

var errTooLarge = fmt.Errorf("the snapshot is larger than the limit of %d GiB; 'atoll snapshot' writes a much smaller one", MaxBytes>>30)

// task decodes a piece of the input.
type task func(*decoder) []entry

// decodeStream cuts an input into pieces, decodes several at once, and passes the results to take in their order.
func decodeStream(ctx context.Context, input io.Reader, take func(entry) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches := make(chan chan []entry, min(goruntime.GOMAXPROCS(0), maxDecoders))
	go func() {
		defer close(batches)
		s := splitter{ctx: ctx, batches: batches, line: 1}
		if err := s.split(input); err != nil {
			s.add(0, func(*decoder) []entry { return []entry{{err: err}} })
		}
		s.flush()
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case batch, more := <-batches:
			if !more {
				return ctx.Err()
			}
			for _, e := range <-batch {
				if err := take(e); err != nil {
					return err
				}
			}
		}
	}
}

// splitter finds where objects and the items of lists end, without parsing them.
type splitter struct {
	ctx     context.Context
	batches chan<- chan []entry
	in      *bufio.Reader
	line    int
	tasks   []task
	size    int
}

func (s *splitter) add(size int, t task) {
	s.tasks = append(s.tasks, t)
	const leastSize = 256 // an entry costs memory however short its text
	if s.size += max(size, leastSize); s.size >= batchBytes {
		s.flush()
	}
}

func (s *splitter) flush() {
	tasks, batch := s.tasks, make(chan []entry, 1)
	s.tasks, s.size = nil, 0
	select {
	case <-s.ctx.Done():
	case s.batches <- batch:
		go func() {
			var d decoder
			var entries []entry
			for _, t := range tasks {
				entries = append(entries, t(&d)...)
			}
			batch <- entries
		}()
	}
}

var (
	// betweenDocuments matches blank lines, comments, and the marks that programs leave at the ends of files.
	betweenDocuments = regexp.MustCompile(`^(\x{FEFF}|\x1a|[ \t]*(#[^\r\n]*)?[\r\n]|[ \t]+$|(---|\.\.\.)([ \t]+|\r?\n|\r|$)|%YAML.*)`)
	jsonStart        = regexp.MustCompile(`^\s*(\[\s*)?(\{\s*["}]|\])`)
)

func (s *splitter) split(input io.Reader) (err error) {
	if s.in, err = openText(s.ctx, input); err != nil {
		return position{}.faultf("%w", err)
	}
	for {
		const lookahead = 512
		head, peekErr := s.in.Peek(lookahead)
		switch {
		case peekErr != nil && !errors.Is(peekErr, io.EOF):
			return position{}.faultf("%w", peekErr)
		case len(head) == 0:
			return nil
		case jsonStart.Match(head):
			err = s.jsonDocument()
		case betweenDocuments.Match(head):
			s.discard(head[:len(betweenDocuments.Find(head))])
		default:
			err = s.yamlDocument()
		}
		if err != nil {
			return err
		}
	}
}

// discard moves past text that has been peeked at.
func (s *splitter) discard(text []byte) {
	s.line += bytes.Count(text, []byte("\n"))
	_, _ = s.in.Discard(len(text)) // it is in the buffer
}

func (p position) objectTooLarge() error {
	return p.faultf("the object is larger than the limit of %d MiB; a longer list must be JSON, or YAML laid out as kubectl does", MaxObjectBytes>>20)
}

// openText undoes gzip and wide encodings.
func openText(ctx context.Context, input io.Reader) (*bufio.Reader, error) {
	if file, is := input.(fs.File); is {
		if info, err := file.Stat(); err == nil && info.Size() > MaxBytes {
			return nil, errTooLarge
		}
	}
	guarded := func(r io.Reader) *bufio.Reader {
		return bufio.NewReaderSize(&guard{ctx: ctx, in: r, left: MaxBytes}, 64<<10)
	}
	text := guarded(input)
	// A guard repeats its error, so the splitter meets any that Peek does.
	head, _ := text.Peek(4)
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(text)
		if err != nil {
			return nil, fmt.Errorf("the gzip header is damaged or cut short: %w", err)
		}
		text = guarded(unzipped)
		head, _ = text.Peek(4)
	}
	if wide, _ := load.WideEncoding(head); wide != nil {
		text = guarded(wide.NewDecoder().Reader(text))
		head, _ = text.Peek(4)
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return nil, errors.New("a NUL byte shows that this is not text; give JSON or YAML, plain or compressed with gzip")
	}
	return text, nil
}

// guard ends a stream that is too long or no longer wanted, and repeats the error that ended it.
type guard struct {
	ctx  context.Context
	in   io.Reader
	left int64
	err  error
}

func (g *guard) Read(buffer []byte) (n int, err error) {
	if g.err == nil {
		g.err = g.ctx.Err()
	}
	if g.err != nil {
		return 0, g.err
	}
	n, g.err = g.in.Read(buffer)
	if g.left -= int64(n); g.left < 0 {
		g.err = errTooLarge
	} else if errors.Is(g.err, io.ErrUnexpectedEOF) {
		g.err = errors.New("the data ends too early; is it cut short?")
	}
	return n, g.err
}
