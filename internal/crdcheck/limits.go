package crdcheck

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// MaxInput is the most bytes that are read from one file or stream.
const MaxInput = 512 << 20

// The limits on what is held in memory at once. An API server takes a CRD of at most 3 MiB, which kubectl's
// indentation can make several times larger.
const (
	maxDocument = 32 << 20
	maxValues   = 250_000
	maxDepth    = 256
	maxReport   = 256 << 20
)

const oneAtATime = "only a list in JSON, or in YAML as kubectl get -o yaml writes it, is read an item at a time"

var (
	errDocumentTooLarge = fmt.Errorf("a document or list item is larger than the limit of %d MiB: %s", maxDocument>>20, oneAtATime)
	errTooManyValues    = fmt.Errorf("a document or list item has more than the limit of %d values: %s", maxValues, oneAtATime)
	errAliasesTooLarge  = fmt.Errorf("YAML aliases make a document larger than the limit of %d MiB", maxDocument>>20)
	errTooDeep          = fmt.Errorf("a document is nested deeper than the limit of %d levels", maxDepth)
)

// checkPunctuation refuses YAML that is far past the limit on values, because parsing it to count them would cost
// hundreds of bytes for each.
func checkPunctuation(text []byte) error {
	marks := 0
	for _, mark := range []string{",", ":", "[", "{", "?", "- ", "-\n"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > 4*maxValues {
		return errTooManyValues
	}
	return nil
}

// checkShape takes valid JSON. Each value may become a schema of some kilobytes, and the time to decode a schema
// grows with its size times its depth.
func checkShape(doc []byte) error {
	values, depth, quoted := 0, 0, false
	for i := 0; i < len(doc); i++ {
		switch b := doc[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == ',':
			values++
		case b == '}' || b == ']':
			depth--
		case b == '{' || b == '[':
			values++
			if depth++; depth > maxDepth {
				return errTooDeep
			}
		}
	}
	if values > maxValues {
		return errTooManyValues
	}
	return nil
}

var anchor, alias = regexp.MustCompile(`&[\w-]`), regexp.MustCompile(`\*[\w-]`)

// checkAliases measures a YAML document as its aliases would expand it. The parser limits only their number, so it
// would copy one long string thousands of times.
func checkAliases(text []byte) error {
	var root yamlv3.Node
	// A syntax error is for the conversion to report.
	parsed := anchor.Match(text) && alias.Match(text) && yamlv3.Unmarshal(text, &root) == nil
	if parsed && expandedSize(&root, map[*yamlv3.Node]int{}) > maxDocument {
		return errAliasesTooLarge
	}
	return nil
}

// expandedSize stops counting just past the limit. An anchor always comes before its aliases.
func expandedSize(node *yamlv3.Node, anchors map[*yamlv3.Node]int) int {
	size := 1 + len(node.Value) + anchors[node.Alias]
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), maxDocument+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}

// isParsersDepthLimit recognises the far higher limit of either parser, for which neither has an error value.
func isParsersDepthLimit(err error) bool {
	return err != nil && strings.Contains(err.Error(), "exceeded max depth")
}
