package repo_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

const architecturePage = "docs/architecture.md"

// onArchitecturePage returns each match of a pattern, and fails if the page has none to check.
func onArchitecturePage(t *testing.T, pattern string) [][]string {
	t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, filepath.Join(root, architecturePage)), -1)
	if len(matches) == 0 {
		t.Fatalf("nothing in %s matches %s", architecturePage, pattern)
	}
	return matches
}

func TestArchitectureDocsHaveARowForEachPackage(t *testing.T) {
	want, rows := sets.New("examples"), sets.New[string]()
	for _, path := range goTool(t, append([]string{"list"}, everything...)...) {
		if folder, ok := strings.CutPrefix(path, library+"/"); ok {
			want.Insert(folder)
		}
	}
	entries, err := os.ReadDir(filepath.Join(root, "test"))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			want.Insert("test/" + entry.Name())
		}
	}
	for _, match := range onArchitecturePage(t, "(?m)^\\| `([^`]+)` \\|") {
		rows.Insert(match[1])
	}
	for _, folder := range sets.List(want.Difference(rows)) {
		t.Errorf("%s has no row for %s: add one under \"Every package\"", architecturePage, folder)
	}
	for _, folder := range sets.List(rows.Difference(want)) {
		t.Errorf("%s has a row for %s, which is neither a package nor a folder of test", architecturePage, folder)
	}
}

// Code with a slash in it is taken for a path from the root.
func TestArchitectureDocsNameOnlyPathsThatExist(t *testing.T) {
	for _, match := range onArchitecturePage(t, "`([\\w.]+/[\\w./]*)`") {
		if _, err := os.Stat(filepath.Join(root, match[1])); err != nil {
			t.Errorf("%s names %s, which does not exist", architecturePage, match[1])
		}
	}
}

// The page points to a declaration as "`name` in `file.go`".
func TestArchitectureDocsNameOnlyDeclarationsThatExist(t *testing.T) {
	for _, match := range onArchitecturePage(t, "`(\\w+)`\\s+in\\s+`([^`]+\\.go)`") {
		name, path := match[1], match[2]
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Error(err)
		} else if !declaredIn(file).Has(name) {
			t.Errorf("%s names %s in %s, which does not declare it", architecturePage, name, path)
		}
	}
}

func declaredIn(file *ast.File) sets.Set[string] {
	names := sets.New[string]()
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			names.Insert(node.Name.Name)
			return false
		case *ast.TypeSpec:
			names.Insert(node.Name.Name)
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names.Insert(name.Name)
			}
		}
		return true
	})
	return names
}
