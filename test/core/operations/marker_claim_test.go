package operations_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// replica is an operation that adds the ID of each run to runs, and is needed
// until one has been recorded.
func replica(r *rig.Rig, direct bool, runs map[string]bool) *reentrancy.Operation[*v1.Widget, int] {
	c := r.Client
	if direct {
		c = rig.Admin
	}
	operation, err := reentrancy.New(c, reentrancy.Options[*v1.Widget, int]{
		Key:    rig.MarkerKey,
		Needed: func(_ context.Context, w *v1.Widget) (int, bool, error) { return 1, w.Status.Phase == "", nil },
		Do:     func(_ context.Context, _ *v1.Widget, m reentrancy.Marker[int]) error { runs[m.ID] = true; return nil },
		Done:   func(_ context.Context, _ *v1.Widget, m reentrancy.Marker[int]) (bool, error) { return runs[m.ID], nil },
		Record: func(_ context.Context, w *v1.Widget, _ reentrancy.Outcome[int]) error {
			w.Status.Phase = "Done"
			return nil
		},
	})
	r.Must(err)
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
			r, runs, writes := rig.New(t), map[string]bool{}, 0
			w := rig.SeenWidget(r)
			other := func() {
				_, err := replica(r, true, runs).Run(r.Context(), rig.Stored(r, w))
				r.Must(err)
			}
			r.SetFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
				if c.dies && writes >= 3 {
					return nil, rig.ErrBoom
				}
				if request != "PATCH" {
					return send()
				}
				if writes++; writes < 3 {
					r.EditStatus(w, func(w *v1.Widget) { w.Status.Count++ })
				}
				if writes == c.before {
					other()
				}
				if writes == c.after {
					defer other()
				}
				if c.dies && writes == 3 {
					return rig.LoseReply(send)
				}
				return send()
			})
			_, _ = replica(r, false, runs).Run(r.Context(), rig.Stored(r, w))
			r.Equal("writes with no lock were sent", writes >= 3, true)
			if c.dies {
				r.Equal("what it left is a claim", strings.HasPrefix(rig.Stored(r, w).Annotations[rig.MarkerKey], `{"beginning":"`), true)
			}
			other()
			r.Equal("runs", len(runs), 1)
			r.Equal("marked", r.Marked(w), false)
		})
	}
}
