package model

import (
	"fmt"
	"reflect"
	"slices"
)

// hostilePeriod reconciles while the function and the server each keep to one way.
func (w *world) hostilePeriod() {
	w.ending, w.deed = pick(w.rand, endings...), pick(w.rand, w.Deeds...)
	w.flushes = w.rand.IntN(3) == 0 || w.deed == holdsPointers
	w.member, w.front = fmt.Sprint("ours", w.rand.Uint32()), w.rand.IntN(2) == 0
	w.habits = slices.DeleteFunc(slices.Clone(habits), func(habit) bool { return w.rand.IntN(6) != 0 })
	if w.rand.IntN(3) == 0 { // a server that is hostile but steady, on which the object must come to rest
		w.habits = slices.DeleteFunc(w.habits, func(h habit) bool { return slices.Contains(unsteady, h) })
	}
	w.logf("%s", w.period())
	if w.rand.IntN(3) == 0 {
		w.editSpec()
	}
	if w.rand.IntN(2) == 0 {
		w.anotherWrites()
	}
	if w.rand.IntN(4) == 0 {
		w.logf("  the operator restarts")
		w.start()
	}

	reconciles, failures := pick(w.rand, 1, 2, 3, 12, 12), 0
	var changed bool
	for i := range reconciles {
		if w.does(otherWriters) {
			w.member += "+" // so that the two often change a list at once
			if i%6 == 0 {   // so that the guard has no cause to postpone reconciles
				w.addAnnotation(w.foreignName())
			}
		}
		versions := len(w.versions)
		if failures++; !w.reconcile() {
			failures = 0
		}
		if i+1 >= w.restsBy() && slices.ContainsFunc(w.versions[versions:], func(v *version) bool { return !sameContent(v, w.versions[versions-1]) }) {
			changed = true
		}
	}

	// The server takes the smallest write unless it fails at random, or the
	// operator has an old copy of the entry.
	if lasting := failures >= 10 || failures >= 2 && w.mustFail(); lasting && !w.does(faults, lags) {
		w.checkFailureShows(failures)
	}
	if reconciles < 12 || w.does(unsteady...) {
		return
	}
	if changed {
		w.fail("no-rest", "reconcile %d of this kind, or a later one, still changes the object", w.restsBy())
	}
	// A rewritten input is tried again by a dry run, in every reconcile.
	if failures == 0 && !w.does(rewritesInput) {
		w.checkIdle()
	}
}

// restsBy is the first reconcile on a steady server that must change nothing. The guard
// postpones a loop after ten rounds, which would then look like rest.
func (w *world) restsBy() int {
	if w.ending == conflicts { // the tenth in a row becomes a failure
		return 12
	}
	return 10
}

// sameContent leaves out managedFields. The server sorts them by time, so a write
// that a webhook undoes still makes a new version once, when a second has passed.
func sameContent(a, b *version) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	for _, v := range []*version{a, b} {
		v.SetResourceVersion("")
		v.SetManagedFields(nil)
	}
	return reflect.DeepEqual(a, b)
}

// mustFail reports whether the reconciles end in the function's failure, and not in a
// conflict on the way there.
func (w *world) mustFail() bool {
	writesFirst := w.flushes || w.deed.writes() || w.WrittenByOthers || !w.settled()
	return slices.Contains([]ending{fails, stalls, panics}, w.ending) && (!writesFirst || !w.does(otherWriters, busyWriter, editsSpec))
}

// settled reports whether the operation has nothing to write before the function runs.
func (w *world) settled() bool {
	return !w.Operation || !w.does(editsSpec) && w.stored().GetAnnotations()[markerKey] == "" && w.hasResult(w.stored())
}

// wantRecovery lets the server and the function behave, with no restart.
func (w *world) wantRecovery() {
	w.habits, w.ending = nil, succeeds
	w.logf("all behave")
	reconciles := 2 // one to finish an operation for an old spec, and one for the current
	if w.WrittenByOthers {
		reconciles++ // to see the answer
	}
	if w.Age.has(lacksStamps) && w.deed.usesClient() {
		reconciles++ // an input that is set to its old value, on a new copy, leaves no trace
	}
	for range reconciles {
		w.verify()
		w.reconcile()
	}
	w.checkRecovered()
	if w.Age.has(lacksZone | defaultClass) {
		w.reconcile() // to learn that the server undoes what is left to send
	}
	w.reconcile()
	w.checkIdle()
}

// A running guard offers a dropped value again only after some minutes.
func (w *world) wantDroppedFieldAfterARestart() {
	w.start()
	w.reconcile()
	if f := fieldsOf(w.stored()); f.Phase == "" || f.ObservedGeneration != w.stored().GetGeneration() {
		w.fail("dropped-for-good", "a field that was once dropped is still not stored")
	}
}

func (w *world) wantRelease() {
	w.habits, w.ending = []habit{busyWriter}, succeeds
	w.logf("all behave but a busy writer")
	for range 2 {
		w.reconcile()
	}
	if slices.Contains(w.stored().GetFinalizers(), ourFinalizer) {
		w.fail("finalizer-stuck", "the finalizer is not released")
	}
}
