package repo_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	fenced    = regexp.MustCompile("(?s)```.*?```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	pageTitle = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

// prose returns a page without its code.
func prose(t *testing.T, page string) string {
	t.Helper()
	return codeSpan.ReplaceAllString(fenced.ReplaceAllString(read(t, page), ""), "")
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, heading := range pageTitle.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
		name := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s#%s, which is no heading there", page, match[1], anchor)
			}
		}
	}
}

func TestTheReadmeListsAllDocs(t *testing.T) {
	_, manual, _ := strings.Cut(read(t, filepath.Join(root, "README.md")), "## Manual")
	for _, page := range pages(t) {
		if name := strings.TrimPrefix(page, root+"/"); strings.HasPrefix(name, "docs/") && !strings.Contains(manual, "("+name+")") {
			t.Errorf("the README's list of pages lacks %s", name)
		}
	}
}
