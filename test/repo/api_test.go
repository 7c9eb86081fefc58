package repo_test

import (
	"bytes"
	"flag"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const apiFile = "testdata/api.export"

var record = flag.Bool("record-api", false, "add compatible changes to "+apiFile)

func TestExportedAPIIsTheRecordedOne(t *testing.T) {
	current := loadAPI(t)
	recorded, err := gcexportdata.ReadBundle(strings.NewReader(read(t, apiFile)), token.NewFileSet(), map[string]*types.Package{})
	if err != nil {
		t.Fatal(err)
	}
	report := apidiff.ModuleChanges(&apidiff.Module{Path: library, Packages: recorded}, &apidiff.Module{Path: library, Packages: current})
	for _, change := range report.Changes {
		if !change.Compatible {
			t.Errorf("this would break users' programs: %s", change.Message)
		} else if !*record {
			t.Errorf("%s: if it is meant for good, run go test ./test/repo -record-api", change.Message)
		}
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
