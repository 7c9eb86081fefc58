package soak

import (
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	successOfFailure     rule = "false success: no reconcile of that generation can succeed"
	successWithoutResult rule = "false success: the result is not that of its spec"
	ownPausedAltered     rule = "the function's own Paused was lost or changed"
	finalChanged         rule = "a final condition or its result changed"
	finalContradicted    rule = "the rest of the status disagrees with a final condition"
	foreignEntryLost     rule = "the other controller's entry was lost or changed"
	strayEntry           rule = "an entry is there twice, or accepts a parent that its generation lacks"
	readyBeforeRollout   rule = "false Ready: the Deployment has not been rolled out at this version since the spec asked for it"
	stalledWithoutCause  rule = "false Stalled: the Deployment has not failed at this version since the spec asked for it"
)

// inspectGadgets checks every version, and then the state that each gadget was left in.
func (f *findings) inspectGadgets(history []version) {
	f.versions += len(history)
	f.successes = map[shape]int{}
	lives := map[types.UID]*gadgetLife{}
	for _, v := range history {
		l := lives[v.owner()]
		if l == nil {
			l = &gadgetLife{chronicle: chronicle{findings: f}, last: &gadget{}, specs: map[int64]gadgetSpec{}, rolledOut: map[int64]bool{}, timedOut: map[int64]bool{}}
			lives[v.owner()] = l
		}
		l.story = append(l.story, v)
		switch obj := v.obj.(type) {
		case *appsv1.Deployment:
			l.deployment = obj
			l.noteRollout()
		case *gadget:
			if l.gone = v.event == watch.Deleted; !l.gone {
				l.see(obj)
			}
		}
	}
	for _, l := range lives {
		d := l.deployment
		l.forbid(notConverged, !l.gone && !gadgetConverged(l.last) || d != nil && imageOf(d) != image(l.last.Spec.Size))
	}
}

// gadgetLife is what is known of one gadget so far.
type gadgetLife struct {
	chronicle
	last       *gadget
	gone       bool
	specs      map[int64]gadgetSpec
	deployment *appsv1.Deployment
	// rolledOut and timedOut have the generations of a Site whose version the Deployment has since run, or failed to.
	rolledOut, timedOut map[int64]bool
}

func (l *gadgetLife) noteRollout() {
	for generation, spec := range l.specs {
		if d := l.deployment; d != nil && imageOf(d) == image(spec.Size) {
			l.rolledOut[generation] = l.rolledOut[generation] || fullyRolledOut(d)
			l.timedOut[generation] = l.timedOut[generation] || timedOut(d)
		}
	}
}

func (l *gadgetLife) see(g *gadget) {
	l.specs[g.Generation] = g.Spec
	l.noteRollout()
	l.forbid(observedMovedBack, g.Status.ObservedGeneration < l.last.Status.ObservedGeneration)
	l.forbid(stampAhead, g.Status.ObservedGeneration > g.Generation)
	l.forbid(foreignFieldLost, g.Status.Audits < l.last.Status.Audits)
	l.checkStamps(g, l.last.Status.Conditions, g.Status.Conditions)
	switch g.Spec.Shape {
	case ownSummary:
		l.checkClaim(g)
	case finalConditions:
		l.checkBackup(g)
	case noConditions:
		l.checkTask(g)
	case perParent:
		l.checkRoute(g)
	case rollingChild:
		l.checkSite(g)
	}
	if g.Spec.succeeds() && gadgetConverged(g) && (l.last.Generation != g.Generation || !gadgetConverged(l.last)) {
		l.successes[g.Spec.Shape]++
	}
	l.last = g
}

func (l *gadgetLife) checkStamps(g *gadget, before, after []metav1.Condition) {
	for _, c := range after {
		old := meta.FindStatusCondition(before, c.Type)
		l.forbid(stampMovedBack, old != nil && c.ObservedGeneration < old.ObservedGeneration)
		l.forbid(stampAhead, c.ObservedGeneration > g.Generation)
	}
}

// trueOf returns the generation that a condition is True of, or zero.
func trueOf(list []metav1.Condition, conditionType string) int64 {
	if !meta.IsStatusConditionTrue(list, conditionType) {
		return 0
	}
	return meta.FindStatusCondition(list, conditionType).ObservedGeneration
}

func (l *gadgetLife) checkClaim(g *gadget) {
	of := trueOf(g.Status.Conditions, ready)
	l.forbid(successOfFailure, of != 0 && !l.specs[of].succeeds())
	l.forbid(successWithoutResult, of == g.Generation && g.Status.Result != g.Spec.Size)
	before, after := meta.FindStatusCondition(l.last.Status.Conditions, paused), meta.FindStatusCondition(g.Status.Conditions, paused)
	l.forbid(ownPausedAltered, before != nil && after == nil ||
		after != nil && (after.Status == metav1.ConditionTrue) != l.specs[after.ObservedGeneration].Held)
}

func (l *gadgetLife) checkBackup(g *gadget) {
	is := func(conditionType string) bool { return meta.IsStatusConditionTrue(g.Status.Conditions, conditionType) }
	for _, final := range []string{complete, failed} {
		if trueOf(l.last.Status.Conditions, final) != 0 {
			before, after := *meta.FindStatusCondition(l.last.Status.Conditions, final), meta.FindStatusCondition(g.Status.Conditions, final)
			if after != nil {
				before.ObservedGeneration = after.ObservedGeneration
			}
			l.forbid(finalChanged, !equality.Semantic.DeepEqual(&before, after) || g.Status.Result != l.last.Status.Result)
		}
	}
	l.forbid(successWithoutResult, is(complete) && meta.FindStatusCondition(g.Status.Conditions, complete).Message != uploaded(g.Status.Result))
	l.forbid(finalContradicted, is(complete) != is(ready) || is(failed) != is("Stalled") || is(complete) && is(failed))
}

func (l *gadgetLife) checkTask(g *gadget) {
	of := g.Status.ObservedGeneration
	l.forbid(successOfFailure, of != 0 && !l.specs[of].succeeds() || of == 0 && g.Status.State == running)
	l.forbid(successWithoutResult, g.Status.State == running && g.Status.Result != l.specs[of].Size)
}

func entriesOf(g *gadget, controller string) []parentEntry {
	return slices.DeleteFunc(slices.Clone(g.Status.Parents), func(e parentEntry) bool { return e.ControllerName != controller })
}

func (l *gadgetLife) checkRoute(g *gadget) {
	l.forbid(foreignEntryLost, g.Status.Audits > 0 &&
		!equality.Semantic.DeepEqual(entriesOf(g, otherController), []parentEntry{auditEntry(g.Status.Audits)}))
	before, seen := map[parentRef][]metav1.Condition{}, map[parentRef]bool{}
	for _, entry := range entriesOf(l.last, ownController) {
		before[entry.ParentRef] = entry.Conditions
	}
	for _, entry := range entriesOf(g, ownController) {
		of := trueOf(entry.Conditions, accepted)
		l.forbid(successOfFailure, of != 0 && !l.specs[of].succeeds())
		l.forbid(strayEntry, seen[entry.ParentRef] || of != 0 && !slices.Contains(l.specs[of].Parents, entry.ParentRef.Name))
		l.checkStamps(g, before[entry.ParentRef], entry.Conditions)
		seen[entry.ParentRef] = true
	}
}

func (l *gadgetLife) checkSite(g *gadget) {
	of, stalledOf := trueOf(g.Status.Conditions, ready), trueOf(g.Status.Conditions, "Stalled")
	l.forbid(successOfFailure, of != 0 && !l.specs[of].succeeds())
	l.forbid(readyBeforeRollout, of != 0 && !l.rolledOut[of])
	l.forbid(stalledWithoutCause, stalledOf != 0 && !l.timedOut[stalledOf])
}

// gadgetConverged reports whether the status shows how the present spec ends, be that in success or in failure.
func gadgetConverged(g *gadget) bool {
	list, succeeds := g.Status.Conditions, g.Spec.succeeds()
	shows := func(list []metav1.Condition, conditionType string, value bool) bool {
		c := meta.FindStatusCondition(list, conditionType)
		return c != nil && c.ObservedGeneration == g.Generation && c.Status != metav1.ConditionUnknown && (c.Status == metav1.ConditionTrue) == value
	}
	observed := !succeeds || g.Status.ObservedGeneration == g.Generation
	switch g.Spec.Shape {
	case ownSummary:
		return shows(list, ready, succeeds) && observed && (!succeeds || shows(list, paused, g.Spec.Held))
	case finalConditions:
		return shows(list, complete, true) || shows(list, failed, true) || !g.Spec.Broken && !succeeds && shows(list, ready, false)
	case noConditions:
		return observed && g.Status.State == map[bool]string{true: running, false: failed}[succeeds]
	case rollingChild:
		return shows(list, ready, succeeds) && observed && shows(list, "Stalled", true) == (g.Spec.Size == badSize)
	}
	// A failed reconcile may not have got to every parent, so it removes no entry.
	entries, asked := entriesOf(g, ownController), 0
	for _, entry := range entries {
		if !shows(entry.Conditions, accepted, succeeds) {
			return false
		}
		if slices.Contains(g.Spec.Parents, entry.ParentRef.Name) {
			asked++
		}
	}
	return asked == len(g.Spec.Parents) && (!succeeds || asked == len(entries))
}

func describeGadget(g *gadget) string {
	status, _ := json.Marshal(g.Status) // it was decoded from JSON
	return fmt.Sprintf("generation=%d %+v %s", g.Generation, g.Spec, status)
}

func describeDeployment(d *appsv1.Deployment) string {
	return fmt.Sprintf("(a Deployment) generation=%d %s observed=%d pods=%d updated=%d available=%d timedOut=%t", d.Generation, imageOf(d),
		d.Status.ObservedGeneration, d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas, timedOut(d))
}
