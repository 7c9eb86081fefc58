package tutorial

import (
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// changeFile makes the step's change to its Go file under dir.
func changeFile(dir string, s step) error {
	path := filepath.Join(dir, s.Path)
	old, err := os.ReadFile(path)
	switch {
	case s.Action == create && err == nil:
		return fmt.Errorf("%s exists already", s.Path)
	case s.Action == create && errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	}
	text := s.Text
	switch s.Action {
	case appendTo:
		text = string(old) + "\n" + s.Text
	case edit:
		if text, err = applyDiff(string(old), s.Text); err != nil {
			return err
		}
	}
	formatted, err := format.Source([]byte(text))
	if err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	if string(formatted) != text {
		return fmt.Errorf("gofmt would change %s to:\n%s", s.Path, formatted)
	}
	return os.WriteFile(path, formatted, 0o600)
}

// applyDiff needs no line numbers. Each change must fit in exactly one place, or a reader would have to guess.
func applyDiff(text, diff string) (string, error) {
	text = "\n" + text
	for change := range strings.SplitSeq(diff, "@@\n") {
		before, after := "\n", "\n"
		for line := range strings.Lines(change) {
			switch line[0] {
			case '\n':
				before, after = before+line, after+line
			case ' ':
				before, after = before+line[1:], after+line[1:]
			case '-':
				before += line[1:]
			case '+':
				after += line[1:]
			default:
				return "", fmt.Errorf("%q does not start with a space, + or -", line)
			}
		}
		if before == after {
			return "", fmt.Errorf("this changes nothing:\n%s", change)
		}
		if first := strings.Index(text, before); first < 0 || first != strings.LastIndex(text, before) {
			return "", fmt.Errorf("the file must have these lines exactly once:%s", before)
		}
		text = strings.Replace(text, before, after, 1)
	}
	return text[1:], nil
}

func TestADiffAppliesOnlyWhereItIsUnambiguous(t *testing.T) {
	const file = "a\nb\n\nc\nb\nb\nlong\n"
	for _, c := range []struct{ why, diff, want, wantError string }{
		{why: "two changes", diff: "-a\n+A\n@@\n long\n+end\n", want: "A\nb\n\nc\nb\nb\nlong\nend\n"},
		{why: "context picks the place", diff: "-b\n\n c\n", want: "a\n\nc\nb\nb\nlong\n"},
		{why: "several places", diff: "-b\n", wantError: "exactly once"},
		{why: "no place", diff: "+x\n", wantError: "exactly once"},
		{why: "part of a line", diff: "-ong\n", wantError: "exactly once"},
		{why: "no change", diff: " a\n", wantError: "changes nothing"},
		{why: "no prefix", diff: "a\n+x\n", wantError: "does not start"},
	} {
		got, err := applyDiff(file, c.diff)
		if got != c.want || (err == nil) != (c.wantError == "") || !strings.Contains(fmt.Sprint(err), c.wantError) {
			t.Errorf("%s: got %q and error %v, want %q and error %q", c.why, got, err, c.want, c.wantError)
		}
	}
}

func TestAFileChangesOnlyAsTheProseSays(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		action     action
		text, want string // want is the file afterwards
		refused    bool
	}{
		{replace, "package a\n", "", true},
		{create, "package a\n", "package a\n", false},
		{create, "package b\n", "package a\n", true},
		{replace, "package  b\n", "package a\n", true},
		{replace, "package b\n", "package b\n", false},
		{appendTo, "var x int\n", "package b\n\nvar x int\n", false},
		{edit, "-package b\n+package c\n", "package c\n\nvar x int\n", false},
	} {
		err := changeFile(dir, step{Action: c.action, Path: "a.go", Text: c.text})
		got, _ := os.ReadFile(filepath.Join(dir, "a.go"))
		if string(got) != c.want || (err != nil) != c.refused {
			t.Fatalf("%s %q: got %q and error %v, want %q (refused: %v)", c.action, c.text, got, err, c.want, c.refused)
		}
	}
}
