// Package status guards a reconciler, so that whatever happens to the operator,
// the status stored on its object is true and the next pass can finish the job.
//
// Declare the conditions once, and wrap a body that only edits the object in
// memory:
//
//	guard, err := status.NewGuard(c, status.Options[*v1.Widget]{
//		Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")),
//	})
//	...
//	ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).Complete(guard.Wrap(r.reconcile))
//
// Inside an existing Reconcile, call [Guard.Run] after your own Get.
//
// # A pass
//
// Before the body runs, the guard stores missing conditions as Unknown. After
// it, even after a timeout or a panic, the guard stores the body's status edits,
// the summary and the observed generation in one locked request, or sends
// nothing if nothing changed. It leaves the spec and metadata alone.
//
// The body's error says how the pass ended:
//
//	The body returns         Summary            kstatus              The controller
//	nil                      from the set       Current if True      follows the result
//	Waiting(...)             False              InProgress           requeues
//	Paused(...)              never raised       never newly Current  follows the result
//	an error, or Failure     False              InProgress           retries
//	reconcile.TerminalError  False              Failed               does not retry
//	(it panics)              False              InProgress           gets the panic
//	a conflict, or shutdown  never raised       never newly Current  retries
//
// By default the top-level observedGeneration advances only after nil and
// terminal errors. The tenth pass in a row that ends in a conflict is a failure.
//
// The body also runs on an object that is being deleted, unless it is inside
// finalizer.Wrap.
//
// # An operator that exists
//
// The guard works on a kind's own condition type. [Options.Derive] keeps a phase
// and fixed reasons in line with the conditions, and further [Options] fit the
// rest of a status that users already depend on.
//
// # Webhooks, old CRDs and other writers
//
// The guard believes only the server's reply. If one of its conditions is not
// kept, the pass fails. Any other dropped field is logged and reported to hooks.
// If a failed pass's status is refused, the guard tries smaller writes, down to
// one that only lowers the summary. What the pass did not change is not sent.
//
// # Writes in mid-pass
//
// [Flush] stores progress, and [PatchObject] an edit of spec or metadata. The
// body may also call Status().Update. The client's Update or Patch of the object
// replaces pending status with the server's, so flush first.
//
// The guard needs get and patch on the kind's status subresource.
package status
