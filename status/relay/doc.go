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
package relay
