package crdcheck

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxInput is the most bytes that are read from one file or stream.
const MaxInput = 512 << 20

const stdinName = "<stdin>"

// Verify checks files and directories, and returns nil if they hold at least one CRD and all are clean.
// Otherwise its error gives every finding with its fix.
func Verify(paths ...string) error {
	return Check(nil, paths...).Err()
}

// Check checks every CRD in the given files and directories. The path "-" reads stdin, which may otherwise be nil.
func Check(stdin io.Reader, paths ...string) Report {
	r := Report{Findings: []Finding{}, Notes: []Message{}, Errors: []Message{}}
	if len(paths) == 0 {
		r.fail("", errors.New("no file or directory was given"))
	}
	var empty []Message
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		crds, errs := r.CRDs, len(r.Errors)
		name := r.checkPath(stdin, path)
		if r.CRDs == crds && len(r.Errors) == errs {
			empty = append(empty, Message{Location{File: name}, "holds no CustomResourceDefinition"})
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
func (r *Report) checkPath(stdin io.Reader, path string) string {
	var (
		text []byte
		err  error
	)
	if path == "-" && stdin != nil {
		path = stdinName
		text, err = readAll(stdin, MaxInput)
	} else if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		r.checkDir(path)
		return path
	} else {
		text, err = readFile(path)
	}
	if err != nil {
		r.fail(path, err)
		return path
	}
	for _, err := range r.checkText(path, text) {
		r.fail(path, err)
	}
	return path
}

func (r *Report) checkDir(dir string) {
	// The trailing separator makes the walk enter dir even if it is a symbolic link.
	root := dir + string(filepath.Separator)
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
			r.checkEntry(path)
		}
		return nil
	})
}

func (r *Report) checkEntry(path string) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		if info.IsDir() {
			r.note(Location{File: path}, "skipped: a link to a directory is followed only when it is an argument")
		}
		return
	}
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
		return
	}
	text, err := readFile(path)
	if err != nil {
		r.fail(path, err)
		return
	}
	for _, err := range r.checkText(path, text) {
		// A chart's Deployment template must not fail the check of the CRDs that lie beside it.
		if !bytes.Contains(text, []byte(crdKind)) {
			r.note(Location{File: path}, "skipped, as it names no %s and cannot be read: %v", crdKind, err)
			return
		}
		r.fail(path, err)
	}
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	return readAll(file, MaxInput)
}

// readAll returns the input as UTF-8 with Unix line ends.
func readAll(in io.Reader, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("larger than the limit of %d MiB: split it into several files", limit>>20)
	if file, ok := in.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return nil, tooLarge
		}
	}
	data, err := io.ReadAll(io.LimitReader(in, limit+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return plainText(data)
}

// withoutPath drops the path from an error, since every message already starts with it.
func withoutPath(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return pathErr.Err
	}
	return err
}
