// Package crdcheck finds CustomResourceDefinitions whose objects read as healthy before their operator has
// run, and works out the fix. It is the logic of the crdcheck command.
//
// A test asserts that its CRDs are clean with [Verify]. [Check] returns the details.
package crdcheck

import (
	"errors"
	"fmt"
	"strings"
)

// Rule names a kind of finding or note. The values appear in the command's output, so they never change.
type Rule string

// The rules, in the order in which they are reported.
const (
	StatusSubresource  Rule = "status-subresource"
	ObservedGeneration Rule = "observed-generation"
	StatusDefault      Rule = "status-default"
	DefaultRequired    Rule = "default-required"
	DefaultMinimum     Rule = "default-minimum"
	DefaultInvalid     Rule = "default-invalid"
	StatusRequired     Rule = "status-required"
	ConditionsList     Rule = "conditions-list"
)

// The rules of the notes on schemas that hinder a guard.
const (
	ConditionGeneration Rule = "condition-generation"
	ConditionTypes      Rule = "condition-types"
	ConditionReasons    Rule = "condition-reasons"
	ConditionKeys       Rule = "condition-keys"
	ConditionsMaxItems  Rule = "conditions-max-items"
)

// BaselineUnnamed is the rule of the note on a condition that an earlier baseline left in the default.
const BaselineUnnamed Rule = "baseline-unnamed"

// Report is the outcome of a check.
type Report struct {
	// CRDs counts the definitions that were checked.
	CRDs     int       `json:"crds"`
	Findings []Finding `json:"findings"`
	// Baselines is nil unless they were asked for.
	Baselines []Baseline `json:"baselines,omitzero"`
	// Notes say what was passed over, or will hinder a guard. They do not fail a check.
	Notes []Message `json:"notes"`
	// Errors say what could not be read, or can hold no baseline. The rest of the input is still checked.
	Errors []Message `json:"errors"`
}

// Location is a file, a CRD in it, or one version of that CRD.
type Location struct {
	File    string `json:"file,omitempty"`
	CRD     string `json:"crd,omitempty"`
	Version string `json:"version,omitempty"`
}

// Message is a note or an error.
type Message struct {
	Location
	// Rule is set only for a note on a schema or a default.
	Rule Rule   `json:"rule,omitempty"`
	Text string `json:"message"`
}

// Finding is one fault in one version of a CRD.
type Finding struct {
	Location
	Rule        Rule   `json:"rule"`
	Problem     string `json:"problem"`
	Consequence string `json:"consequence"`
	Fix         Fix    `json:"fix"`
}

// Baseline is the default on status with which one version of a CRD gives new objects a guard's baseline.
type Baseline struct {
	Location
	Conditions []string `json:"conditions"`
	// Present is true if the version has this default already.
	Present bool           `json:"present"`
	Default map[string]any `json:"default"`
	Fix     Fix            `json:"fix"`
}

// Fix gives one change in two forms. The fixes of a version are meant to be applied together.
type Fix struct {
	Kubebuilder []Edit `json:"kubebuilder"`
	// YAML is a merge patch (RFC 7386) for the version's entry in spec.versions.
	YAML string `json:"yaml"`
	// Caveat is what to know before applying the fix, if anything.
	Caveat string `json:"caveat,omitempty"`
}

// Edit is a change at one place in the Go types from which controller-gen generates the CRD.
type Edit struct {
	Where  string   `json:"where"`
	Remove []string `json:"remove,omitempty"`
	Add    []string `json:"add,omitempty"`
}

// Err returns nil for a clean report, and otherwise an error that spells out every error and finding.
func (r Report) Err() error {
	var errs []error
	for _, m := range r.Errors {
		errs = append(errs, errors.New(m.String()))
	}
	for _, f := range r.Findings {
		errs = append(errs, errors.New(f.String()))
	}
	return errors.Join(errs...)
}

func (r *Report) add(other Report) {
	r.CRDs += other.CRDs
	r.Findings = append(r.Findings, other.Findings...)
	r.Baselines = append(r.Baselines, other.Baselines...)
	r.Notes = append(r.Notes, other.Notes...)
	r.Errors = append(r.Errors, other.Errors...)
}

// size is roughly the memory that the report holds.
func (r *Report) size() int {
	return printedSize(r.Findings) + printedSize(r.Baselines) + printedSize(r.Notes) + printedSize(r.Errors)
}

func printedSize[T fmt.Stringer](entries []T) (size int) {
	const overhead = 256 // of an entry's own fields, and of the slices that gather it
	for _, entry := range entries {
		size += overhead + len(entry.String())
	}
	return size
}

func (r *Report) note(at Location, format string, args ...any) {
	r.Notes = append(r.Notes, Message{Location: at, Text: fmt.Sprintf(format, args...)})
}

func (r *Report) fail(file string, err error) {
	r.Errors = append(r.Errors, Message{Location: Location{File: file}, Text: err.Error()})
}

func (l Location) prefix() string {
	var prefix string
	for _, part := range []string{l.File, strings.TrimSpace(l.CRD + " " + l.Version)} {
		if part != "" {
			prefix += part + ": "
		}
	}
	return prefix
}

// String returns the message after its location.
func (m Message) String() string {
	if m.Rule != "" {
		return fmt.Sprintf("%s%s [%s]", m.prefix(), m.Text, m.Rule)
	}
	return m.prefix() + m.Text
}

// String returns the finding as the command prints it.
func (f Finding) String() string {
	return fmt.Sprintf("%s%s [%s]\n", f.prefix(), f.Problem, f.Rule) + wrap("Consequence: "+f.Consequence) + f.Fix.text("Fix", f.Version)
}

// String returns the baseline as the command prints it.
func (b Baseline) String() string {
	state, verb := "lacks", "Set it"
	if b.Present {
		state, verb = "already holds", "The same default"
	}
	return fmt.Sprintf("%sthe default on status %s the baseline for %s\n", b.prefix(), state, strings.Join(b.Conditions, ", ")) +
		b.Fix.text(verb, b.Version)
}

func (f Fix) text(verb, version string) string {
	var b strings.Builder
	for _, edit := range f.Kubebuilder {
		lead := verb + " with kubebuilder, " + edit.Where
		if len(edit.Remove) > 0 {
			fmt.Fprintf(&b, "  %s, remove:\n%s", lead, indent(strings.Join(edit.Remove, "\n")))
			lead = "and add"
		}
		if len(edit.Add) > 0 {
			fmt.Fprintf(&b, "  %s:\n%s", lead, indent(strings.Join(edit.Add, "\n")))
		}
	}
	var hint string
	if strings.Contains(f.YAML, ": null\n") {
		hint = " (null removes a key)"
	}
	fmt.Fprintf(&b, "  %s in YAML, merged into the %s entry of spec.versions%s:\n%s",
		verb, version, hint, indent(f.YAML))
	if f.Caveat != "" {
		b.WriteString(wrap("Take care: " + f.Caveat))
	}
	return b.String()
}

func indent(block string) string {
	const margin = "      "
	return margin + strings.ReplaceAll(strings.TrimSuffix(block, "\n"), "\n", "\n"+margin) + "\n"
}

func wrap(paragraph string) string {
	const width = 100
	var done string
	line := " "
	for word := range strings.FieldsSeq(paragraph) {
		if len(line)+1+len(word) > width {
			done += line + "\n"
			line = "   "
		}
		line += " " + word
	}
	return done + line + "\n"
}
