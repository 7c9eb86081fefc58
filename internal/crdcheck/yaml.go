package crdcheck

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

const renderFirst = "render it first: helm template CHART --include-crds | crdcheck -"

var (
	errInvalidYAML = errors.New("invalid YAML")

	// Descriptions quote Go templates too, so this is only consulted once parsing has failed, and it
	// matches only what a chart would hold.
	templateAction = regexp.MustCompile(`(?m)\{\{- |\{\{[^}\n]*\.(Values|Release|Chart|Files|Capabilities)\b|` +
		`\{\{\s*(include|template|toYaml|tpl)\s|^\{\{|^ *[\w./-]+: +\{\{`)
	// directives matches a document that holds nothing but lines such as "%YAML 1.2".
	directives  = regexp.MustCompile(`\A(\s*[%#].*\n)*\s*\z`)
	itemsKey    = regexp.MustCompile(`^["']?items["']?\s*:\s*(#.*)?$`)
	kindKey     = regexp.MustCompile(`^kind *:`)
	parsersLine = regexp.MustCompile(`^line (\d+)(: .*)`)
)

// yamlDocuments cuts the text at its separators, and a long list between its items too. apimachinery's decoder
// holds a whole document in memory, however long, and does not count lines for error messages.
func yamlDocuments(in io.Reader, linesBefore int, yield func(document) bool) {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxDocument)
	doc := yamlDocument{linesBefore: linesBefore}
	finish := func() bool { return directives.Match(doc.text) || yield(doc.convert(false)) }
	number := linesBefore
	for lines.Scan() {
		number++
		line := lines.Bytes()
		if rest, isSeparator := bytes.CutPrefix(line, []byte("---")); isSeparator {
			if rest = bytes.TrimSpace(rest); len(rest) > 0 && rest[0] != '#' {
				yield(document{err: fmt.Errorf("line %d: only a comment may follow the separator ---", number)})
				return
			}
			if !finish() {
				return
			}
			doc = yamlDocument{text: doc.text[:0], linesBefore: number}
			continue
		}
		if doc.startsNextItem(line) && fillsBatch(doc.text, doc.head) {
			if !yield(doc.convert(true)) {
				return
			}
			doc.dropItems()
		}
		if doc.add(line, number); len(doc.text) > maxDocument {
			yield(document{err: pastLimit(number, errDocumentTooLarge)})
			return
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		yield(document{err: pastLimit(number+1, errDocumentTooLarge)})
	case err != nil:
		yield(document{err: err})
	default:
		finish()
	}
}

// yamlDocument is the lines of one document, less the items that were already handed on.
type yamlDocument struct {
	text        []byte
	linesBefore int
	// kinds are the lines of the file on which the document states its kind.
	kinds []int

	position listPosition
	// head is the length of the text before the first item, and itemIndent the column of each item's dash.
	head, itemIndent int
	droppedLines     int
}

type listPosition int

const (
	// beforeItems holds after the key items, and at the start, since a whole document may be a sequence.
	beforeItems listPosition = iota
	amongItems
	outsideItems
)

func (d *yamlDocument) add(line []byte, number int) {
	d.text = append(append(d.text, line...), '\n')
	if bytes.HasPrefix(line, []byte("kind")) && kindKey.Match(line) {
		d.kinds = append(d.kinds, number)
	}
}

// startsNextItem must see each line before it is added. Indentation is enough to tell, because all that belongs
// to an item, a block of text included, is indented further than its dash.
func (d *yamlDocument) startsNextItem(line []byte) bool {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	isItem := string(content) == "-" || bytes.HasPrefix(content, []byte("- "))
	switch {
	case len(content) == 0 || content[0] == '#':
	case isItem && d.position == amongItems:
		return indent == d.itemIndent
	case isItem && d.position == beforeItems:
		d.position, d.head, d.itemIndent = amongItems, len(d.text), indent
	case indent == 0 && itemsKey.Match(line):
		d.position = beforeItems
	case indent == 0 || d.position == beforeItems:
		d.position = outsideItems
	}
	return false
}

func (d *yamlDocument) dropItems() {
	d.droppedLines += countLines(d.text[d.head:])
	d.text = d.text[:d.head]
}

// inFile turns a line of the text into a line of the file.
func (d *yamlDocument) inFile(line int) int {
	if line > countLines(d.text[:d.head]) {
		line += d.droppedLines
	}
	return d.linesBefore + line
}

func (d *yamlDocument) convert(unfinished bool) document {
	converted, err := d.toJSON()
	return document{json: converted, err: err, unfinished: unfinished}
}

func (d *yamlDocument) toJSON() ([]byte, error) {
	lastLine := d.inFile(countLines(d.text))
	if err := checkPunctuation(d.text); err != nil {
		return nil, pastLimit(lastLine, err)
	}
	if err := checkAliases(d.text); err != nil {
		return nil, pastLimit(lastLine, err)
	}
	// The parser leaves the line out of an error on its first line, so it gets an empty one.
	converted, err := yaml.YAMLToJSON(append([]byte("\n"), d.text...))
	switch {
	case isParsersDepthLimit(err):
		return nil, pastLimit(lastLine, errTooDeep)
	case err != nil:
		return nil, d.explain(err)
	case len(d.kinds) > 1:
		// The parser keeps one of two joined objects, and the other would go unchecked.
		return nil, fmt.Errorf("line %d: a second kind in one document: put a line of --- between objects", d.kinds[1])
	}
	if err := checkShape(converted); err != nil {
		return nil, pastLimit(lastLine, err)
	}
	return converted, nil
}

func (d *yamlDocument) explain(err error) error {
	if at := templateAction.FindIndex(d.text); at != nil {
		return fmt.Errorf("line %d: an unrendered Helm template; %s", d.inFile(lineAt(d.text, at[1]-1)), renderFirst)
	}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := parsersLine.FindStringSubmatch(cause); match != nil {
		line, _ := strconv.Atoi(match[1]) // the pattern lets only digits through
		cause = fmt.Sprintf("line %d%s", d.inFile(max(line-1, 1)), match[2])
	}
	var aliasHint string
	if d.droppedLines > 0 && strings.HasPrefix(cause, "unknown anchor") {
		aliasHint = fmt.Sprintf(" (in a list of more than %d MiB, an alias cannot refer to another item)", batchSize>>20)
	}
	return fmt.Errorf("%w: %s%s", errInvalidYAML, cause, cmp.Or(aliasHint, pasteHint(d.text, false, d.inFile)))
}
