package legacy

import (
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/statusguard/statusguard/examples/internal/rig"
)

// productionLines returns the lines of a package, without each file's package clause and its comment.
func productionLines(t *testing.T, dir string) (lines []string) {
	pkg, err := build.ImportDir(dir, 0)
	rig.Must(t, err)
	for _, name := range pkg.GoFiles {
		source, err := os.ReadFile(filepath.Join(dir, name))
		rig.Must(t, err)
		all := slices.Collect(strings.Lines(string(source)))
		lines = append(lines, all[slices.Index(all, "package "+pkg.Name+"\n")+1:]...)
	}
	return lines
}

// commonLines returns how many lines the shortest diff from a to b leaves alone.
func commonLines(a, b []string) int {
	longest := make([]int, len(b)+1) // by the length of a prefix of b
	for _, line := range a {
		previous := slices.Clone(longest)
		for j := range b {
			if line == b[j] {
				longest[j+1] = previous[j] + 1
			} else {
				longest[j+1] = max(longest[j], previous[j+1])
			}
		}
	}
	return longest[len(b)]
}

func TestTheReadmeStatesTheRealDiff(t *testing.T) {
	was, is := productionLines(t, "before"), productionLines(t, "after")
	common := commonLines(was, is)
	claim := fmt.Sprintf("adds %d lines and removes %d", len(is)-common, len(was)-common)

	readme, err := os.ReadFile("README.md")
	rig.Must(t, err)
	if !strings.Contains(strings.Join(strings.Fields(string(readme)), " "), claim+",") {
		t.Errorf("README.md must say that the adoption %s", claim)
	}
}

// Adoption code in a package that both versions share would be missing from the diff.
func TestOnlyAfterImportsTheLibrary(t *testing.T) {
	const library, example = "github.com/statusguard/statusguard/", "github.com/statusguard/statusguard/examples/legacy/"
	shared := []string{"api/v1", "objectstore"}
	for _, dir := range append([]string{"before", "after"}, shared...) {
		pkg, err := build.ImportDir(dir, 0)
		rig.Must(t, err)
		for _, path := range pkg.Imports {
			switch local, isLocal := strings.CutPrefix(path, example); {
			case isLocal && !slices.Contains(shared, local):
				t.Errorf("%s imports %s, which is neither compared nor checked", dir, path)
			case !isLocal && dir != "after" && strings.HasPrefix(path, library):
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}
