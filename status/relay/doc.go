// Package relay sends a copy of an object to another cluster, and brings the
// copy's status back only when it is about the object's current spec.
//
// The object that a user edits is the origin, and the copy's cluster is
// downstream. The origin's generation, UID and owner references mean nothing
// there, so a status that is simply copied back could say Ready for an old spec.
//
// A [Link] says what goes down and what comes back. Use [Link.Sync] as your
// reconcile function, and [Link.Delete] as your finalizer's cleanup:
//
//	link := relay.Link[*v1.Workload, *v1.Workload]{
//		Client:     edge.GetClient(),
//		Conditions: map[string]string{"Running": "Ready"}, // Running here is Ready there
//		Spec: func(origin, downstream *v1.Workload) error {
//			downstream.Labels, downstream.Spec = origin.Labels, origin.Spec
//			return nil
//		},
//	}
//	ctrl.NewControllerManagedBy(mgr).For(&v1.Workload{}).
//		WatchesRawSource(relay.Source(edge.GetCache(), &v1.Workload{})).
//		Complete(guard.Wrap(finalizer.Wrap(c, "example.com/relay", link.Sync, link.Delete)))
//
// # When status counts
//
// In the same write as the spec, the relay gives the copy an origin annotation
// with the origin's UID and generation. The copy's status counts only if that
// annotation matches the origin, and the controller downstream has observed the
// copy's own current generation. Otherwise the relay sets the relayed conditions
// to Unknown, with a reason that says why. It does the same when the copy is
// missing or its cluster does not answer.
//
// A copy can be the origin of another Link, so status can travel through several
// clusters.
//
// The copy's generation counts as observed if its status.observedGeneration, or that
// of a mapped condition, says so. If its kind has neither, its status counts only until
// its spec first changes.
//
// # What downstream keeps
//
// Sync fails if downstream prunes or rewrites a value that Spec has set, since the status
// would then describe another spec. Defaults, added list items and the normal form of
// a quantity or a time are no failure. If a webhook rewrites a value on purpose, make
// Spec set what the webhook would. UIDs inside a spec or a status are not rewritten.
//
// # Outages
//
// Each origin costs one live read in each [Link.Interval]. A cluster that does not answer
// blocks a worker for [Link.Timeout], so allow several concurrent reconciles. That
// limit does not cover the client's first discovery of the kind. A stalled origin is not
// requeued, so it stays stalled through an outage.
//
// # Origins in many clusters
//
// Call [status.Guard.WithClient] in each reconcile, for the cluster that the request
// names, and watch the copies with [TypedSource]. Use a guard in any case: without its
// live read, Sync takes over a copy of an earlier origin on the word of a cache.
package relay
