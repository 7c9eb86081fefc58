package crdcheck

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const renderFirst = "render it first: helm template CHART --include-crds | crdcheck -"

var (
	// Descriptions quote Go templates too, so this is only consulted once parsing has failed, and it
	// matches only what a chart would hold.
	templateAction = regexp.MustCompile(`(?m)\{\{- |\{\{[^}\n]*\.(Values|Release|Chart|Files|Capabilities)\b|` +
		`\{\{\s*(include|template|toYaml|tpl)\s|^\{\{|^ *[\w./-]+: +\{\{`)
	topLevelKind = regexp.MustCompile(`(?m)^kind *:`)
	// directives matches a document that holds nothing but lines such as "%YAML 1.2".
	directives = regexp.MustCompile(`\A(\s*[%#].*\n)+\s*\z`)
)

// documents yields each document of a YAML or JSON stream as JSON, or the reason why it cannot be read.
func documents(text []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		start := bytes.TrimSpace(text)
		if !bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("[")) {
			yamlDocuments(text, yield)
			return
		}
		docs, rest, jsonErr := jsonDocuments(text)
		if jsonErr != nil && (len(docs) == 0 || bytes.HasPrefix(rest, []byte("---")) || bytes.HasPrefix(rest, []byte("#"))) {
			// YAML can start like JSON. If it fails too, the JSON error is the one that helps.
			yamlDocuments(text, func(doc []byte, err error) bool {
				if err != nil && len(docs) == 0 && !templateAction.Match(text) {
					err = jsonErr
				}
				return yield(doc, err)
			})
			return
		}
		for _, doc := range docs {
			if !yield(doc, nil) {
				return
			}
		}
		if jsonErr != nil {
			yield(nil, jsonErr)
		}
	}
}

// jsonDocuments returns the values up to the first error, and the text after them.
func jsonDocuments(text []byte) (docs []json.RawMessage, rest []byte, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var doc json.RawMessage
		from := decoder.InputOffset()
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return docs, nil, nil
		}
		if err != nil {
			rest, at := text[from:], len(text)
			var syntax *json.SyntaxError
			if errors.As(json.Unmarshal(rest, &doc), &syntax) {
				at = int(from + syntax.Offset - 1)
			}
			return docs, bytes.TrimSpace(rest), fmt.Errorf("invalid JSON: line %d: %w%s", lineAt(text, at), err, pasteHint(text, 0))
		}
		docs = append(docs, doc)
	}
}

func yamlDocuments(text []byte, yield func([]byte, error) bool) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for linesBefore := 0; ; {
		doc, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			yield(nil, fmt.Errorf("after line %d: %w", linesBefore, err))
			return
		}
		if !directives.Match(doc) && !yield(yamlToJSON(doc, linesBefore)) {
			return
		}
		linesBefore += bytes.Count(doc, []byte("\n")) + 1 // the reader drops the separator
	}
}

func yamlToJSON(doc []byte, linesBefore int) ([]byte, error) {
	converted, err := yaml.YAMLToJSON(doc)
	if err != nil {
		if at := templateAction.FindIndex(doc); at != nil {
			return nil, fmt.Errorf("line %d: an unrendered Helm template; %s", linesBefore+lineAt(doc, at[1]-1), renderFirst)
		}
		// The parser counts lines from the start of its input, so parse again from the top of the file.
		if _, placed := yaml.YAMLToJSON(append(bytes.Repeat([]byte("\n"), linesBefore), doc...)); placed != nil {
			err = placed
		}
		return nil, fmt.Errorf("invalid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), pasteHint(doc, linesBefore))
	}
	// The parser would keep one of two joined objects, and the other would go unchecked.
	if bytes.Count(doc, []byte("\nkind")) > 1 || bytes.HasPrefix(doc, []byte("kind")) {
		if kinds := topLevelKind.FindAllIndex(doc, 2); len(kinds) == 2 {
			return nil, fmt.Errorf("line %d: a second kind in one document: put a line of --- between objects",
				linesBefore+lineAt(doc, kinds[1][0]))
		}
	}
	return converted, nil
}

// pasteHint points at what pasted text often holds, and what the parsers' messages do not name.
func pasteHint(text []byte, linesBefore int) string {
	isJSON := utilyaml.IsJSONBuffer(text)
	for line := range bytes.Lines(text) {
		linesBefore++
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
		return fmt.Sprintf(" (line %d %s)", linesBefore, cause)
	}
	return ""
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(0, offset)], []byte("\n"))
}
