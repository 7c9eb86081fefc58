// Package merge moves a pass's pending status edits onto the status that is
// stored now, or says why it must not. It does no I/O.
package merge

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// Status is one version of a status.
type Status struct {
	fields.State
	// Fields is the rest of it.
	Fields diff.Object
}

// Owner says which parts of a status belong to the pass.
type Owner interface {
	// Owns reports whether no other controller writes the condition.
	Owns(conditionType string) bool
	// Computes reports whether the condition is set whatever the body does.
	Computes(conditionType string) bool
	// OwnsObserved reports whether the pass keeps the top-level observedGeneration.
	OwnsObserved() bool
}

// Copy says what has become of the object in memory. A body that writes or
// reads it replaces its status with the server's.
type Copy int

// The values of [Copy].
const (
	// Untouched holds the base and the body's edits.
	Untouched Copy = iota
	// Current was replaced with the version that is stored now.
	Current
	// Outdated was replaced with a version between the base and the stored one.
	Outdated
	// Older was replaced with a version from before the base, by a lagging cache.
	Older
)

// Input is all that a rebase depends on.
type Input struct {
	Owner Owner
	// Base is what the pass last knew to be stored, Ours is in memory, and
	// Theirs is stored now.
	Base, Ours, Theirs Status
	// Unanswered is a status that the pass sent and got no answer to, or nil.
	Unanswered *Status
	Copy       Copy
	// Generation is the one that the pass began with.
	Generation, LiveGeneration int64
}

// Verdict says what the pass may do after a rebase.
type Verdict int

// The values of [Verdict].
const (
	// Merged keeps every edit.
	Merged Verdict = iota
	// Recheck keeps every edit that can be seen, but one that undid the body's
	// own write looks like none. Another pass should follow.
	Recheck
	// Retry lacks some edits. The rest can be stored, and the pass must run again.
	Retry
	// Superseded means that another pass has written, so this one must not.
	Superseded
)

// Result is the outcome of a rebase.
type Result struct {
	Verdict Verdict
	// Status is to replace the one in memory, unless the pass is superseded.
	Status Status
	// Why explains Retry and Superseded.
	Why string
}

// Rebase merges. It changes none of its inputs.
func Rebase(in Input) Result {
	if in.stampedLater() || in.ownedChangedByOthers() {
		return Result{Verdict: Superseded, Why: "another reconcile has stored a newer status, so this one's was dropped; if that repeats, turn on leader election, or give each controller its own conditions and make one guard Secondary"}
	}
	if in.Copy == Current {
		return Result{Verdict: Merged, Status: in.Ours}
	}
	merged, contested := in.merge()
	switch {
	case in.Copy != Untouched && in.mayUndoOthers(merged):
		return Result{Retry, in.Theirs, "the reconcile function wrote or read the object itself and it has changed since, so its status edits were dropped; if that repeats, use status.PatchObject"}
	case contested != nil:
		return Result{Retry, merged, "another writer has also changed " + strings.Join(contested, " and ") + ", so this reconcile's edit of that list was dropped"}
	case in.Copy == Older:
		return Result{Verdict: Recheck, Status: in.Theirs}
	case in.Copy == Outdated:
		return Result{Verdict: Recheck, Status: merged}
	}
	return Result{Verdict: Merged, Status: merged}
}

func (in Input) merge() (Status, []string) {
	bases := []any{in.Base.Fields}
	list := mergeConditions(in.Base.Conditions, in.Ours.Conditions, in.Theirs.Conditions)
	if sent := in.Unanswered; sent != nil {
		// Whether or not it landed, what differs from either base is ours.
		bases = append(bases, sent.Fields)
		list = mergeConditions(sent.Conditions, in.Ours.Conditions, list)
	}
	merged, contested := mergeValues("status", bases, in.Ours.Fields, in.Theirs.Fields)
	observed := in.Theirs.Observed
	if in.Copy == Untouched && in.Ours.Observed != in.Base.Observed {
		observed = in.Ours.Observed
	}
	return Status{fields.State{Conditions: list, Observed: observed}, merged.(diff.Object)}, contested
}

// mayUndoOthers is for a copy that was replaced with a version which is no
// longer stored. What that brought into memory cannot be told from the body's
// edits, so a change is safe only where nobody else writes.
func (in Input) mayUndoOthers(merged Status) bool {
	unsafe := func(conditionType string) bool {
		if in.Copy == Older {
			return !in.Owner.Computes(conditionType) // it may also undo the last pass
		}
		return !in.Owner.Owns(conditionType)
	}
	return !diff.Equal(merged.Fields, in.Theirs.Fields) || differ(withoutTimes(merged.Conditions), withoutTimes(in.Theirs.Conditions), unsafe)
}

// ownedChangedByOthers reports a change to what the pass owns that the pass
// cannot account for.
func (in Input) ownedChangedByOthers() bool {
	stored := func(s Status) bool {
		return (!in.Owner.OwnsObserved() || s.Observed == in.Theirs.Observed) && !differ(s.Conditions, in.Theirs.Conditions, in.Owner.Owns)
	}
	switch {
	case stored(in.Base):
		return false
	case in.Unanswered != nil && stored(*in.Unanswered): // it landed after all
		return false
	case in.Copy == Current, in.Copy != Untouched && stored(in.Ours): // the body's own write
		return false
	}
	return true
}

// stampedLater reports whether something that the pass would write already
// describes a newer generation.
func (in Input) stampedLater() bool {
	later := func(stamp int64) bool { return in.Generation < stamp && stamp <= in.LiveGeneration }
	return in.Owner.OwnsObserved() && later(in.Theirs.Observed) || slices.ContainsFunc(in.Theirs.Conditions, func(c metav1.Condition) bool {
		own := fields.Find(in.Ours.Conditions, c.Type)
		edited := !fields.Same(own, fields.Find(in.Base.Conditions, c.Type)) && !fields.Same(own, &c)
		return later(c.ObservedGeneration) && (edited || in.Owner.Owns(c.Type))
	})
}

// differ compares the conditions of the selected types.
func differ(a, b []metav1.Condition, selected func(conditionType string) bool) bool {
	return slices.ContainsFunc(slices.Concat(a, b), func(c metav1.Condition) bool {
		return selected(c.Type) && !fields.Same(fields.Find(a, c.Type), fields.Find(b, c.Type))
	})
}

func withoutTimes(list []metav1.Condition) []metav1.Condition {
	list = slices.Clone(list)
	for i := range list {
		list[i].LastTransitionTime = metav1.Time{}
	}
	return list
}
