package soak

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// forgery writes the history of one gadget, in memory.
type forgery struct {
	*gadget
	deployment *appsv1.Deployment
	history    []version
}

// Each case forges a gadget that has succeeded at its second generation, and then the damage that a rule forbids.
func TestTheWatcherCatchesEachKindOfDamageToAGadget(t *testing.T) {
	breakIt := func(f *forgery) { f.edit(func(s *gadgetSpec) { s.Broken = true }); f.succeed() }
	type test struct {
		shape  shape
		want   rule
		damage func(*forgery)
	}
	tests := []test{
		{ownSummary, successOfFailure, breakIt},
		{ownSummary, successWithoutResult, func(f *forgery) { f.Status.Result++ }},
		{ownSummary, ownPausedAltered, func(f *forgery) { meta.RemoveStatusCondition(&f.Status.Conditions, paused) }},
		{ownSummary, ownPausedAltered, func(f *forgery) { f.set(paused, metav1.ConditionTrue) }},
		{ownSummary, stampMovedBack, func(f *forgery) { f.Status.Conditions[0].ObservedGeneration-- }},
		{ownSummary, stampAhead, func(f *forgery) { f.Status.Conditions[0].ObservedGeneration++ }},
		{finalConditions, finalChanged, func(f *forgery) { f.set(complete, metav1.ConditionUnknown) }},
		{finalConditions, finalChanged, func(f *forgery) { f.resize(3); f.succeed() }},
		{finalConditions, successWithoutResult, func(f *forgery) { f.Status.Result = 0 }},
		{finalConditions, finalContradicted, func(f *forgery) { f.set(ready, metav1.ConditionFalse) }},
		{finalConditions, finalContradicted, func(f *forgery) { f.set(failed, metav1.ConditionTrue); f.set("Stalled", metav1.ConditionTrue) }},
		{noConditions, successOfFailure, breakIt},
		{noConditions, successWithoutResult, func(f *forgery) { f.Status.Result++ }},
		{noConditions, observedMovedBack, func(f *forgery) { f.Status.ObservedGeneration-- }},
		{noConditions, foreignFieldLost, func(f *forgery) { f.Status.Audits = 0 }},
		{perParent, successOfFailure, breakIt},
		{perParent, foreignEntryLost, func(f *forgery) { f.Status.Parents = entriesOf(f.gadget, ownController) }},
		{perParent, foreignEntryLost, func(f *forgery) { f.Status.Parents[0].Conditions[0].ObservedGeneration = 1 }},
		{perParent, strayEntry, func(f *forgery) { f.Status.Parents = append(f.Status.Parents, f.Status.Parents[1]) }},
		{perParent, strayEntry, func(f *forgery) { f.Status.Parents[1].ParentRef.Name = "b" }},
		{perParent, stampMovedBack, func(f *forgery) { f.Status.Parents[1].Conditions[0].ObservedGeneration-- }},
		{rollingChild, successOfFailure, breakIt},
		{rollingChild, readyBeforeRollout, func(f *forgery) { f.resize(3); f.roll(5); f.succeed() }},
		// After a rollback, the Deployment of two specs ago proves nothing.
		{rollingChild, readyBeforeRollout, func(f *forgery) { f.resize(3); f.roll(2); f.resize(2); f.succeed() }},
		{rollingChild, stalledWithoutCause, func(f *forgery) { f.resize(badSize); f.roll(2); f.set("Stalled", metav1.ConditionTrue) }},
	}
	for _, kind := range shapes {
		tests = append(tests, test{kind, "", func(*forgery) {}}, test{kind, notConverged, func(f *forgery) { f.resize(3) }})
	}
	for i, test := range tests {
		t.Run(fmt.Sprint(i, " ", test.shape, " ", test.want), func(t *testing.T) {
			f := &forgery{gadget: &gadget{Spec: gadgetSpec{Shape: test.shape, Parents: []string{"a"}}}}
			f.UID, f.Status.Audits, f.Status.Parents = "forged", 1, []parentEntry{auditEntry(1)}
			f.resize(1)
			f.resize(2)
			if test.shape == rollingChild {
				f.deployment = newDeployment(f)
				f.roll(10)
			}
			f.succeed()
			f.store(f.gadget)
			test.damage(f)
			f.store(f.gadget)
			found := &findings{}
			found.inspectGadgets(f.history)
			wantViolation(t, found, test.want)
		})
	}
}

func (f *forgery) store(obj client.Object) {
	f.history = append(f.history, version{int64(len(f.history)), watch.Modified, obj.DeepCopyObject().(client.Object)})
}

func (f *forgery) edit(change func(*gadgetSpec)) {
	change(&f.Spec)
	f.Generation++
	f.store(f.gadget)
}

func (f *forgery) resize(size int32) { f.edit(func(s *gadgetSpec) { s.Size = size }) }

// roll gives the Deployment the spec's version, and takes it some steps towards that.
func (f *forgery) roll(steps int) {
	f.deployment.Spec.Template.Spec.Containers[0].Image = image(f.Spec.Size)
	f.deployment.Generation++
	for range steps {
		stepRollout(f.deployment)
		f.store(f.deployment)
	}
}

func (f *forgery) set(conditionType string, value metav1.ConditionStatus) {
	meta.SetStatusCondition(&f.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: value, Message: uploaded(f.Spec.Size), ObservedGeneration: f.Generation,
	})
}

// succeed sets what a success would, for every shape at once.
func (f *forgery) succeed() {
	f.Status.ObservedGeneration, f.Status.Result, f.Status.State = f.Generation, f.Spec.Size, running
	f.set(ready, metav1.ConditionTrue)
	f.set(complete, metav1.ConditionTrue)
	f.set(paused, metav1.ConditionFalse)
	f.Status.Parents = []parentEntry{auditEntry(1), {parentRef{"a"}, ownController, []metav1.Condition{
		{Type: accepted, Status: metav1.ConditionTrue, ObservedGeneration: f.Generation},
	}}}
}
