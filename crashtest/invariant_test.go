package crashtest_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestShippedInvariantsCatchAWriteThatHealsLater(t *testing.T) {
	for want, spoil := range map[string]func(*WidgetStatus){
		"status.observedGeneration of Widget default/a is 2": func(s *WidgetStatus) { s.ObservedGeneration = 2 },
		"status.conditions[Ready].observedGeneration":        func(s *WidgetStatus) { s.Conditions[0].ObservedGeneration = 2 },
		"status.conditions[0].reason":                        func(s *WidgetStatus) { s.Conditions[0].Reason = "not a reason" },
		"Duplicate value":                                    func(s *WidgetStatus) { s.Conditions = append(s.Conditions, s.Conditions[0]) },
	} {
		s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if len(w.Status.Conditions) > 0 {
				return done(nil)
			}
			_ = setReady(ctx, c, w, true)
			spoil(&w.Status)
			_ = c.Status().Update(ctx, w)
			w.Status = WidgetStatus{}
			return done(setReady(ctx, c, w, true))
		})
		s.Replay = "clean"
		mustFail(t, s, crashtest.InvariantBroken, want)
		s.Invariants = []crashtest.Invariant{crashtest.StampsWithinGeneration(), crashtest.ValidConditions()}
		mustFail(t, s, crashtest.InvariantBroken, want)
	}
}

func TestReadyWithChildren(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("p"), Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "Ready", Status: "True", ObservedGeneration: 1}}}}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Widget", Name: "a"}}
	with := func(i crashtest.ReadyWithChildren, steps ...crashtest.Step) crashtest.Scenario {
		s := scenario(becomesReady)
		i.Parent, i.Child = &Widget{}, &corev1.Pod{}
		s.Objects, s.Invariants, s.Steps = append(s.Objects, pod), []crashtest.Invariant{i}, steps
		return s
	}
	crashtest.Run(t, with(crashtest.ReadyWithChildren{}))
	mustFail(t, with(crashtest.ReadyWithChildren{Want: func(client.Object) int { return 2 }}), crashtest.InvariantBroken, "has 1 children of kind Pod, and needs 2")
	mustFail(t, with(crashtest.ReadyWithChildren{Belongs: func(_, _ client.Object) bool { return false }}), crashtest.InvariantBroken, "has 0 children")
	// The parent never reacts to this, which shows once the system has settled.
	edit := crashtest.Edit(pod, func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = ptr.To[int64](60) })
	mustFail(t, with(crashtest.ReadyWithChildren{}, edit), crashtest.InvariantBroken, "stale (for generation 1, not 2)")
}
