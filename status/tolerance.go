package status

import (
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// An object is forgotten after this long with no pass, as it may be gone. A
// manager's resync comes every ten hours.
const forgetAfter = 24 * time.Hour

// tolerance knows since when each healthy object's passes have failed. Storing
// that would take a write. So an error is tolerated only on an object that this
// process has seen healthy, and a restart cannot set the clock back.
type tolerance struct {
	limit time.Duration

	mutex   sync.Mutex
	healthy map[types.UID]health
	swept   time.Time
}

type health struct {
	generation             int64
	lastPass, failingSince time.Time
}

func newTolerance(limit time.Duration) *tolerance {
	if limit == 0 {
		return nil
	}
	return &tolerance{limit: limit, healthy: map[types.UID]health{}}
}

// allows notes a failed pass, and reports whether it is within the limit.
func (t *tolerance) allows(key types.UID, generation int64, now time.Time) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	known, ok := t.healthy[key]
	if !ok || known.generation != generation {
		return false
	}
	if known.lastPass = now; known.failingSince.IsZero() {
		known.failingSince = now
	}
	t.healthy[key] = known
	return now.Sub(known.failingSince) < t.limit
}

// record notes a pass that has stored its verdict.
func (t *tolerance) record(key types.UID, generation int64, healthy bool, now time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if delete(t.healthy, key); healthy {
		t.healthy[key] = health{generation: generation, lastPass: now}
	}
	if now.Sub(t.swept) >= forgetAfter {
		t.swept = now
		maps.DeleteFunc(t.healthy, func(_ types.UID, known health) bool { return now.Sub(known.lastPass) >= forgetAfter })
	}
}

// tolerate returns the outcome to store in place of o.
func (p *pass) tolerate(o outcome) outcome {
	if p.tolerance == nil || o.Ending != decide.Failed {
		return o
	}
	// Another replica may have stored bad news since.
	latest, summary := p.session.Latest(), fields.Find(p.session.Stored().Conditions, p.Summary)
	unchanged := latest.GetGeneration() == p.session.Generation() && latest.GetDeletionTimestamp() == nil && (summary == nil || summary.Status == metav1.ConditionTrue)
	if !unchanged || !p.tolerance.allows(writer.Key(p.obj), p.session.Generation(), time.Now()) {
		return o
	}
	return ended(decide.Tolerated)
}

// recordHealth follows a final write that has succeeded.
func (p *pass) recordHealth() {
	if kind := kindOf[p.outcome.Ending]; p.tolerance != nil && kind != OutcomeUndecided && kind != OutcomePaused {
		healthy := kind == OutcomeSucceeded && p.healthy && p.session.Latest().GetDeletionTimestamp() == nil
		p.tolerance.record(writer.Key(p.obj), p.session.Generation(), healthy, time.Now())
	}
}
