// Package finalizer runs your cleanup before an object is deleted.
//
// [Wrap] joins your reconcile function and its cleanup, under one finalizer:
//
//	guard.Wrap(finalizer.Wrap(c, "example.com/widget", r.reconcile, r.cleanup))
//
// The finalizer is stored before your function runs, in the same reconcile, so
// no predicate can come between the two. An object that is being deleted gets
// only cleanup. The finalizer is removed when cleanup returns no error and asks
// for no requeue; until then, the guard of package status shows in Ready what the
// deletion waits for.
//
// Cleanup must be safe to repeat. Before it reports that a child is gone, it must
// ask the API server, since a lagging cache also shows no children.
//
// The API server can remove an object that gets its first finalizer while the
// deletion is already under way, and cleanup then never runs. Where a leak is
// costly, have the object created with the finalizer on it.
//
// [Options.AddWhen] keeps the finalizer off objects that have nothing to clean
// up. [Ensure] and [Remove] are the two writes as plain functions. Each write has
// an optimistic lock, changes only the names that it was given, and leaves
// everything else in memory alone.
//
// The package works on any kind, with or without the guard. The operator needs
// get and patch on the kind.
package finalizer
