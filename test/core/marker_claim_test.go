package core_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// replica is an operation that adds the ID of each run to runs, and is needed
// until one has been recorded.
func replica(r *rig, direct bool, runs map[string]bool) *reentrancy.Operation[*v1.Widget, int] {
	c := r.client
	if direct {
		c = admin
	}
	operation, err := reentrancy.New(c, reentrancy.Options[*v1.Widget, int]{
		Key:    markerKey,
		Needed: func(_ context.Context, w *v1.Widget) (int, bool, error) { return 1, w.Status.Phase == "", nil },
		Do:     func(_ context.Context, _ *v1.Widget, m reentrancy.Marker[int]) error { runs[m.ID] = true; return nil },
		Done:   func(_ context.Context, _ *v1.Widget, m reentrancy.Marker[int]) (bool, error) { return runs[m.ID], nil },
		Record: func(_ context.Context, w *v1.Widget, _ reentrancy.Outcome[int]) error {
			w.Status.Phase = "Done"
			return nil
		},
	})
	r.must(err)
	return operation
}

// A begin that has lost twice to a writer of status has no lock from its third
// write on. Another replica cuts in around those, and the first may die.
func TestBeginWithNoLockLeavesNothingThatRepeatsTheWork(t *testing.T) {
	for name, c := range map[string]struct {
		before, after int // the write around which the other replica runs
		dies          bool
	}{
		"it finishes the work first, and finds what the write left": {before: 3, after: 3},
		"the same, when the writer has died":                        {before: 3, dies: true},
		"it takes over from a writer that has died":                 {dies: true},
		"it takes over between the two writes":                      {after: 3},
		"it resumes the run":                                        {after: 4},
	} {
		t.Run(name, func(t *testing.T) {
			r, runs, writes := newRig(t), map[string]bool{}, 0
			w := seenWidget(r)
			other := func() {
				_, err := replica(r, true, runs).Run(r.Context(), stored(r, w))
				r.must(err)
			}
			r.setFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
				if c.dies && writes >= 3 {
					return nil, errBoom
				}
				if request != "PATCH" {
					return send()
				}
				if writes++; writes < 3 {
					r.editStatus(w, func(w *v1.Widget) { w.Status.Count++ })
				}
				if writes == c.before {
					other()
				}
				if writes == c.after {
					defer other()
				}
				if c.dies && writes == 3 {
					return loseReply(send)
				}
				return send()
			})
			_, _ = replica(r, false, runs).Run(r.Context(), stored(r, w))
			r.equal("writes with no lock were sent", writes >= 3, true)
			if c.dies {
				r.equal("what it left is a claim", strings.HasPrefix(stored(r, w).Annotations[markerKey], `{"beginning":"`), true)
			}
			other()
			r.equal("runs", len(runs), 1)
			r.equal("marked", r.marked(w), false)
		})
	}
}
