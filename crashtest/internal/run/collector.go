package run

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// newCollector gives the garbage collector a queue with one item.
func (r *run) newCollector() *scheduler.Queue {
	c := r.standIns.newCaller("garbage-collector")
	return r.standIns.NewQueue(scheduler.QueueOptions{Name: "the garbage collector", Workers: 1, Work: func(t *scheduler.Task) {
		t.Run(func() error { return r.collect(t, c) }, func(o scheduler.Outcome) {
			if r.mustReturn(t.Name, o) && o.Err != nil {
				r.verdict.fail(check.Findingf(check.Unsettled, t.Name, "%v", o.Err))
			}
		})
	}})
}

func (r *run) collect(t *scheduler.Task, c *caller) (err error) {
	ctx := t.Context(c.Context())
	for chore := r.cluster.NextChore(); chore != nil; chore = r.cluster.NextChore() {
		t.ResetCount()
		if chore.Policy != "" {
			err = c.client.Delete(ctx, chore.Object, client.PropagationPolicy(chore.Policy))
		} else {
			err = c.client.Update(ctx, chore.Object)
		}
		if err != nil {
			return fmt.Errorf("the garbage collector cannot write %s: %w", chore.Object.GetName(), err)
		}
	}
	return nil
}
