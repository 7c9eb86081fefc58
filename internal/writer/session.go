package writer

import (
	"context"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/merge"
)

// Attempts bounds how often one write is tried against other writers.
const Attempts = 5

// Standing is what other writers have made of a pass. It only gets worse.
type Standing int

// The values of [Standing]. The first four are the verdicts of a rebase.
const (
	Merged     = Standing(merge.Merged)
	Recheck    = Standing(merge.Recheck)
	Retry      = Standing(merge.Retry)
	Superseded = Standing(merge.Superseded)
	// FilteredOut has found that the object is no longer its own.
	FilteredOut = Superseded + 1
	// Deleted has nothing left to write to.
	Deleted = FilteredOut + 1
)

// Session follows one object in memory through one pass. Its writes never
// replace the object with their reply, so the caller's other edits survive. It
// is not for concurrent use.
type Session struct {
	api    API
	memory *Memory
	layout *fields.Layout
	obj    client.Object
	// known is what was remembered of the object, with what the pass has learned.
	known record

	// generation is the one that the pass began with, and startedLive says
	// whether it began on a copy straight from the server.
	generation  int64
	startedLive bool

	// base holds the status stored at resourceVersion lock, and obj holds that
	// plus pending edits. Without a guard it is nil until the server has shown
	// it. It is never edited.
	base metav1.Object
	// stored is the state of base, which some types are slow to read.
	stored fields.State
	lock   string
	// seen is the resourceVersion that the session left in obj. Any other means
	// that the body has written or read the object itself.
	seen string
	// latest has the newest metadata that the session knows.
	latest client.Object
	// unanswered is a status that was sent and got no answer, or nil.
	unanswered metav1.Object

	// refused has the conditions of the last write that was refused.
	refused []metav1.Condition
	// guessing is set while known has limits that no server has stated.
	guessing bool

	filter   func(client.Object) bool
	standing Standing
	why      string // explains Retry and Superseded
}

// Open starts a new session on obj, which must have passed [Check]. It sends nothing.
// The memory may be nil.
func (s *Session) Open(api API, memory *Memory, obj client.Object) {
	s.api, s.memory, s.layout, s.obj, s.known = api, memory, fields.Of(obj), obj, memory.get(obj)
	if s.known.differences != nil || s.known.limits != nil {
		s.remember(func(r *record) { r.differences, r.limits = r.differences.Current(time.Now()), r.limits.current() })
	}
	s.begin()
}

func (s *Session) begin() {
	s.generation, s.latest = s.obj.GetGeneration(), s.obj
	s.seen = s.obj.GetResourceVersion()
	s.lock = s.seen
}

// Filter makes the session give up once it is shown a newer copy for which ours
// is false.
func (s *Session) Filter(ours func(client.Object) bool) { s.filter = ours }

func (s *Session) checkFilter(newer client.Object) error {
	if s.filter == nil || s.filter(newer) {
		return nil
	}
	s.standing = max(s.standing, FilteredOut)
	return ErrFilteredOut
}

// stillOurs comes before a write that is locked to the object in memory, which
// the body may have read again.
func (s *Session) stillOurs() error {
	switch {
	case s.standing == FilteredOut:
		return ErrFilteredOut
	case s.obj.GetResourceVersion() != s.seen:
		return s.checkFilter(s.obj)
	}
	return nil
}

// TakeBase takes the status in memory for the stored one. If the object may
// share its contents with a cache, it is given a status of its own.
func (s *Session) TakeBase(shared bool) {
	if shared {
		s.keepBase(s.layout.Unshare(s.obj))
	} else {
		s.keepBase(s.layout.Snapshot(s.obj))
	}
}

func (s *Session) keepBase(base metav1.Object) { s.base, s.stored = base, s.layout.State(base) }

// Generation returns the generation that the pass began with.
func (s *Session) Generation() int64 { return s.generation }

// Latest returns a copy with the newest metadata that the session knows.
func (s *Session) Latest() client.Object { return s.latest }

// Stored returns the state that the server last showed. Do not edit it.
func (s *Session) Stored() fields.State { return s.stored }

// Untouched reports whether the object in memory is still the version that the
// pass began on, with the stored status.
func (s *Session) Untouched() bool {
	return s.standing == Merged && s.obj.GetResourceVersion() == s.seen && s.latest == s.obj && s.layout.IdenticalStatus(s.obj, s.base, s.stored)
}

// Close ends a session that is [Session.Untouched], so that its base can be reused.
func (s *Session) Close() {
	s.layout.Recycle(s.base)
	s.base = nil
}

// Standing says what other writers have made of the pass.
func (s *Session) Standing() Standing { return s.standing }

// History returns how the passes before this one ended.
func (s *Session) History() History { return s.known.history }

// SetHistory records how this pass ended.
func (s *Session) SetHistory(history History) {
	if history != s.known.history && s.standing != Deleted {
		s.memory.update(s.obj, func(r *record) { r.history = history })
	}
}

// Echoes returns what [Session.SetEchoes] was last given.
func (s *Session) Echoes() *Echoes { return s.known.echoes }

// SetEchoes remembers a series of echoes, or that there is none.
func (s *Session) SetEchoes(echoes *Echoes) {
	if echoes != s.known.echoes && s.standing != Deleted {
		s.remember(func(r *record) { r.echoes = echoes })
	}
}

// Client returns the one that the session writes through.
func (s *Session) Client() client.Client { return s.api.Client }

// CountRestores is given hashes of the summary before and after a write that changed it. It
// returns how many writes in a row have put back the guard's own after someone else's change.
func (s *Session) CountRestores(before, after uint8) int {
	var restored uint8
	if after == s.known.summary && before != after {
		restored = min(s.known.restored, math.MaxUint8-1) + 1
	}
	s.remember(func(r *record) { r.summary, r.restored = after, restored })
	return int(restored)
}

// StoredOutcome returns what [Session.SetStoredOutcome] was last given.
func (s *Session) StoredOutcome() uint16 { return s.known.outcome }

// SetStoredOutcome remembers a hash of the outcome that the status records.
func (s *Session) SetStoredOutcome(hash uint16) {
	if hash != s.known.outcome {
		s.remember(func(r *record) { r.outcome = hash })
	}
}

// Read returns the server's current copy, and leaves the one in memory alone.
// It uses the session's own reader if api has none.
func (s *Session) Read(ctx context.Context, api API) (client.Object, error) {
	if api.Client == nil {
		api.Client = s.api.Client
	}
	if fields.IsNil(api.Reader) {
		api.Reader = s.api.Reader
	}
	fresh, err := api.Read(ctx, s.obj)
	switch {
	case err == nil:
		s.saw(fresh)
		err = s.checkFilter(fresh)
	case apierrors.IsNotFound(err):
		s.sawGone()
	}
	return fresh, err
}

// saw notes a whole copy from the server.
func (s *Session) saw(fresh client.Object) {
	version := fresh.GetResourceVersion()
	if s.base == nil && version == s.obj.GetResourceVersion() && s.layout.HasStatus() {
		s.keepBase(fresh)
		s.lock, s.seen = version, version
	}
	s.latest = fresh
	s.remember(func(r *record) { r.version, r.unsure = version, false })
}

// sawReply notes the reply to a write that went on top of resourceVersion lock.
func (s *Session) sawReply(reply client.Object, lock string) {
	version := reply.GetResourceVersion()
	s.followLock(reply, lock)
	// The object in memory takes the version only if it holds that content. It
	// does not if the write went on a newer copy, or a webhook edited the spec.
	if s.obj.GetResourceVersion() == lock && s.obj.GetGeneration() == reply.GetGeneration() {
		if s.obj.SetResourceVersion(version); s.seen == lock {
			s.seen = version
		}
	}
	s.saw(reply)
}

// followLock moves the lock to a reply only if that has the base's status. A watch
// prunes by the CRD that it began with, so a cached copy may lack what its version has.
func (s *Session) followLock(reply client.Object, lock string) {
	if s.lock == lock && (s.base == nil || s.layout.SameStatus(s.base, reply)) {
		s.lock = reply.GetResourceVersion()
	}
}

func (s *Session) sawGone() {
	s.standing, s.known = Deleted, record{}
	s.memory.forget(s.obj) // so a pass on a cached copy asks the server again
}

// markUnsure makes the next pass read the object live, unless this one sees it again.
func (s *Session) markUnsure() { s.remember(func(r *record) { r.unsure = true }) }

func (s *Session) remember(edit func(*record)) {
	edit(&s.known)
	s.memory.update(s.obj, edit)
}

// Note remembers for a few minutes that a topic had a value.
func (s *Session) Note(topic, value string) {
	s.noteDifferences(nil, []diff.Change{noteOf(topic, value)})
}

// Noted reports whether [Session.Note] was lately given this value.
func (s *Session) Noted(topic, value string) bool {
	return s.known.differences.Futile(noteOf(topic, value))
}

func noteOf(topic, value string) diff.Change {
	return diff.Change{Path: []string{"notes", topic}, From: value, To: value}
}

func (s *Session) noteDifferences(sent, unkept []diff.Change) {
	differences := s.known.differences.After(sent, unkept, time.Now())
	s.remember(func(r *record) { r.differences = differences })
}
