package run

import (
	"sync"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// faultedLaps is how many passes of a hot loop faults strike. The rest would repeat the same runs.
const faultedLaps = 3

// lapsBehind is how many passes of a loop a long lag lasts for.
const lapsBehind = 20

// loops follows the passes of a run, to know where a hot loop began and which controllers ran at all.
type loops struct {
	mu    sync.Mutex
	began map[*scheduler.Item]fault.Position
	ran   map[string]bool
}

func newLoops() *loops {
	return &loops{began: map[*scheduler.Item]fault.Position{}, ran: map[string]bool{}}
}

// breakLoop reports a hot loop that the next pass of an item would be part of. It silences the item until the
// next step, so that the rest of the run can still be checked.
func (r *run) breakLoop(it *scheduler.Item, history scheduler.History) (broken bool) {
	// An operator that cannot see that an owner is gone makes its child as often as the collector removes it. Only
	// the end of the lag stops that.
	if history.Burst > min(lapsBehind, r.Passes/2) && r.long.is(fault.Behind) {
		r.recoverFromLongFault()
	}
	// A loop through ever new objects never trips the limit for one.
	if budget := float64(r.Passes) * float64(len(r.Objects)+10); float64(history.Unpaused) > budget {
		r.verdict.fail(check.Findingf(check.HotLoop, "ever more work", "%.0f passes ran without a pause (see Limits.Passes)", budget))
		return true
	}
	l, controller := r.loops, it.Controller()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ran[controller.Name] = true
	if history.Burst <= faultedLaps+1 {
		l.began[it] = r.trace.Position()
	}
	if history.Burst <= r.Passes || controller.Number == 0 {
		return false
	}
	r.verdict.report(check.Looping(controller.Name, it.String(), r.Passes, r.cluster.Log(), r.steady))
	r.timeline.Remarkf("%s is in a hot loop, and is stopped until the next step", it)
	r.trace.MarkIdle(l.began[it])
	it.Mute()
	return true
}

func (r *run) noteIdleControllers() {
	operator := r.operator.Load()
	operator.mu.Lock()
	names := append([]string(nil), operator.added...)
	operator.mu.Unlock()
	for _, c := range r.Controllers {
		names = append(names, c.Name)
	}
	r.loops.mu.Lock()
	defer r.loops.mu.Unlock()
	for _, name := range names {
		if !r.loops.ran[name] {
			r.verdict.notef("the controller %s never ran: add an object that it watches to Scenario.Objects", name)
		}
	}
}
