package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// merge accounts for other writers. Afterwards the edits can go on the stored version as
// they are, or the reconcile is superseded.
func (w *Write) merge() {
	switch {
	case w.Standing >= Superseded:
		return
	// Two copies of one resourceVersion can differ, if the CRD has changed between their reads.
	case w.Stored.GetResourceVersion() != w.Basis.GetResourceVersion() && w.superseded():
		w.worsen(Superseded, "another reconcile has stored a newer status, so this one's was dropped; if that repeats, turn on leader election, or give each controller its own conditions and make one guard Secondary")
		return
	case w.Edits.Copy < value.Outdated:
	case w.mayUndoOthers():
		w.Edits = value.Edits{}
		w.worsen(Retry, "the reconcile function wrote or read the object itself and it has changed since, so its status edits were dropped; if that repeats, use status.PatchObject")
	default:
		sure := func(name string) bool {
			return w.Edits.Copy == value.Outdated && w.Owner.Owns(name) && !w.Owner.Computes(name) && !value.Same(w.Edits.Set.Find(name), w.Stored.Find(name))
		}
		w.Edits = w.Edits.Where(sure)
		w.Edits.Fields, w.Edits.Observed = value.Fields{}, nil
		w.worsen(Recheck, "")
	}
	if w.mayBeOvertaken() {
		w.worsen(Retry, "its spec and its status have changed meanwhile, so this reconcile's success was not stored")
	}
	w.Basis, w.Unanswered, w.Edits.Copy = w.Stored, nil, value.Known
	if w.Edits.Fields.Changed() {
		if _, contested := w.Edits.Fields.Onto(w.Stored.Status().Fields, w.Stored.ListKeys()); contested != nil {
			w.worsen(Retry, "another writer has also changed "+strings.Join(contested, " and ")+", so this reconcile's edit of that list was dropped")
		}
	}
}

func (f *Facts) worsen(standing Standing, why string) {
	if standing > f.Standing {
		f.Standing, f.why = standing, why
	}
}

// superseded looks for another reconcile's write: a change that this one cannot account for, in
// what only a guard writes or in a condition of its own that it has set too. An input that
// it has not set may be another party's to write.
func (w *Write) superseded() bool {
	stored, owner := w.Stored, w.Owner
	later := func(generation int64) bool { return w.Generation < generation && generation <= stored.GetGeneration() }
	describesLater := func(c metav1.Condition) bool {
		edit := w.Edits.Set.Find(c.Type)
		return later(c.ObservedGeneration) && (w.guardWrites(c.Type) || edit != nil && !value.Same(edit, &c) || w.Edits.Removed[c.Type])
	}
	switch {
	case owner.Primary && later(stored.Observed), slices.ContainsFunc(stored.Conditions, describesLater):
		return true
	case w.Edits.Copy == value.Current: // the function has seen all of it
		return false
	}
	// The function may have written, and what got no answer may have landed. The server
	// may have reworded that, or pruned its generations.
	landed := func(sent, now *metav1.Condition) bool {
		return sent == now || sent != nil && now != nil && sent.Status == now.Status && sent.Reason == now.Reason && sent.LastTransitionTime.Equal(&now.LastTransitionTime)
	}
	return !w.accountsFor(w.Basis.State, value.Same) && (w.Unanswered == nil || !w.accountsFor(w.Unanswered.State, landed)) &&
		(w.Edits.Copy == value.Known || !w.accountsFor(w.Edits.Onto(w.Basis.State), value.Same))
}

// mayBeOvertaken is for a status with no conditions, in which a later generation's failure or wait
// does not name that generation. It looks like any other writer's edit, and a success must not undo it.
func (w *Write) mayBeOvertaken() bool {
	return w.Owner.Bare && w.Owner.ParentsKey == "" && w.Stored.GetGeneration() > w.Generation &&
		!value.Equal(w.Basis.Status().Fields, w.Stored.Status().Fields)
}

func (w *Write) accountsFor(known value.State, same func(known, now *metav1.Condition) bool) bool {
	changed := func(c metav1.Condition) bool {
		now := w.Stored.Find(c.Type)
		disputed := w.Owner.Owns(c.Type) && (w.Edits.Removed[c.Type] || w.Edits.Set.Find(c.Type) != nil || now == nil && w.Owner.IsPositive(c.Type))
		return (disputed || w.guardWrites(c.Type)) && !same(known.Find(c.Type), now)
	}
	return (!w.Owner.Primary || known.Observed == w.Stored.Observed) && !slices.ContainsFunc(slices.Concat(known.Conditions, w.Stored.Conditions), changed)
}

func (w *Write) guardWrites(conditionType string) bool {
	return w.Owner.Computes(conditionType) || conditionType == w.Owner.Summary || conditionType == w.Owner.Failure || slices.Contains(w.Owner.Claims, conditionType)
}

// mayUndoOthers is for a copy that was replaced with a version which is no longer stored. What
// that brought along cannot be told from the function's edits, so a change is safe only where
// nobody else writes.
func (w *Write) mayUndoOthers() bool {
	stored := w.Stored.Status().Fields
	if merged, _ := w.Edits.Fields.Onto(stored, w.Stored.ListKeys()); !value.Equal(merged, stored) {
		return true
	}
	edited := w.Edits.Onto(w.Stored.State)
	return slices.ContainsFunc(slices.Concat(edited.Conditions, w.Stored.Conditions), func(c metav1.Condition) bool {
		// An older copy may also undo the last reconcile.
		safe := w.Owner.Computes(c.Type) || w.Edits.Copy == value.Outdated && w.Owner.Owns(c.Type)
		ours, theirs := edited.Find(c.Type), w.Stored.Find(c.Type)
		return !safe && (!value.Alike(ours, theirs) || ours.ObservedGeneration != theirs.ObservedGeneration)
	})
}
