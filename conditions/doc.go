// Package conditions sets the conditions of your own object, and reads those of
// others without mistaking silence for health. It works in memory; the guard in
// package status writes your edits.
//
//	if conditions.IsTrue(child, "Ready") { // it is there, True, and about the current spec
//		conditions.MarkTrue(parent, "VolumeReady", "Attached", "the volume is attached")
//	}
//
// # Reading
//
// A child that no controller has seen has no conditions, and one whose spec was
// just edited has stale ones. Neither is known to be healthy, so [StatusOf] is
// Unknown for both, and [IsTrue] and [IsFalse] are both false. [Get] tells the
// cases apart.
//
// A condition is stale if its observedGeneration, or failing that
// status.observedGeneration, differs from the object's generation. With neither
// field, it is taken at its word.
//
// # Setting
//
// [MarkTrue], [MarkFalse] and [MarkUnknown] fill in the observedGeneration, and
// repair any reason or message that the server would refuse.
//
// # Combining
//
// [One] judges a child by one of its conditions, and [All] and [Any] judge many.
// [Mirror] copies a child's condition to its parent. A child that is being deleted
// never counts as True. A [Set] declares an object's summary condition, such as
// Ready, and the inputs from which it is computed.
//
// # Built-in kinds
//
// Every reader works out the condition Ready for these kinds, typed or unstructured:
//
//	Deployment, StatefulSet, DaemonSet  the current spec has rolled out
//	Job                                 it is complete
//	PersistentVolumeClaim               it is bound
//	Service                             it exists, with an address if it is a LoadBalancer
//
// A Pod's Ready has the reason of a waiting container or of the scheduler. A
// Deployment's Available=True is stale while Pods of an older template are left,
// and a failed Job's Complete is False.
//
// # Types
//
// You need not change your types. The package works on GetConditions and
// SetConditions methods, on unstructured objects, and on any status.conditions
// list of structs with the JSON keys type and status: metav1.Condition, your own
// type, or that of a built-in kind such as Deployment, Job or Pod.
//
// Fields are found by their JSON names, through pointers and embedded structs. In
// your own type, these keys are optional:
//
//	reason, message     any string type
//	lastTransitionTime  metav1.Time, metav1.MicroTime, time.Time or an RFC 3339 string
//	observedGeneration  any signed integer
//
// Other keys keep their values, and are zero in a new condition. A new time in one of
// them, such as lastProbeTime, is written only along with another change.
//
// With no observedGeneration in your conditions, all of them are stale after a spec
// edit until status.observedGeneration advances, even one that you have just set. The
// reconcile that advances it must set each input, or the guard stores that as Unknown.
//
// GetConditions and SetConditions are used if they take []metav1.Condition. They may
// sort the list, or drop generations, times, reasons and messages. The guard refuses
// them if they drop a condition, keep fewer than 32, change a status or cannot remove one.
package conditions
