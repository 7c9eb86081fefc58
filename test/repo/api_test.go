package repo_test

import (
	"bytes"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const apiFile = "testdata/api.export"

var record = flag.Bool("record-api", false, "make the present API the released one, in "+apiFile)

func TestTheChangelogNamesEveryIncompatibleChange(t *testing.T) {
	current := loadAPI(t)
	released, err := gcexportdata.ReadBundle(strings.NewReader(read(t, apiFile)), token.NewFileSet(), map[string]*types.Package{})
	if err != nil {
		t.Fatal(err)
	}
	for _, message := range unnamedBreaks(released, current, read(t, path.Join(root, "CHANGELOG.md"))) {
		t.Error(message)
	}
	if *record && !t.Failed() {
		var bundle bytes.Buffer
		// An empty file set leaves out source positions.
		if err := gcexportdata.WriteBundle(&bundle, token.NewFileSet(), current); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(apiFile, bundle.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// unnamedBreaks goes by the changelog's first section, which is for the next release.
func unnamedBreaks(released, current []*types.Package, changelog string) (messages []string) {
	_, steps, _ := strings.Cut(changelog, "\n## ")
	steps, _, _ = strings.Cut(steps, "\n## ")
	report := apidiff.ModuleChanges(&apidiff.Module{Path: library, Packages: released}, &apidiff.Module{Path: library, Packages: current})
	for _, change := range report.Changes {
		if name := changedName(change.Message); !change.Compatible && !strings.Contains(steps, "`"+name+"`") {
			messages = append(messages, fmt.Sprintf("%s: this breaks users' programs, so name `%s` in CHANGELOG.md, with the upgrade step", change.Message, name))
		}
	}
	return messages
}

var notInAName = regexp.MustCompile(`, method set of .*|\[[^\]]*\]|[(*)]`)

// changedName is the subject of one of apidiff's messages as users write it, such as relay.Link.Sync.
func changedName(message string) string {
	subject, _, _ := strings.Cut(message, ": ")
	return path.Base(notInAName.ReplaceAllString(subject, ""))
}

func TestOnlyABreakThatTheChangelogLacksFailsTheAPICheck(t *testing.T) {
	api := func(source string) []*types.Package {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, "", "package relay\n"+source, 0)
		if err != nil {
			t.Fatal(err)
		}
		checked, err := new(types.Config).Check(library+"/status/relay", positions, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return []*types.Package{checked}
	}
	const link, sync = "type Link[T any] struct{ Old int }\n", "func (*Link[T]) Sync() {}\n"
	for name, current := range map[string][]*types.Package{
		"relay.Link.Old":  api("type Link[T any] struct{ New int }\n" + sync + "func Stamp() {}"),
		"relay.Link.Sync": api(link + "func Stamp() {}"),
		"relay.Stamp":     api(link + sync + "func Stamp(int) {}"),
		"relay":           nil,
	} {
		for changelog, want := range map[string]int{
			"\n## Next\n`" + name + "` is gone":             0,
			"\n## Next\n`" + name + "s` is gone":            1,
			"\n## Next\n## Earlier\n`" + name + "` is gone": 1,
		} {
			if got := unnamedBreaks(api(link+sync+"func Stamp() {}"), current, changelog); len(got) != want {
				t.Errorf("for %s and the changelog %q, got %q", name, changelog, got)
			}
		}
	}
}

// A wildcard skips a folder that go.mod ignores, and says nothing. This looks at the files instead.
func TestEveryPublicPackageIsInTheAPICheck(t *testing.T) {
	checked, found := map[string]bool{}, map[string]bool{}
	for _, p := range loadAPI(t) {
		checked[p.Path()] = true
	}
	files := os.DirFS(root)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			_, err := fs.Stat(files, name+"/go.mod")
			if isModule := err == nil; isModule || entry.Name() == "internal" || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		} else if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), path.Join(root, name), nil, parser.PackageClauseOnly)
			if err != nil {
				return err
			}
			if file.Name.Name != "main" {
				found[path.Join(library, path.Dir(name))] = true
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(found, checked); diff != "" {
		t.Errorf("packages (-on disk +checked):\n%s", diff)
	}
}

func loadAPI(t *testing.T) (public []*types.Package) {
	loaded, err := packages.Load(&packages.Config{Context: t.Context(), Dir: root, Mode: packages.NeedName | packages.NeedTypes}, everything...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading the library: %v", err)
	}
	for _, p := range loaded {
		if p.Name != "main" && !strings.Contains(p.PkgPath+"/", "/internal/") {
			public = append(public, p.Types)
		}
	}
	return public
}
