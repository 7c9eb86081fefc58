package memory

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

func (s *Server) delete(k *kind, r store.Request, old *store.Object) (store.Result, error) {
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
		if stored, err := s.storage.write(k, store.Update, next); err != nil || old.Deleting() {
			return store.Result{Stored: stored}, err
		}
	}
	s.storage.tracker.amend = func(u *unstructured.Unstructured) {
		u.SetDeletionGracePeriodSeconds(ptr.To(int64(0)))
		if generation := u.GetGeneration(); generation > 0 {
			u.SetGeneration(generation + 1)
		}
	}
	defer func() { s.storage.tracker.amend = nil }()
	stored, err := s.storage.write(k, store.Delete, old.DeepCopy())
	return store.Result{Stored: stored}, err
}

// finalizersFor returns the object's finalizers, with the one that tells the garbage collector the policy.
func finalizersFor(k *kind, policy *metav1.DeletionPropagation, old *store.Object) []string {
	finalizers := old.GetFinalizers()
	if policy == nil {
		// For compatibility, these two kinds leave their pods behind by default.
		orphans := k.goType != nil && (k.gvk.Kind == "Job" || k.gvk.Kind == "ReplicationController")
		if !orphans || slices.Contains(finalizers, metav1.FinalizerDeleteDependents) {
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
