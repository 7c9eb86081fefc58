package memory

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

func (s *slot) delete(k *kind, r store.Request, old *store.Object) (store.Result, error) {
	if p := r.Delete.Preconditions; p != nil {
		if p.UID != nil && *p.UID != old.GetUID() {
			return store.Result{}, k.preconditionFailed(r.Name, "UID", string(*p.UID), string(old.GetUID()))
		}
		if p.ResourceVersion != nil && *p.ResourceVersion != old.GetResourceVersion() {
			return store.Result{}, k.preconditionFailed(r.Name, "ResourceVersion", *p.ResourceVersion, old.GetResourceVersion())
		}
	}
	finalizers := finalizersFor(k, r.Delete.PropagationPolicy, old)
	unchanged := slices.Equal(finalizers, old.GetFinalizers())
	if r.DryRun || old.Deleting() && unchanged {
		return store.Result{Stored: old}, nil
	}

	if !unchanged {
		next := old.DeepCopy()
		next.SetFinalizers(finalizers)
		if stored := s.put(next); old.Deleting() {
			return store.Result{Stored: stored}, nil
		}
	}
	if len(finalizers) == 0 {
		s.latest = nil
		return store.Result{}, nil
	}
	next := s.get(k).DeepCopy()
	next.SetDeletionTimestamp(ptr.To(metav1.Now()))
	next.SetDeletionGracePeriodSeconds(ptr.To(int64(0)))
	if generation := next.GetGeneration(); generation > 0 {
		next.SetGeneration(generation + 1)
	}
	return store.Result{Stored: s.put(next)}, nil
}

// finalizersFor returns the object's finalizers, with the one that tells the garbage collector the policy.
func finalizersFor(k *kind, policy *metav1.DeletionPropagation, old *store.Object) []string {
	finalizers := old.GetFinalizers()
	if policy == nil {
		if !k.rules.Orphans || slices.Contains(finalizers, metav1.FinalizerDeleteDependents) {
			return finalizers
		}
		policy = ptr.To(metav1.DeletePropagationOrphan)
	}
	want := map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	}[*policy]
	finalizers = slices.DeleteFunc(finalizers, func(f string) bool {
		return f != want && (f == metav1.FinalizerOrphanDependents || f == metav1.FinalizerDeleteDependents)
	})
	if want != "" && !slices.Contains(finalizers, want) {
		finalizers = append(finalizers, want)
	}
	return finalizers
}
