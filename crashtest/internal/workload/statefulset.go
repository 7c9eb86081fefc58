package workload

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
)

// StatefulSet is the Rules of the StatefulSet controller.
type StatefulSet struct {
	slots
	// current is the revision that last reached every Pod.
	current string
}

// Goal implements Rules.
func (*StatefulSet) Goal(set *appsv1.StatefulSet) string {
	return goal(set.Spec.Template, ptr.Deref(set.Spec.Replicas, 1), set.Spec.UpdateStrategy)
}

// Idle implements Rules.
func (*StatefulSet) Idle(*appsv1.StatefulSet) bool { return false }

// Up implements Rules.
func (*StatefulSet) Up(set *appsv1.StatefulSet) bool {
	return set.Status.ObservedGeneration == set.Generation && set.Status.ReadyReplicas == ptr.Deref(set.Spec.Replicas, 1)
}

// SetStatus implements Rules.
func (r *StatefulSet) SetStatus(set *appsv1.StatefulSet, p Progress) {
	s, want, update := &set.Status, ptr.Deref(set.Spec.Replicas, 1), revision(set.Name, &set.Spec.Template)
	r.see(update, s.ReadyReplicas, p.Fails)
	r.current = cmp.Or(r.current, update)
	r.advance(p.Stage, func() { r.step(&set.Spec, update) })

	s.Replicas, s.UpdatedReplicas, s.ReadyReplicas = int32(len(r.pods)), r.of(update), r.available()
	if !onDelete(&set.Spec) && s.Replicas == want && s.UpdatedReplicas == want && s.ReadyReplicas == want {
		r.current = update
	}
	s.CurrentRevision, s.UpdateRevision, s.CurrentReplicas = r.current, update, r.of(r.current)
	s.ObservedGeneration, s.AvailableReplicas = set.Generation, s.ReadyReplicas
	s.CollisionCount = cmp.Or(s.CollisionCount, ptr.To[int32](0))
}

func (r *StatefulSet) step(spec *appsv1.StatefulSetSpec, update string) {
	want, partition := max(int(ptr.Deref(spec.Replicas, 1)), 0), 0
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		partition = max(int(ptr.Deref(rolling.Partition, 0)), 0)
	}
	newPod := func(ordinal int) slot {
		if ordinal < partition {
			return slot{revision: r.current}
		}
		return slot{revision: update}
	}
	// In a cluster, a broken Pod holds up an ordered set until someone deletes it, even once the template is
	// corrected. No Pod exists here that anyone could delete, so it is taken to be done.
	for i, pod := range r.pods {
		if !pod.available && r.broken[pod.revision] && !onDelete(spec) {
			r.pods[i] = newPod(i)
		}
	}
	waits := func() bool {
		return spec.PodManagementPolicy != appsv1.ParallelPodManagement &&
			slices.ContainsFunc(r.pods[:min(want, len(r.pods))], func(pod slot) bool { return !pod.available })
	}
	for len(r.pods) < want && !waits() {
		r.pods = append(r.pods, newPod(len(r.pods)))
	}
	if waits() {
		return
	}
	r.pods = r.pods[:want]
	for i := want - 1; i >= partition && !onDelete(spec); i-- {
		if r.pods[i].revision != update {
			r.pods[i] = newPod(i)
		}
		if !r.pods[i].available {
			return
		}
	}
}

func onDelete(spec *appsv1.StatefulSetSpec) bool {
	return spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
}
