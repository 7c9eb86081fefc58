package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// nodes is how many every DaemonSet runs on: enough for a rollout that fails to leave old Pods.
const nodes = 3

// DaemonSet is the Rules of the DaemonSet controller.
type DaemonSet struct{ slots }

// Goal implements Rules.
func (*DaemonSet) Goal(set *appsv1.DaemonSet) string {
	return goal(set.Spec.Template, set.Spec.UpdateStrategy)
}

// Idle implements Rules.
func (*DaemonSet) Idle(*appsv1.DaemonSet) bool { return false }

// Up implements Rules.
func (*DaemonSet) Up(set *appsv1.DaemonSet) bool {
	s := &set.Status
	return s.ObservedGeneration == set.Generation && s.NumberAvailable > 0 && s.NumberAvailable >= s.DesiredNumberScheduled
}

// SetStatus implements Rules.
func (r *DaemonSet) SetStatus(set *appsv1.DaemonSet, p Progress) {
	s, update := &set.Status, revision(set.Name, &set.Spec.Template)
	r.see(update, min(s.NumberAvailable, nodes), p.Fails)
	r.advance(p.Stage, func() { r.step(set.Spec.UpdateStrategy, update, p.Stage == Done && !p.Fails) })

	s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled = nodes, int32(len(r.pods)), r.of(update)
	s.NumberReady, s.NumberAvailable, s.NumberUnavailable = r.available(), r.available(), nodes-r.available()
	s.ObservedGeneration = set.Generation
}

// step is told whether a Pod that surges has become available. The status shows it only from then on.
func (r *DaemonSet) step(strategy appsv1.DaemonSetUpdateStrategy, update string, surged bool) {
	for len(r.pods) < nodes {
		r.pods = append(r.pods, slot{revision: update})
	}
	if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return
	}
	rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
	surges := share(rolling.MaxSurge, intstr.FromInt32(0), nodes, true) > 0
	room := max(share(rolling.MaxUnavailable, intstr.FromInt32(1), nodes, true), 1) - (nodes - r.available())
	for i, pod := range r.pods {
		switch {
		case pod.revision == update:
		case !pod.available:
			r.pods[i] = slot{revision: update}
		case surges && surged:
			r.pods[i] = slot{update, true}
		case !surges && room > 0:
			r.pods[i] = slot{revision: update}
			room--
		}
	}
}
