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

// value stands for a format verb, or for an operand of + that is no literal.
const value = "%v"

var formatVerb = regexp.MustCompile(`%[-+#.\d\[\]]*[a-zA-Z]`)

func TestTroubleshootingQuotesOnlyTextsOfTheLibrary(t *testing.T) {
	texts := libraryTexts(t)
	for _, quote := range troubleshootingQuotes(t) {
		if strings.Contains(quote, value) || !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, quote) }) {
			t.Errorf("docs/troubleshooting.md quotes %q, which is not a fixed part of any text in the library", quote)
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

func libraryTexts(t *testing.T) (texts []string) {
	t.Helper()
	const listFiles = `{{range .GoFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}`
	for _, path := range goTool(t, append([]string{"list", "-f", listFiles}, everything...)...) {
		path = strings.TrimPrefix(path, library+"/")
		file, err := parser.ParseFile(token.NewFileSet(), path, read(t, filepath.Join(root, path)), parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, textsIn(file)...)
	}
	return texts
}

// textsIn returns the strings in a file, with their literals joined.
func textsIn(file *ast.File) (texts []string) {
	joined := map[ast.Expr]bool{}
	ast.Inspect(file, func(node ast.Node) bool {
		if expr, ok := node.(ast.Expr); ok && !joined[expr] {
			if text := join(expr, joined); text != value {
				texts = append(texts, text)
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
