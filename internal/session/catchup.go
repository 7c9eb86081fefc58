package session

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
	"github.com/statusguard/statusguard/internal/wire"
)

// This file keeps the function from running on a copy that is older than one which was acted on.

// The cache is asked again after 1, 2, 4 ... 32 ms, so for 63 ms in all.
const longestCachePause = 32 * time.Millisecond

// CatchUp replaces the object if it is older than a copy that an earlier reconcile saw.
func (s *Session) CatchUp(ctx context.Context) error {
	if s.record.unsure || s.record.startLive {
		return s.Restart(ctx)
	}
	// wait's backoff would ask the cache at once, which has just given the old copy.
	for pause := time.Millisecond; !value.AtLeast(s.Stored.GetResourceVersion(), s.record.version); pause *= 2 {
		if pause > longestCachePause {
			return s.Restart(ctx)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		cached := wire.Stub(s.Object)
		if err := s.API.Client.Get(ctx, client.ObjectKeyFromObject(cached), cached); err != nil || cached.GetUID() != s.Stored.GetUID() {
			return s.Restart(ctx)
		}
		if value.AtLeast(cached.GetResourceVersion(), s.record.version) {
			fields.Replace(s.Object, cached)
			s.beginOn(edge.Take(s.Object, true))
			if err := s.ask(s.Object); err != nil {
				return err
			}
		}
	}
	if s.HasSeenServer() {
		s.record.version = s.Stored.GetResourceVersion() // even if this reconcile writes nothing
	}
	return nil
}

// Restart replaces the object with the server's, and begins the reconcile again from that.
func (s *Session) Restart(ctx context.Context) error {
	err := s.read(ctx, s.API, plan.AfterBaseline)
	if err != nil {
		return err
	}
	// Without a guard, the caller may have set defaults in memory already.
	if s.BeganLive, s.record.startLive = true, false; !s.Begun && s.Began != s.Stored || s.Stored.GetResourceVersion() != s.Object.GetResourceVersion() {
		s.restartOn(s.Stored)
	}
	return nil
}

func (s *Session) restartOn(version *value.Version) {
	edge.Restore(s.Object, version)
	s.beginOn(version)
	s.BeganLive = true
}

// HasSeenServer reports whether any copy from the server is remembered.
func (s *Session) HasSeenServer() bool { return s.record.version != "" }

// Verify is for a reconcile that began before [Session.HasSeenServer]. It replaces the object
// unless that is the server's current copy, and reads only if no request has shown that copy.
func (s *Session) Verify(ctx context.Context) error {
	if !s.HasSeenServer() || s.record.unsure {
		if err := s.read(ctx, s.API, plan.AfterFinalizer); err != nil {
			return err
		}
	}
	if s.BeganLive = true; s.Stored.GetResourceVersion() == s.Object.GetResourceVersion() {
		return nil
	}
	s.restartOn(s.Stored)
	return s.ask(s.Object)
}

// StartNextLive asks that the next reconcile begin on a copy straight from the server.
func (s *Session) StartNextLive() { s.record.startLive = true }

// AskedToStartLive reports whether an earlier reconcile has asked that of this one.
func (s *Session) AskedToStartLive() bool { return s.record.startLive }
