package status

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// Each write wakes the controller, so a status that differs every time, such as a
// last-seen time, is a hot loop. No field can be held back, since it may be an ID. So
// this file slows down the echoes: passes that begin on the last one's write, write
// again, and leave the status of every condition as it was.

const (
	freeEchoes = 10
	// The event of a child looks like an echo too, so the delay stays short.
	firstPostponement, longestPostponement = time.Second, 30 * time.Second
)

type version struct {
	resourceVersion string
	conditions      []metav1.Condition
}

type postponedError struct{ left time.Duration }

func (e postponedError) Error() string {
	return fmt.Sprintf("the status changes in every reconcile, so this one is postponed for %v: leave out what keeps changing, such as a time", e.left.Round(time.Millisecond))
}

// postponement is not positive if the pass may run. Anyone else's write ends it.
func (p *pass) postponement() time.Duration {
	if echoes := p.session.Echoes(); echoes != nil && echoes.Version == p.began.resourceVersion {
		return time.Until(echoes.Until)
	}
	return 0
}

// countEcho follows the final write. The requeue that the pass asks for is never postponed.
func (p *pass) countEcho(requeue time.Duration) {
	last, written := p.session.Echoes(), p.obj.GetResourceVersion()
	if written == p.began.resourceVersion || p.obj.GetGeneration() != p.session.Generation() || !sameStatuses(p.began.conditions, p.session.Stored().Conditions) {
		p.session.SetEchoes(nil)
		return
	}
	next := &writer.Echoes{Version: written, Count: 1}
	if last != nil && last.Version == p.began.resourceVersion {
		next.Count += last.Count
	}
	if next.Count == freeEchoes {
		log.FromContext(&p.ctx).Info("The status changes in every reconcile, so reconciles are postponed; look for a time, or a list in map order")
	}
	if next.Count >= freeEchoes {
		delay := min(firstPostponement<<min(next.Count-freeEchoes, 10), longestPostponement)
		if requeue > 0 {
			delay = min(delay, requeue)
		}
		next.Until = time.Now().Add(delay)
	}
	p.session.SetEchoes(next)
}

func sameStatuses(before, after []metav1.Condition) bool {
	return len(before) == len(after) && !slices.ContainsFunc(after, func(c metav1.Condition) bool {
		was := fields.Find(before, c.Type)
		return was == nil || was.Status != c.Status
	})
}
