package crdcheck

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const stdinName = "<stdin>"

// Verify checks files and directories, and returns nil if they hold at least one CRD and all are clean.
// Otherwise its error gives every finding with its fix.
func Verify(paths ...string) error {
	return Check(nil, paths...).Err()
}

// Check checks every CRD in the given files and directories. The path "-" reads stdin, which may otherwise be nil.
func Check(stdin io.Reader, paths ...string) Report {
	return checker{maxReport: maxReport}.check(stdin, paths)
}

// CheckWithBaseline is [Check], and also works out for each version the default on status that holds a guard's
// baseline for the given condition types. Its error is for a bad name, and comes before any reading.
func CheckWithBaseline(types []string, stdin io.Reader, paths ...string) (Report, error) {
	if err := checkBaselineTypes(types); err != nil {
		return Report{}, err
	}
	r := checker{maxReport: maxReport, baselineTypes: types}.check(stdin, paths)
	if r.Baselines == nil {
		r.Baselines = []Baseline{}
	}
	if len(r.Baselines) == 0 && len(r.Errors) == 0 {
		r.fail("", errors.New("no baseline: no CRD serves a version that has a status"))
	}
	return r, nil
}

// checker holds what is the same for every file of a run.
type checker struct {
	maxReport     int
	baselineTypes []string
}

func (c checker) check(stdin io.Reader, paths []string) Report {
	r := Report{Findings: []Finding{}, Notes: []Message{}, Errors: []Message{}}
	if len(paths) == 0 {
		r.fail("", errors.New("no file or directory was given"))
	}
	var empty []Message
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		name, found := c.checkPath(stdin, path)
		r.add(found)
		if found.CRDs == 0 && len(found.Errors) == 0 {
			empty = append(empty, Message{Location: Location{File: name}, Text: "holds no CustomResourceDefinition: name the generated CRDs, or give helm template --include-crds"})
		}
	}
	// A shell pattern such as *.yaml matches other manifests too, so only a run with no CRD at all fails.
	if r.CRDs == 0 {
		r.Errors = append(r.Errors, empty...)
	} else {
		r.Notes = append(r.Notes, empty...)
	}
	return r
}

// checkPath returns the name under which the path is reported.
func (c checker) checkPath(stdin io.Reader, path string) (string, Report) {
	if path == "-" && stdin != nil {
		return stdinName, c.checkStream(stdinName, stdin)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return path, c.checkDir(path)
	}
	return path, c.checkFile(path)
}

func (c checker) checkDir(dir string) (r Report) {
	// The trailing separator makes the walk enter dir even if it is a symbolic link.
	root := dir + string(filepath.Separator)
	var skipped []Message
	// The callback records every error and returns none.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			r.fail(path, withoutPath(err))
		case path != root && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir():
			// A chart's Deployment template must not fail the check of the CRDs that lie beside it.
			if found := c.checkEntry(path); len(found.Errors) > 0 && !mayNameCRD(path) {
				skipped = append(skipped, found.Errors[0])
			} else {
				r.add(found)
			}
		}
		return nil
	})
	if len(skipped) == 1 {
		r.note(Location{File: skipped[0].File}, "skipped, as it names no %s and cannot be read: %v", crdKind, skipped[0].Text)
	} else if len(skipped) > 1 {
		r.note(Location{File: dir}, "skipped %d files that name no %s and cannot be read, such as %s", len(skipped), crdKind, skipped[0])
	}
	return r
}

func (c checker) checkEntry(path string) (r Report) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		if info.IsDir() {
			r.note(Location{File: path}, "skipped: a link to a directory is followed only when it is an argument")
		}
		return r
	}
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
		return r
	}
	return c.checkFile(path)
}

var crdKindPattern = regexp.MustCompile(crdKind)

// mayNameCRD is true also of a file that cannot be read as text.
func mayNameCRD(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	text := readText(file, MaxInput)
	return crdKindPattern.MatchReader(bufio.NewReader(text)) || text.err != nil
}

func (c checker) checkFile(path string) (r Report) {
	file, err := os.Open(path)
	if err != nil {
		r.fail(path, withoutPath(err))
		return r
	}
	defer func() { _ = file.Close() }()
	return c.checkStream(path, file)
}

func (c checker) checkStream(name string, in io.Reader) Report {
	text := readText(in, MaxInput)
	r := c.checkText(name, text)
	if text.err != nil {
		r.Errors = nil // the parser's complaints about the part that it got would only mislead
		r.fail(name, text.err)
	}
	return r
}

// withoutPath drops the path from an error, since every message already starts with it.
func withoutPath(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return pathErr.Err
	}
	return err
}
