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
package reentrancy
