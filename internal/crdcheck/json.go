package crdcheck

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// jsonSpace may stand between values. Whether a decoder has dropped it from its buffer depends on the version of Go.
const jsonSpace = " \t\r\n"

// errStopped unwinds the reading once nobody wants another document.
var errStopped = errors.New("stopped")

// jsonStream copies each JSON document of a stream, and hands on a long list in batches.
type jsonStream struct {
	in      io.Reader
	decoder *json.Decoder
	yield   func(document) bool
	// text is the present document, less the items that were already handed on.
	text []byte
	// linesRead and bytesRead count what the decoder has taken, the latter since the last document or batch.
	linesRead, bytesRead int
}

func jsonDocuments(in io.Reader, yield func(document) bool) {
	s := &jsonStream{in: in, yield: yield}
	s.decoder = json.NewDecoder(s)
	s.decoder.UseNumber()
	for {
		if s.decoder.More() && s.yamlFollows() {
			rest, _ := s.unread()
			rest = bytes.TrimLeft(rest, jsonSpace)
			yamlDocuments(io.MultiReader(bytes.NewReader(rest), in), s.linesRead-countLines(rest), yield)
			return
		}
		s.text = s.text[:0]
		err := s.copyValue(true)
		if err == nil {
			err = s.handOn(s.text, false)
		}
		switch {
		case err == nil:
			continue
		case errors.Is(err, errStopped), errors.Is(err, io.EOF) && len(s.text) == 0:
		default:
			yield(document{err: s.explain(err)})
		}
		return
	}
}

// Read feeds the decoder, which would otherwise gather a value of any size.
func (s *jsonStream) Read(p []byte) (int, error) {
	if s.bytesRead > maxDocument {
		return 0, errDocumentTooLarge
	}
	n, err := s.in.Read(p[:min(len(p), batchSize)])
	s.bytesRead += n
	s.linesRead += countLines(p[:n])
	return n, err
}

// yamlFollows reports whether a separator or a comment is next.
func (s *jsonStream) yamlFollows() bool {
	buffered, next := s.decoder.Buffered(), []byte{' '}
	for bytes.ContainsAny(next, jsonSpace) {
		if _, err := buffered.Read(next); err != nil {
			return false
		}
	}
	return next[0] == '-' || next[0] == '#'
}

// unread returns what the decoder holds and has not yet used.
func (s *jsonStream) unread() (text []byte, linesBefore int) {
	text, _ = io.ReadAll(s.decoder.Buffered()) // it is in memory
	return text, s.linesRead - countLines(text)
}

// copyValue copies a whole document, or the value of a document's key items.
func (s *jsonStream) copyValue(isDocument bool) error {
	token, err := s.decoder.Token()
	switch {
	case err != nil:
		return err
	case token == json.Delim('{'):
		return s.copyObject(isDocument)
	case token == json.Delim('[') && isDocument:
		return s.copyItems("]")
	case token == json.Delim('['):
		return s.copyItems("]}")
	}
	return s.copyScalar(token)
}

func (s *jsonStream) copyScalar(token json.Token) error {
	encoded, err := json.Marshal(token)
	s.text = append(s.text, encoded...)
	return err
}

func (s *jsonStream) copyObject(isDocument bool) error {
	s.text = append(s.text, '{')
	for s.decoder.More() {
		key, err := s.decoder.Token()
		if err = cmp.Or(err, s.copyScalar(key)); err != nil {
			return err
		}
		s.text = append(s.text, ':')
		if isDocument && key == "items" {
			err = s.copyValue(false)
		} else {
			err = s.copyWhole()
		}
		if err != nil {
			return err
		}
		s.text = append(s.text, ',')
	}
	return s.copyEnd('}')
}

// copyItems takes the brackets that would end the document after an item.
func (s *jsonStream) copyItems(ending string) error {
	s.text = append(s.text, '[')
	head := len(s.text)
	for s.decoder.More() {
		if fillsBatch(s.text, head) {
			if err := s.handOn(slices.Concat(s.withoutComma(), []byte(ending)), true); err != nil {
				return err
			}
			s.text = s.text[:head]
		}
		if err := s.copyWhole(); err != nil {
			return err
		}
		s.text = append(s.text, ',')
	}
	return s.copyEnd(']')
}

func (s *jsonStream) copyWhole() error {
	var value json.RawMessage
	err := s.decoder.Decode(&value)
	s.text = append(s.text, value...)
	return err
}

func (s *jsonStream) copyEnd(bracket byte) error {
	s.text = append(s.withoutComma(), bracket)
	_, err := s.decoder.Token()
	return err
}

func (s *jsonStream) withoutComma() []byte { return bytes.TrimSuffix(s.text, []byte(",")) }

func (s *jsonStream) handOn(text []byte, unfinished bool) error {
	doc := document{json: text, unfinished: unfinished}
	if err := checkShape(text); err != nil {
		_, linesBefore := s.unread()
		doc.err = pastLimit(linesBefore+1, err)
	}
	s.bytesRead = 0
	if !s.yield(doc) {
		return errStopped
	}
	return nil
}

func (s *jsonStream) explain(err error) error {
	rest, linesBefore := s.unread()
	switch {
	case errors.Is(err, errDocumentTooLarge):
		return pastLimit(s.linesRead+1, err)
	case errors.Is(err, io.EOF), err.Error() == "unexpected end of JSON input": // the latter from Go 1.27 on
		err = io.ErrUnexpectedEOF
	}
	return invalidJSON(err, rest, linesBefore)
}

// invalidJSON places err, which the decoder met on reading rest.
func invalidJSON(err error, rest []byte, linesBefore int) error {
	// The offset in a decoder's error leaves out its tokens. If the fault is inside a value, parsing that again
	// finds it. Otherwise it is between values, where rest starts. Go 1.27 leaves the separator in front of the value.
	at, value := len(rest)-len(bytes.TrimLeft(rest, jsonSpace)), bytes.TrimLeft(rest, jsonSpace+",:")
	var syntax *json.SyntaxError
	if errors.Is(err, io.ErrUnexpectedEOF) {
		at = len(rest)
	} else if errors.As(json.Unmarshal(value, new(json.RawMessage)), &syntax) && syntax.Error() == err.Error() {
		at = len(rest) - len(value) + int(syntax.Offset) - 1
	}
	inFile := func(line int) int { return linesBefore + line }
	if isParsersDepthLimit(err) {
		return pastLimit(inFile(lineAt(rest, at)), errTooDeep)
	}
	return fmt.Errorf("invalid JSON: line %d: %w%s", inFile(lineAt(rest, at)), err, pasteHint(rest, true, inFile))
}
