package session

import (
	"maps"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/expiring"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// Memory carries hints from one reconcile to the next. With none, a reconcile checks its copy
// against the server. It is safe for concurrent use, and the zero value is empty.
type Memory struct {
	records expiring.Store[types.UID, record]
	// These hold for the whole kind.
	zeros atomic.Pointer[value.Zeros]
	// hasRun is set once the function has, and writesStatus if it may ever have done that itself.
	hasRun, writesStatus atomic.Bool
}

// record is all that is remembered of one object. What it refers to is never edited.
type record struct {
	version string // the newest resourceVersion known from the server
	// unsure is set when a write got no answer. Any copy from the server settles it.
	unsure bool
	// startLive makes the next reconcile start on a live read.
	startLive bool

	quirks  plan.Quirks
	rescue  edge.Rescue
	notes   map[string]note
	history History
}

// History is what the guard and a finalizer remember of an object's latest reconciles.
type History struct {
	// Unfinished counts those in a row that ended in a conflict or could not store their status.
	Unfinished uint8
	// Unsettled is set if the last one failed or waited.
	Unsettled bool
	// PausedLate is set if it flushed and then paused, so a flush does not show that a pause is over.
	PausedLate bool
	// CleanupRepeated is set once a cleanup has had to run again for a change that was not of the spec.
	CleanupRepeated bool
	// Outcome is a hash of the last one that was stored.
	Outcome uint32
	decide.Hints

	// These are nil unless there is something to remember.
	Echoes  *Echoes
	Health  *Health
	Backoff *Backoff
}

// Echoes is a series of reconciles that each began on the write of the one before.
type Echoes struct {
	// Version is the resourceVersion that the last one left.
	Version string
	Count   int
	// Until is when the next may run.
	Until time.Time
}

// Health is a generation that has been seen healthy, and since when its reconciles have failed.
type Health struct {
	Generation   int64
	FailingSince time.Time
}

// Backoff has two guesses at the delay before a failing object's next reconcile, which the
// controller's queue does not tell.
type Backoff struct {
	Failed time.Time
	// ByCount is right for the default rate limiter, and ByPace for any that at
	// most doubles, unless events have come between the retries.
	ByCount, ByPace time.Duration
}

// remembered is a session's own copy of the record.
type remembered struct {
	memory *Memory
	key    types.UID
	record record
	loaded string // the version that the record had
}

func (s *Session) load(memory *Memory) {
	if s.memory, s.key = memory, s.Stored.GetUID(); s.key == "" {
		s.key = types.UID(s.Stored.GetNamespace() + "/" + s.Stored.GetName()) // a fake client sets none
	}
	if memory == nil {
		return
	}
	s.record = memory.records.Get(s.key)
	s.Quirks, s.loaded = s.record.quirks.Current(s.Now), s.record.version
	if zeros := memory.zeros.Load(); zeros != nil {
		s.Zeros = *zeros
	}
}

// History returns what is remembered, for the caller to read and edit before [Session.Save].
func (s *Session) History() *History { return &s.record.history }

// Save leaves what the session has learned for the next.
func (s *Session) Save() {
	switch {
	case s.memory == nil:
		return
	case s.Standing == plan.Deleted:
		s.memory.records.Delete(s.key) // so a reconcile of a cached copy asks the server again
		return
	}
	s.record.quirks = s.Quirks
	s.memory.records.Update(s.key, func(other record) record {
		if other.version != s.loaded && value.AtLeast(other.version, s.record.version) {
			s.record.version, s.record.unsure = other.version, s.record.unsure || other.unsure // another reconcile has overtaken this one
		}
		return s.record
	})
	s.loaded = s.record.version
}

type note struct {
	hash    uint64
	expires time.Time
}

// Note remembers for a few minutes that a topic had a value.
func (s *Session) Note(topic, text string) {
	now, notes := time.Now(), map[string]note{}
	maps.Copy(notes, s.record.notes)
	maps.DeleteFunc(notes, func(_ string, n note) bool { return !now.Before(n.expires) })
	notes[topic] = note{value.Hash(text), now.Add(value.OfferInterval)}
	s.record.notes = notes
}

// Noted reports whether [Session.Note] was lately given this value.
func (s *Session) Noted(topic, text string) bool {
	n := s.record.notes[topic]
	return n.hash == value.Hash(text) && time.Now().Before(n.expires)
}
