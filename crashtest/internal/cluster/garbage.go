package cluster

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// ownerGone reports whether a reference dangles. An owner in another namespace does not count, as in a
// cluster. One that the run never held is taken to exist outside the scenario.
func (c *Cluster) ownerGone(dependent *store.Object, ref metav1.OwnerReference) bool {
	key, known := c.uids[ref.UID]
	return known && (c.byUID(ref.UID) == nil || key.Namespace != "" && dependent.Key.Namespace != "" && key.Namespace != dependent.Key.Namespace)
}

// unresolvable reports whether a cluster-scoped object names a namespaced owner. The collector cannot look that
// up, and so leaves the object alone for good.
func (c *Cluster) unresolvable(o *store.Object, refs []metav1.OwnerReference) bool {
	return o.Key.Namespace == "" && slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool {
		namespaced, _ := c.Namespaced(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		return namespaced
	})
}

// Orphaned reports whether an object has owners, and none that will keep it.
func (c *Cluster) Orphaned(o *store.Object) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.orphaned(o, o.GetOwnerReferences())
}

func (c *Cluster) orphaned(o *store.Object, refs []metav1.OwnerReference) bool {
	return len(refs) > 0 && !c.unresolvable(o, refs) && !slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return !c.letsGo(o, ref) })
}

// OwnersEnding reports whether an object has owners, and all are gone or being deleted.
func (c *Cluster) OwnersEnding(o *store.Object) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	refs := o.GetOwnerReferences()
	return len(refs) > 0 && !slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return !c.ending(o, ref) })
}

func (c *Cluster) ending(dependent *store.Object, ref metav1.OwnerReference) bool {
	owner := c.byUID(ref.UID)
	return c.ownerGone(dependent, ref) || owner != nil && owner.Deleting()
}

func (c *Cluster) letsGo(dependent *store.Object, ref metav1.OwnerReference) bool {
	return c.ownerGone(dependent, ref) || waitsFor(c.byUID(ref.UID), metav1.FinalizerDeleteDependents)
}

func waitsFor(o *store.Object, finalizer string) bool {
	return o != nil && o.Deleting() && slices.Contains(o.GetFinalizers(), finalizer)
}

// Chore is the garbage collector's next write: a delete with a policy, or else an update to the object as given.
type Chore struct {
	Object *unstructured.Unstructured
	Policy metav1.DeletionPropagation
}

// NewGarbage reports whether the garbage collector has been given work since the last call.
func (c *Cluster) NewGarbage() bool {
	c.mu.Lock()
	maybe := c.garbage
	c.garbage = false
	c.mu.Unlock()
	return maybe && c.NextChore() != nil
}

// NextChore returns what the garbage collector has to do next, or nil.
func (c *Cluster) NextChore() *Chore {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := c.all()
	for _, o := range all {
		refs := o.GetOwnerReferences()
		if !o.Deleting() && c.orphaned(o, refs) {
			return &Chore{Object: o.DeepCopy(), Policy: c.policyFor(all, o, refs)}
		}
		kept := slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool {
			return waitsFor(c.byUID(ref.UID), metav1.FinalizerOrphanDependents) || !o.Deleting() && !c.unresolvable(o, refs) && c.letsGo(o, ref)
		})
		if len(kept) < len(refs) {
			next := o.DeepCopy()
			next.SetOwnerReferences(kept)
			return &Chore{Object: next}
		}
	}
	for _, o := range all {
		for _, finalizer := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
			if waitsFor(o, finalizer) && !hasDependent(all, o, true) {
				next := o.DeepCopy()
				next.SetFinalizers(slices.DeleteFunc(o.GetFinalizers(), func(f string) bool { return f == finalizer }))
				return &Chore{Object: next}
			}
		}
	}
	return nil
}

// policyFor passes on an owner's foreground deletion, and otherwise goes by the object's own finalizers.
func (c *Cluster) policyFor(all []*store.Object, o *store.Object, refs []metav1.OwnerReference) metav1.DeletionPropagation {
	ownerWaits := slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return !c.ownerGone(o, ref) })
	switch finalizers := o.GetFinalizers(); {
	case ownerWaits && hasDependent(all, o, false):
		return metav1.DeletePropagationForeground
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		return metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		return metav1.DeletePropagationForeground
	}
	return metav1.DeletePropagationBackground
}

func hasDependent(all []*store.Object, owner *store.Object, blockingOnly bool) bool {
	return slices.ContainsFunc(all, func(o *store.Object) bool {
		return slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return ref.UID == owner.GetUID() && (!blockingOnly || ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion)
		})
	})
}

// makesGarbage is a cheap test for whether a change can give the collector work.
func (c *Cluster) makesGarbage(ch Change) bool {
	if ch.After == nil || ch.After.Deleting() {
		return true
	}
	ending := func(ref metav1.OwnerReference) bool { return c.ending(ch.After, ref) }
	return slices.ContainsFunc(ch.After.GetOwnerReferences(), ending) || ch.Before != nil && slices.ContainsFunc(ch.Before.GetOwnerReferences(), ending)
}
