package soak

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// rule names what a history can get wrong. The checks use nothing of the library.
type rule string

const (
	readyWithoutPart   rule = "false Ready: there is no part of that size"
	readyThoughBroken  rule = "false Ready: the spec is broken"
	readyWhileDeleting rule = "false Ready: the object is deleting"
	readyAgainstInputs rule = "false Ready: the rest of the status disagrees"
	currentNotReady    rule = "false Ready: kstatus says Current without it"

	observedMovedBack rule = "observedGeneration moved back"
	stampMovedBack    rule = "a condition's generation moved back"
	stampAhead        rule = "a generation is ahead of the object's"
	resultMovedBack   rule = "a recorded result moved back"
	placeholderKept   rule = "a condition that a pass has set has the time of the CRD's default"

	foreignConditionLost    rule = "the other party's condition was lost or changed"
	foreignFieldLost        rule = "the other party's field was lost"
	secondaryConditionLost  rule = "the secondary guard's condition was lost"
	foreignFinalizerLost    rule = "the other party's finalizer was lost"
	foreignFinalizerRevived rule = "the other party's finalizer was revived"
	releasedEarly           rule = "the finalizer was released before cleanup"

	duplicateChild   rule = "duplicate child"
	unprotectedChild rule = "a child was created before its finalizer and marker"
	leftoverMarker   rule = "leftover marker"
	notConverged     rule = "not converged"

	failureHidden     rule = "a lasting failure does not show"
	failureUnnoticed  rule = "no pass failed during a lasting failure"
	readyWhileFailing rule = "false Ready: it was raised during a lasting failure"

	calledTwice  rule = "an at-most-once effect was called twice for one ID"
	paidTwice    rule = "an at-most-once effect happened again under a new ID"
	paidInStatus rule = "a payment was recorded that never happened"
)

type violation struct {
	rule   rule
	detail string
	// story has the versions of one object and its children, up to the faulty one.
	story []version
}

func (v violation) String() string {
	lines := []string{string(v.rule) + v.detail + ", in the last of these versions:"}
	for _, version := range v.story[max(len(v.story)-15, 0):] {
		lines = append(lines, version.String())
	}
	return strings.Join(lines, "\n")
}

// evidence is what a history does not show.
type evidence struct {
	sieges []*siege
	ledger []payment
	// tampered has the revisions whose next version may hold an input that the
	// webhook has stripped or rewritten.
	tampered map[int64]bool
	// firstDowngrade is the revision of the first old CRD, or zero.
	firstDowngrade int64
}

// findings are what the watcher makes of a history.
type findings struct {
	violations []violation
	// The counts show that the checks had something to check.
	versions, lastingFailures, payments                            int
	widgets, becameReady, stalled, markers, parts, audits, deleted int
	// lateParts were created by a pass that a deletion overtook. No lock spans two
	// objects, so in a cluster they fall to the garbage collector.
	lateParts int
	// excused versions hold Ready beside an input that the webhook has altered.
	excused int
	// successes counts how often each shape of gadget came to show one.
	successes map[shape]int
}

// inspect checks every version, and then the state that each object was left in.
// It reports a rule once for each Widget.
func inspect(history []version, e evidence) *findings {
	found := &findings{versions: len(history)}
	lives := map[types.UID]*life{}
	var order []*life
	for _, v := range history {
		l := lives[v.owner()]
		if l == nil {
			l = &life{
				chronicle: chronicle{findings: found}, evidence: e, last: &widget{}, specs: map[int64]*widget{}, stamps: map[string]int64{},
				made: map[int32]string{}, standing: map[string]bool{},
			}
			lives[v.owner()], order = l, append(order, l)
		}
		l.story = append(l.story, v)
		switch obj := v.obj.(type) {
		case *v1.Part:
			l.seePart(v.event, obj)
		case *widget:
			l.seeWidget(v.event, obj)
		}
	}
	for _, l := range order {
		l.forbid(leftoverMarker, !l.gone && marked(l.last))
		l.forbid(notConverged, !l.gone && !converged(l.last))
		l.checkPayments()
	}
	for _, g := range e.sieges {
		lives[g.uid].checkSiege(g)
	}
	found.widgets = len(order)
	return found
}

// chronicle has the versions of one object and its children so far. A namesake has another.
type chronicle struct {
	*findings
	story    []version
	reported []rule
}

// life is what is known of one Widget so far.
type life struct {
	chronicle
	evidence

	last     *widget
	gone     bool
	specs    map[int64]*widget // a version of each generation
	stamps   map[string]int64  // the least that each condition may have next
	made     map[int32]string  // the first Part of each size
	standing map[string]bool   // the Parts that cleanup must remove
	// altered is set while Provisioned stands as the webhook left it, or as the baseline put it back.
	altered bool
}

func (l *chronicle) forbid(r rule, happened bool) {
	if happened {
		l.report(violation{rule: r, story: l.story})
	}
}

func (l *chronicle) report(v violation) {
	if !slices.Contains(l.reported, v.rule) {
		l.reported = append(l.reported, v.rule)
		l.violations = append(l.violations, v)
	}
}

func (l *life) seePart(event watch.EventType, part *v1.Part) {
	if event == watch.Deleted {
		delete(l.standing, part.Name)
		return
	}
	l.parts++
	if first, ok := l.made[part.Spec.Size]; ok {
		l.forbid(duplicateChild, first != part.Name)
	} else {
		l.made[part.Spec.Size] = part.Name
	}
	if l.last.DeletionTimestamp != nil {
		l.lateParts++
		return
	}
	l.forbid(unprotectedChild, l.gone || !holds(l.last, ownFinalizer) || !metav1.HasAnnotation(l.last.ObjectMeta, resizeKey))
	l.standing[part.Name] = true
}

func (l *life) seeWidget(event watch.EventType, w *widget) {
	if l.gone = event == watch.Deleted; l.gone {
		// The event repeats the last stored version, not the write that ended it.
		l.deleted++
		l.checkFinalizers(&widget{})
		return
	}
	l.specs[w.Generation] = w
	l.altered = inputAltered(w) && (l.altered || l.tampered[revisionOf(l.last)]) || l.altered && isBaseline(w, provisioned)
	l.checkReady(w)
	l.checkGenerations(w)
	l.checkForeignStatus(w)
	l.checkFinalizers(w)
	l.count(w)
	l.last = w
}

func (l *life) checkReady(w *widget) {
	l.forbid(currentNotReady, current(w) && !freshTrue(w, ready))
	summary := find(w, ready)
	if summary == nil || summary.Status != metav1.ConditionTrue {
		return
	}
	// A stale Ready must have been true of the generation that it names.
	if of := l.specs[stampOf(w, ready)]; of != nil {
		part := l.made[of.Spec.Size]
		l.forbid(readyWithoutPart, part == "" || w.DeletionTimestamp == nil && !l.standing[part])
		l.forbid(readyThoughBroken, of.Spec.Broken)
		l.forbid(readyWhileDeleting, of.DeletionTimestamp != nil)
	}
	if l.altered {
		l.excused++ // only a write's reply can show the guard what the server does
	}
	// The baseline for a stripped input adds Reconciling, and leaves a present summary alone.
	working := isTrue(w, resizing) || isTrue(w, paying) || isTrue(w, "Reconciling") && (!l.altered || !isBaseline(w, "Reconciling"))
	agrees := (freshTrue(w, provisioned) || l.altered) && w.Status.Count == int64(w.Spec.Size) && w.Status.Paid == w.Spec.fee() &&
		w.Status.ObservedGeneration == w.Generation && !working && !isTrue(w, "Stalled")
	l.forbid(readyAgainstInputs, stampOf(w, ready) == 0 || stampOf(w, ready) == w.Generation && !agrees)
}

func inputAltered(w *widget) bool {
	return find(w, provisioned) == nil || find(w, provisioned).Reason == rewritten
}

func isBaseline(w *widget, conditionType string) bool {
	c := find(w, conditionType)
	return c != nil && c.Reason == "Pending"
}

// pruned reports whether w may have lost its stamps to the old CRD, which takes
// them all at once.
func (l *life) pruned(w *widget) bool {
	return l.firstDowngrade != 0 && l.story[len(l.story)-1].revision > l.firstDowngrade && unstamped(w)
}

func unstamped(w *widget) bool {
	return !slices.ContainsFunc(w.Status.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != 0 })
}

func (l *life) checkGenerations(w *widget) {
	// The CRD's default of -1 and an absent field both mean that none was observed.
	l.forbid(observedMovedBack, max(w.Status.ObservedGeneration, 0) < l.last.Status.ObservedGeneration)
	l.forbid(stampAhead, w.Status.ObservedGeneration > w.Generation)
	l.forbid(resultMovedBack, w.Status.Count < l.last.Status.Count || w.Status.Paid < l.last.Status.Paid)
	for _, c := range w.Status.Conditions {
		before := find(l.last, c.Type)
		if c.ObservedGeneration != 0 {
			l.forbid(stampMovedBack, before != nil && c.ObservedGeneration < l.stamps[c.Type])
			l.stamps[c.Type] = c.ObservedGeneration
		} else {
			l.forbid(stampMovedBack, before != nil && before.ObservedGeneration != 0 && !l.pruned(w))
			// The top-level generation is now all that the guard or a reader can go by.
			l.stamps[c.Type] = min(l.stamps[c.Type], stampOf(w, c.Type))
		}
		l.forbid(placeholderKept, c.Status != metav1.ConditionUnknown && c.LastTransitionTime.Equal(&placeholderTime))
		l.forbid(stampAhead, c.ObservedGeneration > w.Generation)
	}
}

func (l *life) checkForeignStatus(w *widget) {
	l.forbid(foreignFieldLost, audits(w) < audits(l.last))
	if audits(w) <= audits(l.last) { // not the other party's own write
		before, after := find(l.last, audited).DeepCopy(), find(w, audited)
		if before != nil && after != nil && (l.pruned(l.last) || l.pruned(w)) {
			before.ObservedGeneration = after.ObservedGeneration
		}
		l.forbid(foreignConditionLost, !equality.Semantic.DeepEqual(before, after))
	}
	before, after := find(l.last, scanned), find(w, scanned)
	// With no stamps, that is how its own guard says that it is of an earlier generation.
	expired := after != nil && after.Reason == "Stale" && unstamped(w)
	l.forbid(secondaryConditionLost, before != nil && after == nil || isTrue(l.last, scanned) && !isTrue(w, scanned) && !expired)
}

func (l *life) checkFinalizers(w *widget) {
	had, has, released := holds(l.last, foreignFinalizer), holds(w, foreignFinalizer), l.last.Annotations[releasing] != ""
	l.forbid(foreignFinalizerLost, had && !has && !released)
	l.forbid(foreignFinalizerRevived, !had && has && released)
	if holds(l.last, ownFinalizer) && !holds(w, ownFinalizer) {
		l.forbid(releasedEarly, l.last.DeletionTimestamp == nil || len(l.standing) > 0)
	}
}

func (l *life) checkPayments() {
	called, paid := map[string]bool{}, map[int32]bool{0: true}
	for _, p := range l.ledger {
		if p.Owner != l.last.UID {
			continue
		}
		l.forbid(calledTwice, called[p.ID])
		if !p.Refused {
			l.forbid(paidTwice, paid[p.Fee] && !called[p.ID])
			paid[p.Fee] = true
			l.payments++
		}
		called[p.ID] = true
	}
	for _, v := range l.story {
		w, ok := v.obj.(*widget)
		l.forbid(paidInStatus, ok && !paid[w.Status.Paid])
	}
}

// checkSiege looks at the versions that were stored while a failure lasted.
func (l *life) checkSiege(g *siege) {
	l.lastingFailures++
	var before *widget
	var shown string // the last reason that showed the failure
	var resumed bool
	for i, v := range l.story {
		w, ok := v.obj.(*widget)
		if !ok || v.revision < g.from || v.revision > g.until {
			continue
		}
		forbid := func(r rule, happened bool) {
			if happened {
				l.report(violation{r, fmt.Sprintf(" (%v, from %d, due at %d)", g.cause, g.from, g.due), l.story[:i+1]})
			}
		}
		// Only a write's reply shows the guard that the server alters an input. It then
		// knows for as long as Ready's reason is StatusRejected.
		unaware := (g.habit == stripsInput || g.habit == rewritesInput) && inputAltered(w) && shown != "StatusRejected"
		// A replica whose cache lacks the Part does not get as far as the failure, and
		// rightly reports a resize in progress.
		resumed = !g.outage && !showsFailure(w) && !isTrue(w, ready) && (resumed || isTrue(w, resizing))
		raised := before != nil && isTrue(w, ready) && (!isTrue(before, ready) || stampOf(w, ready) > stampOf(before, ready))
		forbid(readyWhileFailing, raised && !unaware)
		forbid(failureHidden, g.due != 0 && v.revision >= g.due && !showsFailure(w) && (shown == "" || !unaware && !resumed))
		forbid(failureUnnoticed, g.due == 0 && v.revision == g.until)
		if before = w; showsFailure(w) {
			shown = find(w, ready).Reason
		}
	}
}

func showsFailure(w *widget) bool {
	c := find(w, ready)
	return c != nil && c.Status == metav1.ConditionFalse && (c.ObservedGeneration == 0 || c.ObservedGeneration == w.Generation) &&
		slices.Contains([]string{"ReconcileFailed", "StatusRejected", "Panic"}, c.Reason)
}

func (l *life) count(w *widget) {
	if freshTrue(w, ready) && !freshTrue(l.last, ready) {
		l.becameReady++
	}
	if freshTrue(w, "Stalled") && !freshTrue(l.last, "Stalled") {
		l.stalled++
	}
	if marked(w) && !marked(l.last) {
		l.markers++
	}
	if audits(w) > audits(l.last) {
		l.audits++
	}
}

func (f *findings) String() string {
	return fmt.Sprintf("%d Widgets (%d deleted), Ready %d times, Stalled %d times, %d markers, %d Parts (%d after deletion began), %d audits, %d versions with Ready beside an altered input, successes of gadgets %v",
		f.widgets, f.deleted, f.becameReady, f.stalled, f.markers, f.parts, f.lateParts, f.audits, f.excused, f.successes)
}

// converged reports whether both controllers are done with w.
func converged(w *widget) bool {
	verdict := ready
	if w.Spec.Broken {
		verdict = "Stalled"
	}
	return w.DeletionTimestamp == nil && holds(w, ownFinalizer) && freshTrue(w, verdict) && freshTrue(w, scanned) &&
		w.Status.ObservedGeneration == w.Generation && w.Status.Count == int64(w.Spec.Size) && w.Status.Paid == w.Spec.fee() && !busy(w)
}

func busy(w *widget) bool {
	return isTrue(w, resizing) || isTrue(w, paying) || isTrue(w, "Reconciling")
}

func current(w *widget) bool {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(w)
	if err != nil {
		panic(err)
	}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	if err != nil {
		panic(err)
	}
	return result.Status == kstatus.CurrentStatus
}

func marked(w *widget) bool {
	return metav1.HasAnnotation(w.ObjectMeta, resizeKey) || metav1.HasAnnotation(w.ObjectMeta, payKey)
}

func holds(w *widget, name string) bool { return slices.Contains(w.Finalizers, name) }

func find(w *widget, conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(w.Status.Conditions, conditionType)
}

func isTrue(w *widget, conditionType string) bool {
	return meta.IsStatusConditionTrue(w.Status.Conditions, conditionType)
}

func freshTrue(w *widget, conditionType string) bool {
	return isTrue(w, conditionType) && stampOf(w, conditionType) == w.Generation
}

// stampOf returns the generation that a reader takes a stored condition to be of.
func stampOf(w *widget, conditionType string) int64 {
	return cmp.Or(find(w, conditionType).ObservedGeneration, max(w.Status.ObservedGeneration, 0))
}
