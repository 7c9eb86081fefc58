package repo_test

import (
	"bytes"
	"flag"
	"go/token"
	"go/types"
	"os"
	"strings"
	"testing"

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
