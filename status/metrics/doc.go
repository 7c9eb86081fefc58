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
package metrics
