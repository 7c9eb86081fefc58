package run

import (
	"slices"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// switchTo holds a pass in its call, and runs the pass of another item.
func (r *run) switchTo(held *scheduler.Task, item string) {
	held.Exclude()
	if r.Baseline.sourced {
		// A source's goroutine may be about to add a request.
		held.Yield(nil)
	}
	r.announce(held)
	ready := r.scheduler.Ready()
	i := slices.IndexFunc(ready, func(it *scheduler.Item) bool { return it.Token() == item })
	if i < 0 {
		r.stallFor(held, item)
		return
	}
	r.timeline.Faultf("SWITCH: %s runs between two calls of %s", ready[i], held.Name)
	if t := r.begin(ready[i], true); t != nil {
		held.Yield(t)
	}
}

// stallFor makes a call so slow that a stand-in's requeue comes first.
func (r *run) stallFor(held *scheduler.Task, item string) {
	for _, p := range r.scheduler.Pending() {
		if wait := time.Until(p.Due); p.Item.Token() == item && p.Item.Process() == r.standIns.Process && wait >= 0 && wait <= fault.MaxHold {
			r.timeline.Faultf("SWITCH: a call of %s is slow, and %s runs first", held.Name, p.Item)
			// The stand-in's pass begins a moment after its timer, and must be over by then.
			wait += 10 * passDuration
			r.script.lose(wait)
			r.script.longFault()
			held.Stall(wait)
			return
		}
	}
	r.verdict.cancel()
}
