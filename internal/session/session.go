// Package session follows one object through one reconcile, with or without a guard. It joins
// the parts that do not know each other: it runs plans, sends their requests over the wire, and
// keeps the function's object in step through the edge.
package session

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
	"github.com/statusguard/statusguard/internal/wire"
)

// Session has the three things of a reconcile: what the server last said, in its Facts, what the
// function was handed, and the function's Object. It is not for concurrent use.
type Session struct {
	plan.Facts
	Object client.Object
	API    wire.API
	// Began is the version that the reconcile began on, and BeganLive says whether that came
	// straight from the server.
	Began     *value.Version
	BeganLive bool
	// Filter, if set, makes the session give up once it says no to a newer copy.
	Filter func(client.Object) bool
	// Deadline, if set, bounds the requests in place of their context.
	Deadline time.Time

	// handout is nil without a guard, until the server has shown the version that Object has.
	handout *edge.Handout
	remembered
}

// Open starts a guard's session on obj, which must have passed [wire.Check]. It sends nothing.
// It gives obj a status of its own, since it may be a shallow copy of the cache's.
func Open(api wire.API, memory *Memory, obj client.Object) *Session {
	s := open(api, memory, obj, edge.Take(obj, true))
	s.handout = edge.Hand(obj, s.Stored)
	return s
}

// Unguarded starts a session on an object whose status may have edits already. The memory may be nil.
func Unguarded(api wire.API, memory *Memory, obj client.Object) *Session {
	s := open(api, memory, obj, edge.Take(obj, false))
	s.Begun = true
	return s
}

func open(api wire.API, memory *Memory, obj client.Object, version *value.Version) *Session {
	facts := plan.Facts{Stored: version, Basis: version, Generation: version.GetGeneration(), Left: plan.Budget, Now: time.Now()}
	s := &Session{Facts: facts, Object: obj, API: api, Began: version}
	s.load(memory)
	return s
}

func (s *Session) beginOn(version *value.Version) {
	s.Stored, s.Basis, s.Began, s.Generation = version, version, version, version.GetGeneration()
	s.handout = edge.Hand(s.Object, version)
}

// Latest returns what the server last said. Do not edit it.
func (s *Session) Latest() client.Object { return s.Stored.Object.(client.Object) }

// Run carries out a plan through api, and saves what it has learned.
func (s *Session) Run(ctx context.Context, api wire.API, first plan.Step) {
	if first.Then == nil {
		return
	}
	if fields.IsNil(api.Reader) {
		api.Reader = s.API.Reader
	}
	known := s.Zeros
	s.Facts.Run(first, func(request plan.Request) plan.Answer {
		reply := s.send(ctx, api, request)
		s.Now = time.Now()
		return s.notice(request, reply)
	})
	if learned := s.Zeros; !maps.Equal(known, learned) && s.memory != nil {
		s.memory.zeros.Store(&learned)
	}
	s.Save()
}

func (s *Session) send(ctx context.Context, api wire.API, request plan.Request) plan.Answer {
	if !s.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(context.WithoutCancel(ctx), s.Deadline)
		defer cancel()
	}
	var obj client.Object
	reply, patch := plan.Answer{Requests: 1}, client.RawPatch(request.Type, request.Data)
	switch request.Verb {
	case plan.Read, plan.ReadRaw:
		obj, reply.Requests, reply.Err = api.Read(ctx, s.Latest(), request.Verb == plan.ReadRaw, request.Most)
	case plan.PatchStatus:
		obj, reply.Err = api.PatchStatus(ctx, s.Latest(), patch, request.DryRun, request.Lax)
	case plan.Patch:
		obj, reply.Err = api.Patch(ctx, s.Latest(), patch)
	}
	if raw, ok := obj.(*unstructured.Unstructured); ok && request.Verb == plan.ReadRaw {
		reply.Raw = value.At(raw.Object, "status")
		obj, reply.Err = wire.FromRaw(raw, s.Latest())
	}
	if reply.Err == nil {
		reply.Version = edge.Version(obj)
	}
	return reply
}

// notice keeps the function's object and the record in step with an answer.
func (s *Session) notice(request plan.Request, reply plan.Answer) plan.Answer {
	switch {
	case request.DryRun:
		return reply
	case reply.Err != nil:
		s.record.unsure = s.record.unsure || !request.IsRead() && answer.MayHaveLanded(reply.Err)
		return reply
	}
	version := reply.Version.GetResourceVersion()
	s.record.version, s.record.unsure = version, false
	if s.handout == nil && (s.Object.GetResourceVersion() == version || s.Object.GetResourceVersion() == request.Lock) {
		// It has the server's status as it was before the caller's edits.
		s.handout, s.Basis = edge.Hand(s.Object, reply.Version), reply.Version
	}
	if !request.IsRead() {
		if s.handout != nil {
			s.handout.Follow(request.Lock, reply.Version)
		}
		return reply
	}
	if !s.Begun && version != s.Object.GetResourceVersion() {
		s.restartOn(reply.Version) // the function has not run, so there is nothing to merge
	}
	reply.Err = s.ask(reply.Version.Object.(client.Object))
	return reply
}

func (s *Session) ask(newer client.Object) error {
	if s.Filter == nil || s.Filter(newer) {
		return nil
	}
	s.Standing = max(s.Standing, plan.FilteredOut)
	return answer.ErrFilteredOut
}

func (s *Session) read(ctx context.Context, api wire.API, reserve int) error {
	var reply plan.Answer
	s.Run(ctx, api, plan.Get(reserve, &reply))
	return reply.Err
}

// Read returns the server's current copy, which must not be edited. It leaves the function's alone.
func (s *Session) Read(ctx context.Context, api wire.API) (client.Object, error) {
	if err := s.read(ctx, api, s.Allow()); err != nil {
		return nil, err
	}
	return s.Latest(), nil
}

// Refresh reads the object before the last write, and within that write's budget.
func (s *Session) Refresh(ctx context.Context) error { return s.read(ctx, s.API, plan.AfterFinal+1) }
