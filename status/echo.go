package status

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/session"
	"github.com/statusguard/statusguard/internal/value"
)

// Each write wakes the controller, so a status that differs every time, such as a
// last-seen time, is a hot loop. No field can be held back, since it may be an ID. So
// this file slows down the echoes: reconciles that begin on the last one's write, write
// again, and leave the status of every condition as it was.

const (
	freeEchoes = 10
	// The event of a child looks like an echo too, so the delay stays short.
	firstPostponement, longestPostponement = time.Second, 30 * time.Second
)

type postponedError struct{ left time.Duration }

func (e postponedError) Error() string {
	return fmt.Sprintf("the status changes in every reconcile, so this one is postponed for %v: leave out what keeps changing, such as a time", e.left.Round(time.Millisecond))
}

// postponement is not positive if the reconcile may run. Anyone else's write ends it.
func (r *reconciliation) postponement() time.Duration {
	if echoes := r.session.History().Echoes; echoes != nil && echoes.Version == r.session.Began.GetResourceVersion() {
		return time.Until(echoes.Until)
	}
	return 0
}

// countEcho follows the final write. The requeue that the reconcile asks for is never postponed.
func (r *reconciliation) countEcho(requeue time.Duration) {
	history, began, stored := r.session.History(), r.session.Began, r.session.Stored
	last, written := history.Echoes, r.session.Object.GetResourceVersion()
	if written == began.GetResourceVersion() || stored.GetGeneration() != r.session.Generation || !sameStatuses(began.State, stored.State) {
		history.Echoes = nil
		return
	}
	next := &session.Echoes{Version: written, Count: 1}
	if last != nil && last.Version == began.GetResourceVersion() {
		next.Count += last.Count
	}
	if next.Count == freeEchoes {
		log.FromContext(r.ctx).Info("The status changes in every reconcile, so reconciles are postponed; look for a time, or a list in map order")
	}
	if next.Count >= freeEchoes {
		delay := min(firstPostponement<<min(next.Count-freeEchoes, 10), longestPostponement)
		if requeue > 0 {
			delay = min(delay, requeue)
		}
		next.Until = time.Now().Add(delay)
	}
	history.Echoes = next
}

func sameStatuses(before, after value.State) bool {
	return len(before.Conditions) == len(after.Conditions) && !slices.ContainsFunc(after.Conditions, func(c metav1.Condition) bool {
		was := before.Find(c.Type)
		return was == nil || was.Status != c.Status
	})
}
