// Package repo_test checks the repository itself: what links what, the Go in
// the docs, and the exported API.
package repo_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	root    = "../.."
	library = "github.com/statusguard/statusguard"
)

// everything matches each package of the library. No wildcard matches the folder that go.mod ignores.
var everything = []string{"./...", "./conditions/capi"}

func goTool(t *testing.T, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = root, &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestProductionPackagesLinkNothingHeavy(t *testing.T) {
	heavy := []string{"sigs.k8s.io/cluster-api", "github.com/onsi/", "go.etcd.io/", "k8s.io/apiserver/", "k8s.io/apiextensions-apiserver/", library + "/conditions/conditionstest"}
	for _, dependency := range goTool(t, "list", "-deps", "./conditions", "./status", "./status/relay", "./status/metrics", "./finalizer", "./reentrancy") {
		if slices.ContainsFunc(heavy, func(prefix string) bool { return strings.HasPrefix(dependency, prefix) }) {
			t.Errorf("%s is linked", dependency)
		}
	}
	if slices.Contains(goTool(t, "list", "-deps", "./conditions/capi"), library+"/conditions/conditionstest") {
		t.Error("capi links conditionstest")
	}
	for _, dependency := range goTool(t, "list", "-deps", "./conditions") {
		if strings.HasPrefix(dependency, "sigs.k8s.io/controller-runtime") || strings.HasPrefix(dependency, "k8s.io/client-go") {
			t.Errorf("conditions links %s", dependency)
		}
	}
}

func TestDependenciesPointOneWay(t *testing.T) {
	top := func(path string) string {
		name, _, _ := strings.Cut(strings.TrimPrefix(path, library+"/"), "/")
		return name
	}
	for _, line := range goTool(t, append([]string{"list", "-f", `{{.ImportPath}} {{join .Imports " "}}`}, everything...)...) {
		imports := strings.Fields(line)
		from := top(imports[0])
		for _, imported := range imports[1:] {
			to := top(imported)
			allowed := to == "internal" || to == from || imported == library+"/conditions" && (from != "internal" && from != "cmd" || imports[0] == library+"/internal/decide")
			if strings.HasPrefix(imported, library+"/") && !allowed {
				t.Errorf("%s imports %s", imports[0], imported)
			}
		}
	}
}

func TestDecidingAndPlanningReachNoClientAndNoObject(t *testing.T) {
	forbidden := []string{"sigs.k8s.io/controller-runtime", "k8s.io/client-go", "net/http", "context", library + "/internal/edge", library + "/internal/wire", library + "/internal/session"}
	for _, line := range goTool(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/value", "./internal/decide", "./internal/parents", "./internal/plan") {
		imports := strings.Fields(line)
		for _, imported := range imports[1:] {
			if slices.ContainsFunc(forbidden, func(prefix string) bool { return strings.HasPrefix(imported, prefix) }) {
				t.Errorf("%s imports %s", imports[0], imported)
			}
		}
	}
}
