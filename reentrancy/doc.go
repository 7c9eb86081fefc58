// Package reentrancy runs an operation that must resume after a crash, such as
// replacing a machine.
//
// Operators often mark such work with an "in progress" annotation, which a crash
// can leave behind for good. This package manages that annotation, the
// in-progress marker, for you. Declare the operation once, with three functions:
//
//	replace, err := reentrancy.New(c, reentrancy.Options[*v1.ControlPlane, string]{
//		Key:       "example.com/remediation",
//		Condition: "Remediating",
//		Needed:    r.unhealthyMachine, // is there work, and on what?
//		Do:        r.replaceMachine,   // the side effect
//		Done:      reentrancy.ChildStamped[*v1.ControlPlane, string](c, &v1.MachineList{}),
//	})
//
// Then put [Operation.Wrap] around your reconcile function, or call
// [Operation.Run] in every reconcile. You never set or clear the marker yourself.
//
// When Needed says yes, a run begins. The operation stores a marker with the
// run's ID and the payload that Needed returned, and only then calls Do. Every
// reconcile that finds the marker calls Done. If Done says no, the operation
// calls Do again with the same ID and payload. When Done says yes, or the run's
// lifetime is over, it stores the result in status and then removes the marker.
//
// So Do is called at least once. To have the work happen exactly once, name the
// child with [Marker.Name], or give an outside system [Marker.ID] as its
// idempotency key. If you can do neither and a repeat does harm, set
// [Options.AtMostOnce].
//
// The package works with and without the guard of package status. The operator
// needs get and patch on the kind and on its status subresource.
//
// # What to allow for
//
// Two replicas can call Do for one run at the same time. [Marker.Stamp] alone does not make
// that harmless: with generateName you can still get two children.
//
// Keep clock readings and random values out of the payload. Beside a busy writer of status,
// a run begins only if Needed returns the same payload for the live object.
//
// If the server drops the marker, Do is not called. If it drops what Record set, as an
// old CRD does, the reconcile fails and the marker stays. Keep the marker's annotation
// in your cache, or it is found only while Needed says yes.
//
// While there is a marker, even a terminal error is retried. An error from Done holds up
// a deletion, so Done must say no for work that was never begun or that cleanup has removed.
//
// # At most once
//
// Any error from Do leaves the run [Unconfirmed], so put checks that can fail harmlessly
// in Needed. Done must ask the outside system, and keep saying yes until the marker is
// cleared. A reconcile that stops between storing the marker and calling Do removes
// its marker, and a new run begins. If the process dies first, the run becomes Unconfirmed.
//
// Anyone who may patch the object may settle a run. After the answer "happened", the
// operation goes on as if Done had said yes. After "did-not-happen" it clears the marker
// without calling Record, unless Done says yes. An answer with another ID is ignored. A run
// in a finalizer's cleanup keeps the finalizer until it is settled.
package reentrancy
