// Package reentrancy runs an operation that must survive a crash, such as
// replacing a machine, under an in-progress marker that clears itself.
//
// Declare the operation once, with three functions:
//
//	replace, err := reentrancy.New(c, reentrancy.Options[*v1.ControlPlane, string]{
//		Key:       "example.com/remediation",
//		Condition: "Remediating",
//		Needed:    r.unhealthyMachine, // is there work, and on what?
//		Do:        r.replaceMachine,   // the side effect
//		Done:      reentrancy.ChildStamped[*v1.ControlPlane, string](c, &v1.MachineList{}),
//	})
//
// Then put [Operation.Wrap] around the body, or call [Operation.Run] in every
// pass. There is no call that begins or clears a marker, so none to forget.
//
// The marker is an annotation. It is stored before Do runs. While it is there,
// every pass asks Done, and calls Do again with the same ID and payload if the
// answer is no. When the answer is yes, or the marker's lifetime is over, the
// result is stored in status and then the marker is removed.
//
// The promise is at least once. For exactly once, name the child with
// [Marker.Name], or give an outside system [Marker.ID] as its idempotency key.
// Where neither is possible and a repeat does harm, set [Options.AtMostOnce].
//
// The package works with and without the guard of package status. The operator
// needs get and patch on the kind and on its status subresource.
package reentrancy
