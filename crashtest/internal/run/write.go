package run

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Request implements apiclient.Backend.
func (c *caller) Request(ctx context.Context, request store.Request) (reply *store.Object, _ error) {
	r := c.run
	misaddressed := r.cluster.Address(&request)
	if request.FieldManager == "" && request.PatchType != types.ApplyPatchType {
		request.FieldManager = c.fieldManager
	}
	if t := r.inWebhook(ctx); t != nil && misaddressed == nil {
		reply, _, err := c.commit(t, request, nil)
		return reply, err
	}
	access := fault.Access{Key: request.Key(), Write: request.Verb != store.Get && !request.DryRun}
	t, err := c.enter(ctx, access, func() string { return cluster.Describe(request) + string(request.Body) })
	if err = cmp.Or(err, ctx.Err(), misaddressed); err != nil {
		return nil, err
	}
	if !access.Write {
		if err = r.admit(t, &request); err == nil {
			reply, _, err = r.send(&request)
		}
		return reply, err
	}
	err = c.write(t, request, func() (changed bool, stored *store.Object, err error) {
		if reply, changed, err = c.admitAndCommit(t, request); changed {
			stored = reply
		}
		return changed, stored, err
	})
	if key := request.Key(); err == nil && c.ownWrites {
		// The client learns of its write from the reply, so one that is lost tells it nothing.
		if reply != nil {
			key.Name = reply.Key.Name
		}
		c.process.cache.Acknowledge(key)
	}
	return reply, err
}

// DeleteAll implements apiclient.Backend.
func (c *caller) DeleteAll(ctx context.Context, request store.Request, options *client.ListOptions) error {
	if c.ownWrites {
		return errors.New("a client that reads its own writes does not support DeleteAllOf: use List and Delete")
	}
	r := c.run
	misaddressed := r.cluster.Address(&request)
	kind := request.GVK.GroupKind()
	access := fault.Access{Key: store.Key{GroupKind: kind}, Write: !request.DryRun}
	t, err := c.enter(ctx, access, func() string { return cluster.Describe(request) })
	if err = cmp.Or(err, ctx.Err(), misaddressed); err != nil {
		return err
	}
	matches, err := r.cluster.SelectAsServer(r.cluster.List(kind), request.GVK, options, cluster.Selectors{})
	if err != nil || request.DryRun {
		return err
	}
	return c.write(t, request, func() (changed bool, _ *store.Object, _ error) {
		for _, match := range matches {
			one := request
			one.Name = match.Key.Name
			_, deleted, err := c.admitAndCommit(t, one)
			if changed = changed || deleted; err != nil {
				return changed, nil, err
			}
		}
		return changed, nil, nil
	})
}

func (c *caller) write(t *scheduler.Task, request store.Request, do func() (changed bool, stored *store.Object, _ error)) error {
	return c.attempt(t, action{
		point: fault.Write, target: target{kind: request.GVK.GroupKind()}, do: do,
		key: request.Key(), site: snapshot.HashText(string(request.Verb) + request.GVK.Kind + request.Subresource + request.Namespace + c.run.steady(request.Name)),
		describe: func() string { return cluster.Describe(request) },
		failed:   func() error { return apierrors.NewInternalError(errors.New("crashtest: the write failed")) },
		lost:     func() error { return apierrors.NewTimeoutError("crashtest: the reply was lost", 0) },
	})
}

func (r *run) send(request *store.Request) (reply *store.Object, change *cluster.Change, err error) {
	r.bubble.AtServer(func() { reply, change, err = r.cluster.Send(request) })
	if errors.Is(err, store.ErrEnvironment) {
		r.verdict.abort(err)
	}
	return reply, change, err
}

func (c *caller) admitAndCommit(t *scheduler.Task, request store.Request) (_ *store.Object, changed bool, _ error) {
	refusal := c.run.admit(t, &request)
	return c.commit(t, request, refusal)
}

// commit sends a write unless it has been refused, and tells the rest of the run what came of it.
func (c *caller) commit(t *scheduler.Task, request store.Request, err error) (reply *store.Object, changed bool, _ error) {
	r := c.run
	r.writing.Lock()
	defer r.writing.Unlock()
	var change *cluster.Change
	if err == nil {
		reply, change, err = r.send(&request)
	}
	r.timeline.Request(t.Name, func() string {
		switch {
		case err != nil:
			return cluster.Describe(request) + ": refused: " + err.Error()
		case change == nil:
			return cluster.Describe(request) + ": no change"
		}
		return cluster.Describe(request) + ": " + change.Summary()
	})
	if change == nil {
		return reply, false, err
	}
	switch p := c.process; {
	case p.underTest:
		r.ledger.Wrote(request, *change)
	case p == r.user:
		r.script.changed(*change)
	default:
		r.script.movedOn()
		r.health.StandInWrote(*change)
		r.ledger.StandInWrote(*change)
	}
	r.publish(*change)
	r.checkChange(change, t, c.process.underTest)
	return reply, true, nil
}

// publish hands a change to the informers, one of which may fall behind at it.
func (r *run) publish(change cluster.Change) {
	r.standIns.cache.Publish(change)
	operator, kind := r.operator.Load(), change.Key.GroupKind
	switch f := r.trace.Change(kind, operator.cache.Behind(kind)); f.Kind {
	case fault.StaleRead:
		operator.cache.FallBehind(change, f.N)
		r.timeline.Faultf("STALE: the operator's informer for %s falls behind, from that change on", kind.Kind)
	case fault.Behind:
		operator.cache.FallBehind(change, 0)
		r.beginLongFault(f.Kind, target{})
		r.timeline.Faultf("STALE: the operator's informer for %s stays behind, from that change on, until everything else has settled", kind.Kind)
	default:
	}
	operator.cache.Publish(change)
}
