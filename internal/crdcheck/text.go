package crdcheck

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

var errNotText = errors.New("not UTF-8, nor UTF-16 with a byte order mark: save it as UTF-8, or unpack it if it is an archive")

// textReader reads a file as UTF-8 with Unix line ends.
type textReader struct {
	raw     *io.LimitedReader
	limit   int64
	decoded io.Reader
	afterCR bool
	// err is why the file could not be read to its end, as opposed to a fault in what it says.
	err error
}

func readText(in io.Reader, limit int64) *textReader {
	t := &textReader{raw: &io.LimitedReader{R: in, N: limit + 1}, limit: limit}
	// Byte order marks also turn up inside the text, where files were joined.
	innerMarks := runes.Remove(runes.Predicate(func(r rune) bool { return r == '\ufeff' }))
	t.decoded = transform.NewReader(t.raw, transform.Chain(unicode.BOMOverride(unicode.UTF8.NewDecoder()), innerMarks))
	if file, ok := in.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			t.err = t.tooLarge()
		}
	}
	return t
}

func (t *textReader) tooLarge() error {
	return fmt.Errorf("larger than the limit of %d MiB: split it into several files", t.limit>>20)
}

func (t *textReader) Read(p []byte) (n int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	// The decoder gives 4 KiB at a time, and after each read a scanner searches the whole of a long line again.
	for n < len(p) && err == nil {
		var more int
		more, err = t.decoded.Read(p[n:])
		n += more
	}
	switch {
	case bytes.IndexByte(p[:n], 0) >= 0:
		t.err = errNotText
	case t.raw.N == 0:
		t.err = t.tooLarge()
	case err != nil && !errors.Is(err, io.EOF):
		t.err = withoutPath(err)
	default:
		return len(t.withUnixLineEnds(p[:n])), err
	}
	return 0, t.err
}

// withUnixLineEnds works in place.
func (t *textReader) withUnixLineEnds(chunk []byte) []byte {
	kept := chunk[:0]
	for _, b := range chunk {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !t.afterCR:
			kept = append(kept, b)
		}
		t.afterCR = b == '\r'
	}
	return kept
}
