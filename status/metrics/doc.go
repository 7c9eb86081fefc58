// Package metrics exports the status of a kind's objects to Prometheus, so that
// you can alert on objects that stay unready and on status that cannot be stored.
// Call [Register] once for each kind, and give the hook that it returns to the
// guard:
//
//	hook, err := metrics.Register(ctrlmetrics.Registry, mgr, &v1.Widget{}, metrics.Options{Conditions: set})
//	...
//	guard, err := status.NewGuard(mgr.GetClient(), status.Options[*v1.Widget]{
//		Conditions: set,
//		Hooks:      []status.Hook{hook},
//	})
//
// Every series has the labels group and kind:
//
//	statusguard_objects{condition,status}            gauge
//	statusguard_oldest_unready_age_seconds           gauge
//	statusguard_transitions_total{condition,status}  counter
//	statusguard_status_writes_total{result}          counter
//	statusguard_time_to_ready_seconds                histogram
//
// The number of series depends only on the condition set, because no label
// contains an object's name, a reason or a message. The gauges are counted from
// the cache at each scrape, so they are right after a restart and after deletions.
//
// A stale or missing condition counts as Unknown, except that a missing negative
// condition, Reconciling, Stalled or Paused counts as False. Transitions of conditions
// outside the set are counted under "(other)". Until the cache has synced, the gauges
// are left out.
//
// # How long an object has been unready
//
// With no Ready, it is so since its creation. With a Ready that is False or Unknown, it is
// so since the earliest lastTransitionTime of Ready, Reconciling and Stalled. An object does
// not record when its spec was edited, so a stale True counts from the first scrape
// that saw it, and starts again after a restart. Paused and deleting objects count too. A
// spec edit that one reconcile completes adds nothing to the histogram.
//
// # Several guards or clusters
//
// Two guards of one kind can share a hook. Register a set with the primary guard's
// summary and the other conditions of both. For several clusters, call Register for each,
// with a registry from prometheus.WrapRegistererWith that adds a label.
package metrics
