package model

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
)

// checkReady holds for every stored version.
func (w *world) checkReady(before, v *version) {
	// Under a limit on size, the failure may fit only without the derived field.
	derived := stringMap.value(v, derivedKey)
	if w.Derive && initialOfReady(v) != initialOfReady(before) && derived != initialOfReady(v) && !w.does(refusesGrowth) {
		w.fail("derived-stale", "the derived field is %q", derived)
	}
	if !w.ready(v) || w.concluded() {
		return
	}
	generation := v.GetGeneration()
	if !slices.Contains(w.provisioned, generation) {
		w.fail("ready-unprovisioned", "Ready for generation %d, which no reconcile has provisioned", generation)
	}
	if w.WrittenByOthers && !slices.Contains(w.verified, generation) {
		w.fail("ready-unverified", "Ready for generation %d, which nobody has verified", generation)
	}
	if w.ready(before) {
		return
	}
	// A kept summary follows its inputs in a failed reconcile too.
	if !slices.Contains(w.last.succeededAt, generation) && !w.KeepSummary {
		w.fail("ready-unearned", "Ready was raised by a reconcile that did not succeed at generation %d", generation)
	}
	if w.Style.hasInput() && !conditions.IsTrue(w.reported(v), input) && !w.does(rewritesInput) {
		w.fail("ready-without-input", "Ready was raised without its input")
	}
}

// checkFinal holds for every stored version that the server has not rewritten.
func (w *world) checkFinal(before, v *version) {
	if w.Style != finalInput || storedStatus(before, input) != metav1.ConditionTrue || w.does(rewritesInput) {
		return
	}
	was, now := conditions.Get(before, input).Stored, conditions.Get(v, input).Stored
	if now.Status != was.Status || now.Reason != was.Reason || !now.LastTransitionTime.Equal(&was.LastTransitionTime) {
		w.fail("final-changed", "%s is final, and went from %v to %v", input, was, now)
	}
	if v.GetDeletionTimestamp() == nil && (storedStatus(v, "Ready") != metav1.ConditionTrue || storedStatus(v, "Reconciling") != "" || storedStatus(v, "Stalled") != "") {
		w.fail("final-reopened", "the work has ended, and stored is %s", w.describe(v))
	}
}

// checkNothingLost holds for every stored version.
func (w *world) checkNothingLost(before, v *version) {
	w.claims = slices.DeleteFunc(w.claims, func(c claim) bool { return slices.Contains(c.undoneBy, w.deed) && !c.holds(v) })
	for _, c := range w.claims {
		if !c.holds(v) {
			w.fail(c.invariant, "%s is lost", c.what)
		}
	}
	// The function changes these, and never removes them.
	for _, s := range w.Shapes {
		if s.value(before, ourItem) != "" && s.value(v, ourItem) == "" {
			w.fail("own-item-erased", "the function's item in %s is erased", s)
		}
	}
	if now := storedStatus(v, informational); storedStatus(before, informational) == metav1.ConditionTrue && now != metav1.ConditionTrue {
		w.fail("informational-changed", "%s went from True to %q, and is no input", informational, now)
	}
	if now := conditions.Get(v, "Paused").Stored; w.OwnPaused && (now.Reason == "Paused" || now.Status == "" && storedStatus(before, "Paused") != "" && w.deed != assigns) {
		w.fail("own-paused-changed", "Paused is the function's, and the guard has made it %v", now)
	}
	if !slices.Contains(v.GetFinalizers(), theirFinalizer) {
		w.fail("foreign-finalizer-lost", "another party's finalizer is lost")
	}
	if w.leaked && !slices.Contains(v.GetFinalizers(), ourFinalizer) {
		w.fail("finalizer-early", "the finalizer was released before cleanup had finished")
	}
}

// checkReconcile holds after every reconcile.
func (w *world) checkReconcile() {
	if !reflect.DeepEqual(w.shared, newSharedMaps()) {
		w.fail("shared-map-written", "the operator's own map is now %v", w.shared)
	}
	if w.last.requests > w.budget() {
		w.fail("over-budget", "%d requests in one reconcile, where %d are allowed", w.last.requests, w.budget())
	}
	// Edits may be dropped, as in a race for a list, but never without an error.
	if !w.last.finished || w.last.err != nil {
		return
	}
	for _, s := range w.Shapes {
		if got := s.value(w.stored(), ourItem); got != w.member {
			w.fail("edit-lost", "the reconcile returned no error, and %s has %q in place of %q", s, got, w.member)
		}
	}
	if w.ending == findsTrouble && w.Style != stateField && !w.concluded() && (storedStatus(w.reported(w.stored()), input) == metav1.ConditionTrue || w.ready(w.stored())) {
		w.fail("false-input-lost", "the function set %s to False, and stored is %s", input, w.describe(w.stored()))
	}
}

// budget is how many requests the library may send in a reconcile, whatever the server
// answers. An operation asks for several writes and reads, of up to 10 requests each.
func (w *world) budget() int {
	if w.Operation {
		return 60
	}
	return 20 + 10*w.last.flushes
}

// checkIdle holds after a reconcile that had nothing to do.
func (w *world) checkIdle() {
	allowed := 0
	if w.deed.usesClient() { // a live read, to tell the function's edits from the server's
		allowed = 1
	}
	if w.ending == pauses && w.does(refusesGrowth) && storedStatus(w.stored(), "Paused") != metav1.ConditionTrue {
		allowed++ // the pause is still to be shown, and there may be room by now
	}
	if w.last.requests > allowed {
		w.fail("idle-requests", "%d requests in a reconcile with nothing to do", w.last.requests)
	}
}

// checkFailureShows holds once reconciles have failed for long enough.
func (w *world) checkFailureShows(failures int) {
	shownBeside := w.KeepSummary && storedStatus(w.stored(), degraded) == metav1.ConditionTrue
	if w.ready(w.stored()) && !shownBeside && !w.concluded() {
		w.fail("failure-hidden", "Ready after %d failed reconciles in a row", failures)
	}
}

// checkRecovered holds once all have behaved for long enough.
func (w *world) checkRecovered() {
	v := w.stored()
	if now := storedStatus(v, degraded); w.last.succeededAt != nil && (now == metav1.ConditionTrue || w.AlwaysPresent && now != metav1.ConditionFalse) {
		w.fail("degraded-stuck", "the function succeeds, and %s is %q", degraded, now)
	}
	if w.last.err != nil {
		w.fail("healthy-blamed", "all behave, and the reconcile returns %.300v", w.last.err)
	}
	worked := !w.Operation || w.runs[sizeOf(v)] != ""
	announced := !w.Informational || storedStatus(v, informational) == metav1.ConditionTrue
	if !w.ready(v) || !w.settled() || !slices.Contains(fieldsOf(v).Members, w.member) || !worked || !announced {
		w.fail("no-recovery", "%s", w.describe(v))
	}
}
