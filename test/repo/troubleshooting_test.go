package repo_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// needsNoAction has a part of each message that the troubleshooting page may leave out.
var needsNoAction = []string{
	// Reports of normal progress.
	"the object is being deleted", "the last run of", "no run is in progress", "did not happen, according to",
	"does not take the baseline", "the runs include a first search", "requeues that had already changed nothing",
	"after an early step",
	// Words around another message.
	"storing the baseline of", "storing the status of", "flushing the status of", "operation %v on", "%v is %v, but",
	"relaying %v: in Link.Status", "run %v of %v, begun at", "TYPE\tSTATUS\tREASON",
	// Errors that the library handles itself.
	"the draft has a condition", "passes would overlap", "a lock that a sleeping one holds", "a run was left behind",
	// The API server's texts, which the library recognises or crashtest imitates.
	"request is too large", "message larger than max", "does not support get", "no such key",
	"uid mismatch: the provided", "strict decoding error", "resourceVersion should not be set", "in object meta",
	// Parts of a crashtest failure's ID.
	"side effect", "ever more work", "ended its goroutine", "the operator keeps exiting", "no fault",
	// The help of metrics.
	"Objects by the status", "has now been unready", "Status writes that", "Stored changes of", "had been unready",
	// Texts of this repository's property tests.
	"every property test", "a property test tries", "of -property.seed=%v fails",
}

// value stands for a format verb, or for an operand of + that is no literal.
const value = "%v"

var (
	formatVerb = regexp.MustCompile(`%[-+#.\d\[\]]*[a-zA-Z]`)
	word       = regexp.MustCompile(`[a-zA-Z]\S*`)
	// A wrapper only says where another error happened, as in "reading %s: %w". "nothing" is no such verb.
	wrapper = regexp.MustCompile(`^(%v: )?([a-z]+ing [^:]+|in \S+)(: %v)+$`)
	// reporters are the functions that make an error, a panic, a log line, or a tool's failure or note.
	reporters = []string{"New", "Errorf", "panic", "Error", "Info", "Findingf", "nothingExplored", "Notef", "notef", "note", "misuse"}
)

// sourceText is a string in the library, with its literals joined.
type sourceText struct {
	text     string
	at       token.Position
	reported bool // it is among the arguments of a reporter
}

// isMessage takes every sentence for a message, since those of conditions and events reach the user by many routes.
// In crashtest and crdcheck, most sentences are lines of a report, so only what a reporter is given counts there.
func (s sourceText) isMessage() bool {
	words := countWords(s.text)
	inTool := strings.Contains(s.at.Filename, "crashtest") || strings.Contains(s.at.Filename, "crdcheck")
	wraps := wrapper.MatchString(s.text) && !strings.HasPrefix(s.text, "nothing")
	return (s.reported && words >= 2 || !inTool && words >= 4) && !wraps
}

// isFoundBy wants three words, where the text has so many in a row. Fewer would also match messages that nobody has
// looked at.
func (s sourceText) isFoundBy(part string) bool {
	if !strings.Contains(s.text, part) {
		return false
	}
	longest := 0
	for fixed := range strings.SplitSeq(s.text, value) {
		longest = max(longest, countWords(fixed))
	}
	return countWords(part) >= min(3, longest)
}

func countWords(text string) int {
	return len(word.FindAllString(strings.ReplaceAll(text, value, " "), -1))
}

func TestTroubleshootingQuotesOnlyTextsOfTheLibrary(t *testing.T) {
	texts := libraryTexts(t)
	for _, quote := range troubleshootingQuotes(t) {
		if strings.Contains(quote, value) || !slices.ContainsFunc(texts, func(s sourceText) bool { return strings.Contains(s.text, quote) }) {
			t.Errorf("docs/troubleshooting.md quotes %q, which is not a fixed part of any text in the library", quote)
		}
	}
}

func TestTroubleshootingHasEveryMessageThatNeedsAction(t *testing.T) {
	quotes, used := troubleshootingQuotes(t), map[string]bool{}
	for _, s := range libraryTexts(t) {
		if !s.isMessage() || slices.ContainsFunc(quotes, s.isFoundBy) {
			continue
		}
		if i := slices.IndexFunc(needsNoAction, s.isFoundBy); i >= 0 {
			used[needsNoAction[i]] = true
		} else {
			t.Errorf("%s: quote three or more words of %q in docs/troubleshooting.md, or add them to needsNoAction", s.at, s.text)
		}
	}
	for _, part := range needsNoAction {
		if !used[part] {
			t.Errorf("remove %q from needsNoAction: no message has it, or the page has that message", part)
		}
	}
}

// troubleshootingQuotes returns the code spans in the first column of each table whose first heading is "Text".
func troubleshootingQuotes(t *testing.T) (quotes []string) {
	t.Helper()
	page := read(t, filepath.Join(root, "docs", "troubleshooting.md"))
	for _, table := range regexp.MustCompile(`(?m)^\| Text \|.*\n(\|.*\n)+`).FindAllString(page, -1) {
		for _, cell := range regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(table, -1) {
			for _, span := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
				quotes = append(quotes, span[1])
			}
		}
	}
	if len(quotes) == 0 {
		t.Fatal("docs/troubleshooting.md has no table of texts")
	}
	return quotes
}

func libraryTexts(t *testing.T) (texts []sourceText) {
	t.Helper()
	const listFiles = `{{range .GoFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}`
	positions := token.NewFileSet()
	for _, path := range goTool(t, append([]string{"list", "-f", listFiles}, everything...)...) {
		path = strings.TrimPrefix(path, library+"/")
		file, err := parser.ParseFile(positions, path, read(t, filepath.Join(root, path)), parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, textsIn(positions, file)...)
	}
	return texts
}

func textsIn(positions *token.FileSet, file *ast.File) (texts []sourceText) {
	joined := map[ast.Expr]bool{}
	var reporterEnd token.Pos
	ast.Inspect(file, func(node ast.Node) bool {
		if call, ok := node.(*ast.CallExpr); ok && slices.Contains(reporters, calledName(call)) {
			reporterEnd = max(reporterEnd, call.End())
		}
		if expr, ok := node.(ast.Expr); ok && !joined[expr] {
			if text := join(expr, joined); countWords(text) > 0 {
				texts = append(texts, sourceText{text, positions.Position(expr.Pos()), expr.Pos() < reporterEnd})
			}
		}
		return true
	})
	return texts
}

// join returns the text of a string literal or of a sum, and records in joined the parts that it has used.
func join(expr ast.Expr, joined map[ast.Expr]bool) string {
	joined[expr] = true
	if sum, ok := expr.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		return join(sum.X, joined) + join(sum.Y, joined)
	}
	if literal, ok := expr.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		text, _ := strconv.Unquote(literal.Value) // the parser has accepted it
		return formatVerb.ReplaceAllString(text, value)
	}
	return value
}

func calledName(call *ast.CallExpr) string {
	switch function := call.Fun.(type) {
	case *ast.Ident:
		return function.Name
	case *ast.SelectorExpr:
		return function.Sel.Name
	}
	return ""
}
