package tutorial

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// An action is what the reader does in a step, in the page's own word for it.
type action string

const (
	succeeds   action = "succeeds"
	fails      action = "fails"
	background action = "background"
	interrupt  action = "interrupt"
	create     action = "create"
	replace    action = "replace"
	appendTo   action = "append to"
	edit       action = "edit"
)

type step struct {
	Line   int
	Action action
	Path   string // of the file that the step changes
	Text   string // commands, code or a diff
	Output string
}

var (
	instruction = regexp.MustCompile("(?i)\\b(create|replace|append to|edit) `([^`]+)`[^`.]*:$")
	comment     = regexp.MustCompile(`^<!-- (fails|background|interrupt) -->$`)
	// Markdown has other ways to write a block, and the test would not follow those.
	unsupported = regexp.MustCompile("```|~~~|<!--|<pre|^ {4}|^\t")
)

type parser struct {
	steps       []step
	prose       string // since the last block
	pending     action // from a comment that waits for its sh block
	wantsOutput bool   // the last block was an sh block
}

func parse(page string) ([]step, error) {
	var p parser
	lines := strings.Split(page, "\n")
	for i := 0; i < len(lines); i++ {
		number := i + 1
		var err error
		if language, fenced := strings.CutPrefix(lines[i], "```"); fenced {
			var text strings.Builder
			for i++; i < len(lines) && lines[i] != "```"; i++ {
				text.WriteString(lines[i] + "\n")
			}
			if i == len(lines) {
				return nil, fmt.Errorf("line %d: the block is never closed", number)
			}
			err = p.block(number, language, text.String())
		} else {
			err = p.line(number, lines[i])
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if p.pending != "" {
		return nil, fmt.Errorf("no sh block follows the last %q comment", p.pending)
	}
	if len(p.steps) == 0 {
		return nil, errors.New("the page has no steps")
	}
	return p.steps, nil
}

func (p *parser) line(number int, line string) error {
	match := comment.FindStringSubmatch(line)
	switch {
	case match == nil && unsupported.MatchString(line):
		return errors.New("the test cannot follow this: use a fence at the start of a line, or a comment from doc.go")
	case match == nil:
		p.prose += " " + line
	case p.pending != "":
		return fmt.Errorf("no sh block follows the %q comment", p.pending)
	case action(match[1]) == interrupt:
		p.steps, p.wantsOutput = append(p.steps, step{Line: number, Action: interrupt}), false
	default:
		p.pending = action(match[1])
	}
	return nil
}

func (p *parser) block(number int, language, text string) error {
	before := *p
	p.prose, p.pending, p.wantsOutput = "", "", language == "sh"
	if before.pending != "" && language != "sh" {
		return fmt.Errorf("no sh block follows the %q comment", before.pending)
	}
	next := step{Line: number, Action: succeeds, Text: text}
	switch language {
	case "text":
		if !before.wantsOutput {
			return errors.New("no sh block comes before this output")
		}
		if strings.Trim(text, ".\n ") == "" {
			return errors.New("this output shows nothing, so it would match anything")
		}
		p.steps[len(p.steps)-1].Output = text
		return nil
	case "sh":
		if before.pending != "" {
			next.Action = before.pending
		}
		if next.Action == fails && strings.ContainsAny(strings.TrimSpace(text), "\n;&|") {
			return errors.New("a block that fails must be one command, so that it is clear which one failed")
		}
	case "go", "diff":
		match := instruction.FindStringSubmatch(strings.TrimSpace(before.prose))
		if match == nil {
			return errors.New("the prose before this block does not say which file to change")
		}
		next.Action, next.Path = action(strings.ToLower(match[1])), match[2]
		if (next.Action == edit) != (language == "diff") {
			return fmt.Errorf("%q does not go with a %s block", next.Action, language)
		}
		if !filepath.IsLocal(next.Path) {
			return fmt.Errorf("%s is outside the reader's folder", next.Path)
		}
	default:
		return fmt.Errorf("the test cannot follow a %q block", language)
	}
	p.steps = append(p.steps, next)
	return nil
}

// markdown lets a Go string spell backquotes as apostrophes.
func markdown(text string) string { return strings.ReplaceAll(text, "'", "`") }

func TestEachBlockBecomesAStep(t *testing.T) {
	got, err := parse(markdown(`# Title
'''sh
one
two
'''
It prints:
'''text
out
'''
Do not edit 'other.go' yet. Replace
'a.go' with this:

'''go
package a
'''
Now edit 'a.go':
'''diff
-a
'''
<!-- fails -->
'''sh
three
'''
<!-- background -->
'''sh
four
'''
<!-- interrupt -->`))
	want := []step{
		{Line: 2, Action: succeeds, Text: "one\ntwo\n", Output: "out\n"},
		{Line: 13, Action: replace, Path: "a.go", Text: "package a\n"},
		{Line: 17, Action: edit, Path: "a.go", Text: "-a\n"},
		{Line: 21, Action: fails, Text: "three\n"},
		{Line: 25, Action: background, Text: "four\n"},
		{Line: 28, Action: interrupt},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error: %v; steps (-want +got):\n%s", err, diff)
	}
}

func TestAPageThatCannotBeCheckedInFullIsRefused(t *testing.T) {
	const sh, text, code = "'''sh\nx\n'''\n", "'''text\nx\n'''\n", "'''go\nx\n'''\n"
	for _, c := range []struct{ why, page, want string }{
		{"no blocks", "prose", "no steps"},
		{"another language", sh + "'''yaml\nx\n'''", `line 4: the test cannot follow a "yaml" block`},
		{"no language", "'''\nx\n'''", `a "" block`},
		{"an open block", "'''sh\nx", "never closed"},
		{"a block in a list", "- item\n  '''sh\n  x\n  '''", "cannot follow this"},
		{"an indented block", "    make", "cannot follow this"},
		{"a fence of tildes", "~~~sh\nx\n~~~", "cannot follow this"},
		{"a mistyped comment", "<!-- fail -->\n" + sh, "cannot follow this"},
		{"a comment at the end", sh + "<!-- fails -->", "no sh block follows"},
		{"a comment on output", sh + "<!-- fails -->\n" + text, "no sh block follows"},
		{"two comments", "<!-- fails -->\n<!-- background -->\n" + sh, "no sh block follows"},
		{"two outputs", sh + text + text, "no sh block comes before"},
		{"output of code", sh + "Create 'a':\n" + code + text, "no sh block comes before"},
		{"output of an interrupt", sh + "<!-- interrupt -->\n" + text, "no sh block comes before"},
		{"output that is all skipped", sh + "'''text\n...\n'''", "match anything"},
		{"two commands that may fail", "<!-- fails -->\n'''sh\nx\ny\n'''", "one command"},
		{"code with no file", "Create 'a'. Here is an example:\n" + code, "which file"},
		{"an edit with no diff", "Edit 'a':\n" + code, "does not go with"},
		{"a file elsewhere", "Create '../a':\n" + code, "outside"},
	} {
		if _, err := parse(markdown(c.page)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got error %v, want one with %q", c.why, err, c.want)
		}
	}
}
