package capi_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The examples stay beside the package, for go doc. The library's go.mod ignores
// that folder, so go test work would not run them.
func TestExamplesInThePackagesOwnFolder(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "test", "-v", "github.com/statusguard/statusguard/conditions/capi").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: Example") {
		t.Fatalf("want passing examples, got %v:\n%s", err, out)
	}
}
