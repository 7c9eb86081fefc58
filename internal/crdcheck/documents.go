package crdcheck

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

// batchSize is how much of a list is gathered before its items are handed on. No parser of YAML can hand over
// the items of one document as it goes, so a long list is cut up before it is parsed.
const batchSize = 1 << 20

// document is one document of the input, as JSON, or the reason why it cannot be read.
type document struct {
	json []byte
	err  error
	// unfinished marks a long list as far as it has been read. More of the same list follows, without these items.
	unfinished bool
}

// fillsBatch allows for the text before the first item, which is parsed again with each batch.
func fillsBatch(text []byte, head int) bool { return len(text) > batchSize+2*head }

// documents yields the documents of a YAML or JSON stream.
func documents(text io.Reader) iter.Seq[document] {
	return func(yield func(document) bool) {
		in := bufio.NewReaderSize(text, batchSize)
		start, _ := in.Peek(batchSize) // an error comes again with the next read
		if first := bytes.TrimSpace(start); len(first) == 0 || first[0] != '{' && first[0] != '[' {
			yamlDocuments(in, 0, yield)
			return
		}
		var syntax *json.SyntaxError
		if !errors.As(json.NewDecoder(bytes.NewReader(start)).Decode(new(json.RawMessage)), &syntax) {
			jsonDocuments(in, yield)
			return
		}
		// YAML can start like JSON. If it fails too, the JSON error is the one that helps.
		jsonErr, isTemplate := invalidJSON(syntax, start, 0), templateAction.Match(start)
		yamlDocuments(in, 0, func(doc document) bool {
			if errors.Is(doc.err, errInvalidYAML) && !isTemplate {
				doc.err = jsonErr
			}
			return yield(doc)
		})
	}
}

// pasteHint points at what pasted text often holds, and what the parsers' messages do not name. inFile turns a
// line of text into a line of the file.
func pasteHint(text []byte, isJSON bool, inFile func(line int) int) string {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		var cause string
		switch line = bytes.TrimLeft(line, " "); {
		case bytes.HasPrefix(line, []byte("\t")) && !isJSON:
			cause = "is indented with a tab: use spaces"
		case bytes.HasPrefix(line, []byte("\u00a0")), bytes.Contains(line, []byte(":\u00a0")):
			cause = "has a no-break space: use a plain one"
		case bytes.HasPrefix(line, []byte("```")):
			cause = "is a Markdown fence: remove it"
		case bytes.HasPrefix(line, []byte("//")):
			cause = "is a // comment: remove it"
		default:
			continue
		}
		return fmt.Sprintf(" (line %d %s)", inFile(number), cause)
	}
	return ""
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

func lineAt(text []byte, offset int) int { return 1 + countLines(text[:max(0, offset)]) }

// pastLimit places a limit's error, which is known only for a stretch of text.
func pastLimit(line int, err error) error { return fmt.Errorf("at or before line %d: %w", line, err) }
