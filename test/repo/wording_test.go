package repo_test

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Any error of the packages that run in an operator can end up in a condition.
func TestNoTextThatReachesAClusterSaysPassOrBody(t *testing.T) {
	jargon := regexp.MustCompile(`\b(pass|passes|body)([ ,:;']|$)`)
	const listFiles = `{{range .GoFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}`
	for _, path := range goTool(t, "list", "-deps", "-f", listFiles, library+"/status/...", library+"/finalizer", library+"/reentrancy") {
		path, ours := strings.CutPrefix(path, library+"/")
		if !ours || strings.HasPrefix(path, "internal/mask/") { // whose patterns look for passwords
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, read(t, filepath.Join(root, path)), parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range textsIn(file) {
			if jargon.MatchString(text) {
				t.Errorf(`%s says %q: write "reconcile" or "the reconcile function"`, path, text)
			}
		}
	}
}
