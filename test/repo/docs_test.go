package repo_test

import (
	"encoding/json"
	"fmt"
	"go/doc/comment"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var goBlock = regexp.MustCompile("(?ms)(?:<!-- from: (\\S+) -->\n\\s*)?^ *```go\n(.*?)^ *```")

// readersTypes is how the docs import the reader's own API. The quickstart's stands in for it.
var readersTypes = strings.NewReplacer(`"example.com/widgets/api/v1"`, `"`+library+`/examples/quickstart/api/v1"`)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pages(t *testing.T) (paths []string) {
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d pages: %v", len(paths), err)
	}
	return paths
}

// A Go block is a whole file, which is compiled here, or an excerpt of a compiled
// file that the comment before it names.
func TestGoInTheDocsCompiles(t *testing.T) {
	files := map[string]string{}
	for _, page := range pages(t) {
		if page == filepath.Join(root, "docs", "tutorial.md") {
			continue // test/tutorial builds its code, in the project that it makes
		}
		for i, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			source, code := block[1], block[2]
			if source == "" {
				files[fmt.Sprintf("%s_%d", strings.TrimPrefix(page, root+"/"), i+1)] = code
			} else if missing := notIn(read(t, filepath.Join(root, source)), code); missing != "" {
				t.Errorf("%s: %s does not have these lines:\n%s", page, source, missing)
			}
		}
	}
	compile(t, files)
}

func TestTheReconcilerInThePackageDocsCompiles(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, "status", "doc.go"), nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range new(comment.Parser).Parse(file.Doc.Text()).Content {
		if code, ok := block.(*comment.Code); ok && strings.HasPrefix(code.Text, "package ") {
			compile(t, map[string]string{"status/doc.go": code.Text})
			return
		}
	}
	t.Error("the docs of package status have no whole file")
}

// compile builds each source as a package of the examples module.
func compile(t *testing.T, sources map[string]string) {
	t.Helper()
	scratch, overlay, packages := t.TempDir(), map[string]string{}, []string{}
	for name, source := range sources {
		name = regexp.MustCompile(`\W+`).ReplaceAllString(name, "_")
		file := filepath.Join(scratch, name+".go")
		if err := os.WriteFile(file, []byte(readersTypes.Replace(source)), 0o600); err != nil {
			t.Fatal(err)
		}
		overlay[filepath.Join("examples", name, "block.go")] = file
		packages = append(packages, "./examples/"+name)
	}
	index, _ := json.Marshal(map[string]any{"Replace": overlay})
	if err := os.WriteFile(filepath.Join(scratch, "overlay.json"), index, 0o600); err != nil {
		t.Fatal(err)
	}
	// Listing with -export compiles each package and links none.
	goTool(t, append([]string{"list", "-export", "-overlay", filepath.Join(scratch, "overlay.json")}, packages...)...)
}

// notIn returns the first run of lines in excerpt that source lacks. A line
// "// ..." separates runs, and spacing does not count.
func notIn(source, excerpt string) string {
	squeeze := func(text string) string {
		lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
		for i, line := range lines {
			lines[i] = strings.Join(strings.Fields(line), " ")
		}
		return "\n" + strings.Join(lines, "\n") + "\n"
	}
	for _, run := range regexp.MustCompile(`(?m)^\s*// \.\.\.$`).Split(excerpt, -1) {
		if strings.TrimSpace(run) != "" && !strings.Contains(squeeze(source), squeeze(run)) {
			return run
		}
	}
	return ""
}
