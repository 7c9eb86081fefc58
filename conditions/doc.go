// Package conditions reads and edits the conditions of Kubernetes objects, in
// memory. It does no I/O: package status stores the edits.
//
// It needs no change to your types. It works on GetConditions and
// SetConditions methods, on unstructured objects, and on any status.conditions
// list of structs with the JSON keys type and status: metav1.Condition, your own
// type, or that of a built-in kind such as Deployment, Job or Pod.
//
// # Absent is Unknown, and so is stale
//
// A child that no controller has seen has no conditions, and one whose spec was
// just edited has old ones. Neither is healthy, so every query here answers
// Unknown for both. A condition is stale when its observedGeneration, or failing
// that the top-level one, differs from the object's generation. With neither,
// it counts as it stands.
//
//	conditions.IsTrue(child, "Ready")   // present, fresh and True
//	conditions.StatusOf(child, "Ready") // True, False or Unknown
//	conditions.Get(child, "Ready")      // also tells absent from stale
//
// # Marking
//
// [MarkTrue], [MarkFalse] and [MarkUnknown] stamp a condition with the object's
// generation and repair any reason or message that the server would refuse.
//
// # From many to one
//
// [All] and [Any] judge many objects, [Mirror] copies one child's condition, and
// a [Set] declares how an object's own conditions add up to its summary.
package conditions
