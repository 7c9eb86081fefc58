package tutorial

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

const ellipsis = "..."

// masks hide what differs between two honest runs, on the page and in the real output alike.
var masks = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\x1b\[\d+m`), ""},                // kubebuilder's colours
	{regexp.MustCompile(`(?m)^go: downloading .*\n`), ""}, // a cold module cache
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "<uuid>"},
	// From 2000 on, since the baseline's placeholder of 1970 does not vary.
	{regexp.MustCompile(`2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)`), "<now>"},
	// Real durations from go test. The virtual ones in a timeline do not vary.
	{regexp.MustCompile(`(?m)^(--- \w+: \w+) \([\d.]+s\)$`), "$1 <duration>"},
	{regexp.MustCompile(`(?m)^((?:ok|FAIL)\s+\S+)\s+[\d.]+s$`), "$1 <duration>"},
}

// comparableLines masks text, and drops spacing and empty lines: a page cannot show a tab as a terminal does.
func comparableLines(text string) (lines []string) {
	for _, mask := range masks {
		text = mask.pattern.ReplaceAllString(text, mask.with)
	}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// shows reports whether the page's text is the real output, apart from the lines that it skips.
func shows(page, output string) bool {
	return matchLines(comparableLines(page), comparableLines(output))
}

func matchLines(want, got []string) bool {
	gap := slices.Index(want, ellipsis)
	if gap < 0 {
		return slices.Equal(want, got)
	}
	if len(got) < gap || !slices.Equal(want[:gap], got[:gap]) {
		return false
	}
	for next := gap; next <= len(got); next++ {
		if matchLines(want[gap+1:], got[next:]) {
			return true
		}
	}
	return false
}

func TestOutputMatchesApartFromWhatVaries(t *testing.T) {
	for _, c := range []struct {
		why, page, output string
		want              bool
	}{
		{"spacing", "a   b\n\nc\n", "a\tb\nc\n", true},
		{"another word", "a b\n", "a c\n", false},
		{"an extra line", "a\n", "a\nb\n", false},
		{"a missing line", "a\nb\n...\n", "a\n", false},
		{"output where the page shows none", "", "warning\n", false},
		{"downloads and colours", "INFO a\n", "go: downloading x v1\n\x1b[36mINFO\x1b[0m a\n", true},
		{"skipped lines", "...\nb\n...\ne\n", "a\nb\nc\nd\ne\n", true},
		{"nothing to skip", "a\n...\nb\n", "a\nb\n", true},
		{"a line that comes twice", "...\na\nb\n", "a\nc\na\nb\n", true},
		{"another order", "...\nb\n...\na\n...\n", "a\nb\n", false},
		{"a line before the first", "b\n...\n", "a\nb\n", false},
		{"a line after the last", "...\na\n", "a\nb\n", false},
		{"dots within a line", "a ...\n", "a b\n", false},
		{"UUIDs", "db-0c5d3f4e-1111-4222-8333-444455556666\n", "db-9a5d3f4e-aaaa-4bbb-8ccc-ddddeeeeffff\n", true},
		{"times", "2026-01-02T03:04:05Z\n", "2031-11-12T13:14:15+01:00\n", true},
		{"the placeholder time", "1970-01-01T00:00:00Z\n", "2026-01-02T03:04:05Z\n", false},
		{"real durations", "--- FAIL: TestA (0.1s)\nok  a  1.5s\n", "--- FAIL: TestA (12.25s)\nok\ta\t0.2s\n", true},
		{"another result", "ok  a  1.5s\n", "FAIL\ta\t1.5s\n", false},
		{"virtual durations", "4. 1.001s it starts\n", "4. 2.001s it starts\n", false},
	} {
		if got := shows(c.page, c.output); got != c.want {
			t.Errorf("%s: shows(%q, %q) = %v, want %v", c.why, c.page, c.output, got, c.want)
		}
	}
}
