// Package finalizer makes sure that cleanup runs before an object disappears.
//
// [Wrap] joins a body and its cleanup:
//
//	body := finalizer.Wrap(c, "example.com/widget", r.reconcile, r.cleanup)
//
// The finalizer is stored before the body runs, and the body runs in the same
// pass, so no predicate can stall it. A deleting object gets cleanup only. The
// finalizer is released when cleanup returns no error and asks for no requeue.
// [Options.AddWhen] keeps it off objects that have nothing to clean up.
//
// The API server can remove an object that gets its first finalizer while it is
// already serving the deletion, and cleanup then never runs. Where a leak is
// costly, have the object created with the finalizer on it.
//
// Cleanup must be safe to repeat. Before it reports that a child is gone, it
// must ask the API server: a lagging cache also shows no children.
//
// Under the guard of package status, the summary says what a deletion waits for.
// The package works without the guard too, on any kind, and [Ensure] and
// [Remove] are its writes as plain functions. Each write is locked, changes only
// the names that it was given, and leaves everything else in memory alone. The
// operator needs get and patch on the kind.
package finalizer
