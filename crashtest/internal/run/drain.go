package run

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

const (
	// passDuration keeps the clock moving, so that two passes never see the same time.
	passDuration = time.Millisecond
	// callTimeout is the virtual time after which a call counts as never returning.
	callTimeout = time.Hour
)

// drain starts passes, each once all others have ended or are blocked, until none is ready.
func (r *run) drain() {
	for {
		r.verdict.exitIfEnded()
		operator := r.operator.Load()
		if operator.Dead() && !r.long.is(fault.Outage) {
			r.restart()
			continue
		}
		if operator.startRunnable() != nil {
			r.scheduler.Wait()
			continue
		}
		if r.announce(nil) {
			continue
		}
		ready := r.scheduler.Ready()
		if len(ready) == 0 {
			return
		}
		it := r.choose(ready)
		time.Sleep(passDuration)
		// A pass that was asleep may have acted in that time.
		if r.scheduler.Wait(); !slices.Contains(r.scheduler.Ready(), it) {
			continue
		}
		r.begin(it, false)
		r.scheduler.Wait()
	}
}

// await lets a task that was just started run until it ends or blocks. held is the caller's own task, or nil
// for the driver.
func (r *run) await(held, t *scheduler.Task) {
	if held == nil {
		r.scheduler.Wait()
	} else {
		held.Yield(t)
	}
}

// announce tells the queues what has changed. It reports whether a handler ran, which may have changed more.
func (r *run) announce(held *scheduler.Task) (delivered bool) {
	operator := r.operator.Load()
	operator.cache.CatchUp(time.Now())
	r.script.lose(operator.cache.TakeLostTime())
	garbage := r.cluster.NewGarbage()
	if garbage {
		r.collector.Add(reconcile.Request{})
	}
	if r.scheduler.Flush(fault.Directly) && !garbage && r.Baseline == nil {
		r.left.sourced = true
	}
	for _, p := range [...]*process{operator, r.standIns} {
		if t := p.deliver(); t != nil {
			r.await(held, t)
			delivered = true
		}
	}
	return delivered
}

// deliver starts a task that calls the process's event handlers. It returns nil if they have nothing to do, or
// have to wait.
func (p *process) deliver() *scheduler.Task {
	r := p.run
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Dead() || p.delivery != nil && !p.delivery.Ended() || p.Blocked() {
		return nil
	}
	events := p.cache.TakeEvents()
	if len(events) == 0 {
		return nil
	}
	const name = "an event handler or predicate"
	p.delivery = p.Go(name, scheduler.Call, func(t *scheduler.Task) error {
		for i, e := range events {
			t.ResetCount()
			if err := e.To.Handle(e.Change); err != nil {
				return err
			}
			// A manager's sources subscribe in any order, so what one change wakes is sorted as a whole.
			if i+1 == len(events) || events[i+1].Number != e.Number {
				r.scheduler.Flush(e.Number)
			}
		}
		return nil
	}, func(o scheduler.Outcome) {
		if r.mustReturn(name, o) && o.Err != nil {
			r.verdict.abort(o.Err)
		}
	})
	return p.delivery
}

// choose takes the item that has waited longest, unless the schedule wants another.
func (r *run) choose(ready []*scheduler.Item) *scheduler.Item {
	controllers := make([]int, len(ready))
	for i, it := range ready {
		controllers[i] = it.Controller().Number
	}
	index := r.trace.Choose(controllers)
	if index > 0 {
		r.timeline.Faultf("ORDER: %s goes before %s", ready[index], ready[0])
	}
	return ready[index]
}

// begin starts the pass of a ready item. It returns nil if that would only go on with a hot loop.
func (r *run) begin(it *scheduler.Item, inside bool) *scheduler.Task {
	history, controller := it.History(), it.Controller()
	if r.breakLoop(it, history) {
		return nil
	}
	r.trace.Begin(fault.Pass{
		Item: it.Token(), Controller: controller.Number, Concurrent: controller.Workers > 1,
		UnderTest: it.Process() != r.standIns.Process, Inside: inside, ReadyAfter: history.ReadyAfter, Cause: history.Cause,
		Began: time.Now(), Asked: history.Asked,
	})
	r.timeline.Begin(it.String(), " runs")
	return it.Start()
}

// finish waits for a task, and starts nothing else meanwhile.
func (r *run) finish(t *scheduler.Task) {
	for r.scheduler.Wait(); !t.Ended() && !t.Process().Dead(); {
		r.sleep(time.Now().Add(callTimeout))
	}
	r.verdict.exitIfEnded()
}

// sleep lets virtual time pass, and reports whether some goroutine cut that short.
func (r *run) sleep(until time.Time) (woken bool) {
	r.verdict.exitIfEnded()
	call, began := r.scheduler.Oldest()
	if call == nil {
		// The watchdog hears of the run at least this often, however fast a ticker is.
		began = time.Now()
	}
	deadline := began.Add(callTimeout)
	if call != nil && !time.Now().Before(deadline) {
		r.verdict.fail(check.Findingf(check.Hung, check.Gist(call.Name),
			"%s has not returned after %v of virtual time: it blocks for ever, or waits too long", call.Name, callTimeout))
		r.verdict.exitIfEnded()
	}
	return r.scheduler.Sleep(earlier(until, deadline))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
