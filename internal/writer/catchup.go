package writer

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
)

// The cache is asked again after 1, 2, 4 ... 32 ms, so for 63 ms in all.
const longestCachePause = 32 * time.Millisecond

// CatchUp replaces the object in memory if it is older than a copy that an
// earlier pass saw.
func (s *Session) CatchUp(ctx context.Context) error {
	floor := s.known.version
	if s.known.unsure || s.known.startLive {
		return s.Restart(ctx)
	}
	if atLeast(s.seen, floor) {
		s.actOn()
		return nil
	}
	// wait's backoff would ask the cache at once, which has just given the old copy.
	for pause := time.Millisecond; pause <= longestCachePause; pause *= 2 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		cached := Stub(s.obj)
		if err := s.api.Client.Get(ctx, client.ObjectKeyFromObject(s.obj), cached); err != nil || cached.GetUID() != s.obj.GetUID() {
			break
		}
		if atLeast(cached.GetResourceVersion(), floor) {
			fields.Replace(s.obj, cached.DeepCopyObject().(client.Object)) // the cache may not have copied it
			s.begin()
			s.actOn()
			return s.checkFilter(s.obj)
		}
	}
	return s.Restart(ctx)
}

// actOn keeps later passes from going back behind the cached copy in memory, even if
// this one writes nothing.
func (s *Session) actOn() {
	if s.HasSeenServer() && s.known.version != s.seen {
		s.remember(func(r *record) { r.version = s.seen })
	}
}

// Restart replaces the object in memory with the server's, and begins the pass
// again from that.
func (s *Session) Restart(ctx context.Context) error {
	fresh, err := s.Read(ctx, s.api)
	if err != nil {
		return err
	}
	s.restartOn(fresh)
	s.remember(func(r *record) { r.startLive = false })
	return nil
}

func (s *Session) restartOn(fresh client.Object) {
	fields.Replace(s.obj, fresh)
	s.begin()
	s.base, s.startedLive = nil, true
}

// HasSeenServer reports whether any copy from the server is remembered.
func (s *Session) HasSeenServer() bool { return s.known.version != "" }

// Verify is for a pass that began before [Session.HasSeenServer]. It replaces the
// object in memory unless that is the server's current copy, and reads only if no
// request of the pass has shown that copy.
func (s *Session) Verify(ctx context.Context) (replaced bool, err error) {
	if !s.HasSeenServer() || s.known.unsure {
		if _, err := s.Read(ctx, s.api); err != nil {
			return false, err
		}
	}
	if s.startedLive = true; s.known.version == s.obj.GetResourceVersion() {
		return false, nil
	}
	kind := s.obj.GetObjectKind().GroupVersionKind()
	s.restartOn(s.latest.DeepCopyObject().(client.Object)) // a hook may have been given it
	s.obj.GetObjectKind().SetGroupVersionKind(kind)
	return true, s.checkFilter(s.obj)
}

// StartedLive reports whether the pass began on a copy straight from the server.
func (s *Session) StartedLive() bool { return s.startedLive }

// StartNextLive asks that the next pass begin on such a copy.
func (s *Session) StartNextLive() { s.remember(func(r *record) { r.startLive = true }) }

// AskedToStartLive reports whether an earlier pass has asked that of this one.
func (s *Session) AskedToStartLive() bool { return s.known.startLive }

// HoldsOlderCopy reports whether the body has replaced the object in memory
// with one from before the base, as a lagging cache gives.
func (s *Session) HoldsOlderCopy() bool {
	version := s.obj.GetResourceVersion()
	return version != s.seen && !atLeast(version, s.lock)
}

// atLeast is false when it cannot tell, which only costs a live read.
func atLeast(version, floor string) bool {
	if floor == "" || version == floor {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(version, floor)
	return err == nil && order > 0
}
