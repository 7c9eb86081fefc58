package status

import (
	"context"
	"sync"
	"time"
)

// detachedContext is the context of the final write, which outlives the pass's
// own. Its timer starts on first use, since most passes send nothing.
type detachedContext struct {
	parent  context.Context
	timeout time.Duration

	once   sync.Once
	ctx    context.Context
	cancel context.CancelFunc
}

func detach(parent context.Context, timeout time.Duration) *detachedContext {
	return &detachedContext{parent: parent, timeout: timeout}
}

func (d *detachedContext) get() context.Context {
	d.once.Do(func() { d.ctx, d.cancel = context.WithTimeout(context.WithoutCancel(d.parent), d.timeout) })
	return d.ctx
}

func (d *detachedContext) stop() {
	d.once.Do(func() { d.ctx = d.parent })
	if d.cancel != nil {
		d.cancel()
	}
}

func (d *detachedContext) Deadline() (time.Time, bool) { return d.get().Deadline() }
func (d *detachedContext) Done() <-chan struct{}       { return d.get().Done() }
func (d *detachedContext) Err() error                  { return d.get().Err() }
func (d *detachedContext) Value(key any) any           { return d.get().Value(key) }
