package timeline

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// record makes a line of each word. One with a ! is a fault, and one that starts with ~ is hidden.
func record(words string) Lines {
	t := New(time.Now())
	for word := range strings.FieldsSeq(words) {
		mark := t.Mark()
		if strings.Contains(word, "!") {
			t.Faultf("%s", word)
		} else {
			t.Remarkf("%s", word)
		}
		if word[0] == '~' {
			t.Hide(mark)
		}
	}
	return t.Lines()
}

func printed(l Lines) string { return withoutTimes(l.String()) }

func withoutTimes(text string) string {
	text = regexp.MustCompile(`(?m)^ *(\d+\.) +\S+ +|^ +`).ReplaceAllString(text, "$1")
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", " ")
}

func TestFolding(t *testing.T) {
	for words, want := range map[string]string{
		"a a b":            "1.a 2.a 3.b",
		"a a a b":          "1.a (2 lines left out, which repeat the last 1 line) 4.b",
		"x a b a b a b a":  "1.x 2.a 3.b (4 lines left out, which repeat the last 2 lines) 8.a",
		"a b a b a b":      "1.a 2.b (4 lines left out, which repeat the last 2 lines)",
		"a ~b ~c ~d ~e ~f": "1.a (2 lines left out) 4.~d 5.~e 6.~f",
		"~a ~!b c d e":     "(1 line left out) 2.>>> ~!b 3.c 4.d 5.e",
	} {
		if got := printed(record(words)); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", words, got, want)
		}
	}
}

func TestAnExcerptShowsTheFaultsTheEndAndWhatTheSubjectNames(t *testing.T) {
	line := New(time.Now())
	for i := range 400 {
		switch i + 1 {
		case 200:
			line.Faultf("CRASH")
		case 215:
			line.Remarkf("delete Secret default/key")
		default:
			line.Remarkf("w%d", i+1)
		}
	}
	whole := line.Lines().String()
	got := Excerpt(whole, 14, "Secret default/key is missing")
	for _, want := range []string{" w199\n", ">>> CRASH\n", " w201\n", "delete Secret", " w400\n", "lines left out"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from\n%s", want, got)
		}
	}
	if strings.Count(got, "\n") > 14 || strings.Count(whole, "\n") != 400 {
		t.Errorf("the whole has %d lines, and the excerpt is\n%s", strings.Count(whole, "\n"), got)
	}
}

func TestAShortExcerptFoldsOnlyEvents(t *testing.T) {
	line := New(time.Now())
	line.Begin("a", " runs")
	for i := range 4 {
		line.Detailf("a", "event on Widget a: %d", i)
	}
	for range 5 {
		line.Detailf("a", "again")
	}
	line.Remarkf("the end")
	const want = "1.a runs 2.event on Widget a: 0 (3 events left out) 6.again (4 lines left out, which repeat the last 1 line) 11.the end"
	if got := withoutTimes(Excerpt(line.Lines().String(), 60, "")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnActorThatWasInterruptedIsNamedAgain(t *testing.T) {
	line := New(time.Now())
	line.Begin("a", " runs")
	line.Detailf("a", "one\ntwo")
	line.Begin("b", " runs")
	line.Effectf("a", "three")
	line.End()
	line.Remarkf("too late")
	if got, want := printed(line.Lines()), "1.a runs 2.one; two 3.b runs 4.a goes on 5.three"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTheRunsOwnTimesAreRewritten(t *testing.T) {
	lines := record("a")
	lines[0].start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const foreign = " 2029-12-31T23:59:59Z 2031-01-01T00:00:00Z"
	if got := lines.Steady()("2030-01-01T01:01:30+01:00" + foreign); got != "<at 1m30s>"+foreign {
		t.Error(got)
	}
}

func TestUsersTextStaysTextInMermaid(t *testing.T) {
	const shape = `sequenceDiagram
    participant P0 as API server
    participant P1 as TEXT
    participant P2 as outside systems
    Note over P1: 1. TEXT
    P1->>P0: 2. TEXT
    rect rgba\(255, 0, 0, 0.15\)
    Note over P0: 3. TEXT
    end
    P1->>P2: 4. TEXT
    Note over P0: TEXT
`
	// Mermaid reads an entity code as one character, and nothing else in this class as syntax.
	diagram := regexp.MustCompile("^" + strings.ReplaceAll(shape, "TEXT", `((?:#\d+;|[\pL\d .,/=()'-])+)`) + "$")
	entity := regexp.MustCompile(`#\d+;`)
	for _, text := range []string{
		"a; end", "a\nend\r\nP0->>P1: b", "#1 #59; &amp;", "%% comment", "%%{init: {}}%%", "A->>B: c", "A--xB",
		`<b onclick="f()">c</b><br/>`, "end", "wrap: a", "$$x$$ `y`", "style a fill:#f00;", "größe 大",
	} {
		line := New(time.Now())
		line.Begin(text, "")
		line.Request(text, func() string { return text })
		line.Faultf("%s", text)
		line.Effectf(text, "%s", text)
		drawn := line.Lines().Mermaid(text)
		found := diagram.FindStringSubmatch(drawn)
		if found == nil {
			t.Errorf("%q became syntax:\n%s", text, drawn)
			continue
		}
		for _, written := range found[1:] {
			read := entity.ReplaceAllStringFunc(written, func(code string) string {
				n, _ := strconv.Atoi(strings.Trim(code, "#;"))
				return string(rune(n))
			})
			if read != text && read != strings.ReplaceAll(text, "\n", "; ") {
				t.Errorf("%q reads as %q", text, read)
			}
		}
	}
}
