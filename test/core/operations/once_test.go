package operations_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

const answerKey = rig.MarkerKey + ".outcome"

// doCalls has the ID of each call of Do.
type doCalls struct {
	mutex sync.Mutex
	ids   []string
}

// once makes an operation at most once, and fails the test if an ID repeats. It
// goes after any edit of Do.
func (c *doCalls) once(r *rig.Rig) func(*rig.Declaration) {
	return func(d *rig.Declaration) {
		do := d.Do
		d.AtMostOnce, d.Lifetime = true, time.Hour
		d.Do = func(ctx context.Context, w *v1.Widget, m rig.Marker) error {
			c.mutex.Lock()
			if slices.Contains(c.ids, m.ID) {
				r.Errorf("Do was called twice for %s", m.ID)
			}
			c.ids = append(c.ids, m.ID)
			c.mutex.Unlock()
			return do(ctx, w, m)
		}
	}
}

func atMostOnce(d *rig.Declaration) { d.AtMostOnce, d.Lifetime = true, time.Hour }

func probing(done bool, err error) func(*rig.Declaration) {
	return func(d *rig.Declaration) {
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return done, err }
	}
}

// watching is a later process, past the Lifetime, that must not call Do.
func watching(r *rig.Rig, edits ...func(*rig.Declaration)) *rig.Operation {
	return rig.Declare(r, append([]func(*rig.Declaration){atMostOnce, rig.ForbidDo(r), rig.At(2 * time.Hour)}, edits...)...)
}

// leaveUnconfirmed returns the ID of a run of which nothing is known.
func leaveUnconfirmed(r *rig.Rig, w *v1.Widget) string {
	r.Helper()
	r.Step(rig.Declare(r, rig.Stuck, atMostOnce), w, reentrancy.Running)
	return r.Step(watching(r), w, reentrancy.Unconfirmed).Marker.ID
}

func wantReason(r *rig.Rig, w *v1.Widget, want reentrancy.State) {
	r.Helper()
	r.Equal("reason", conditions.Get(rig.Stored(r, w), "Replacing").Stored.Reason, string(want))
}

const (
	itHappened = "if it happened"
	itDidNot   = "if it did not"
)

// printed returns a function that runs the command which the condition gives for an answer.
func printed(r *rig.Rig, w *v1.Widget, answer string) func() {
	r.Helper()
	message := conditions.Get(rig.Stored(r, w), "Replacing").Stored.Message
	match := regexp.MustCompile(answer + `[^:]*: kubectl ([^;]+)`).FindStringSubmatch(message)
	if match == nil {
		r.Fatalf("no command for %q in %q", answer, message)
	}
	arguments := strings.Fields(match[1])
	return func() {
		if !rig.Server.Full { // there is no kubectl
			key, value, _ := strings.Cut(arguments[3], "=")
			r.Patch(w, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
		} else if out, err := rig.Server.Kubectl(r.Context(), arguments...).CombinedOutput(); err != nil {
			r.Errorf("kubectl %s: %v: %s", match[1], err, out)
		}
	}
}

func TestAtMostOnceRunCostsOneMoreRead(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		run := process(rig.Declare(r, atMostOnce))
		r.Must(run(w))
		r.WantSent("PATCH", "PATCH status", "GET status", "PATCH status", "PATCH")
		r.WantFinished(w, "Completed m1", 1)
		r.Must(run(rig.Stored(r, w)))
		r.WantSent()
	})
}

func TestAtMostOnceRunIsRunningThenUnconfirmedAndNeverExpires(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	began := r.Step(rig.Declare(r, rig.Stuck, atMostOnce), w, reentrancy.Running).Marker
	r.Step(watching(r, rig.At(59*time.Minute)), w, reentrancy.Running)
	for _, age := range []time.Duration{-2 * time.Hour, time.Hour, 10000 * time.Hour} {
		r.PatchStatus(w, `{"conditions":null}`)
		outcome := r.Step(watching(r, rig.At(age)), w, reentrancy.Unconfirmed)
		r.Equal("outcome", outcome, reentrancy.Outcome[rig.Job]{State: reentrancy.Unconfirmed, Marker: began, RequeueAfter: 30 * time.Second})
	}
	r.WantMessage(w, "Replacing", "its outcome is unknown")
	r.WantAtRest(w, func() { r.Step(watching(r), w, reentrancy.Unconfirmed) })
	r.Step(watching(r, probing(true, nil)), w, reentrancy.Completed)
	r.WantFinished(w, "Completed m1", 0)
}

func TestErrorFromDoLeavesTheOutcomeUnknownUnlessDoneSaysYes(t *testing.T) {
	failing := func(d *rig.Declaration) {
		d.Do = func(context.Context, *v1.Widget, rig.Marker) error { return rig.ErrBoom }
	}
	rig.BothWays(t, "no proof", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		run := process(rig.Declare(r, failing, new(doCalls).once(r)))
		r.WantError(run(w), "boom")
		wantReason(r, w, reentrancy.Unconfirmed)
		r.Must(run(rig.Stored(r, w)))
		r.Step(watching(r, rig.At(0)), w, reentrancy.Unconfirmed)
	})
	rig.BothWays(t, "proof", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		r.Must(process(rig.Declare(r, failing, probing(true, nil), atMostOnce))(w))
		r.WantFinished(w, "Completed m1", 0)
	})
}

func TestPrintedCommandsSettleARun(t *testing.T) {
	for name, probe := range map[string]error{"Done says no": nil, "Done fails": rig.ErrBoom} {
		rig.BothWays(t, "it happened/"+name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.SeenWidget(r)
			leaveUnconfirmed(r, w)
			printed(r, w, itDidNot)() // a slip, corrected before any pass
			printed(r, w, itHappened)()
			for range 2 {
				r.Must(process(watching(r, probing(false, probe)))(rig.Stored(r, w)))
				r.WantFinished(w, "Completed m1", 0)
			}
			wantReason(r, w, reentrancy.Completed)
			r.Equal("annotations", len(rig.Stored(r, w).Annotations), 0)
		})
		rig.BothWays(t, "it did not/"+name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w, calls := rig.SeenWidget(r), &doCalls{}
			first := leaveUnconfirmed(r, w)
			printed(r, w, itDidNot)()
			r.Must(process(watching(r, probing(false, probe)))(rig.Stored(r, w)))
			r.WantFinished(w, "", 0)
			r.WantMessage(w, "Replacing", first, "did not happen")
			r.Equal("annotations", len(rig.Stored(r, w).Annotations), 0)
			r.Must(process(rig.Declare(r, calls.once(r)))(rig.Stored(r, w)))
			r.WantFinished(w, "Completed m1", 1)
			r.Equal("the new run has a new ID", len(calls.ids) == 1 && calls.ids[0] != first, true)
		})
	}
}

func TestAnswerSettlesOnlyItsOwnRun(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	leaveUnconfirmed(r, w)
	old := []func(){printed(r, w, itHappened), printed(r, w, itDidNot)}
	old[1]()
	r.Equal("wait for the next run", r.Step(watching(r), w, reentrancy.Idle).RequeueAfter, time.Second)
	id := leaveUnconfirmed(r, w)
	mistyped := func() { r.Patch(w, `{"metadata":{"annotations":{"`+answerKey+`":"`+id+`:yes"}}}`) }
	for _, command := range append(old, mistyped) {
		command()
		r.Step(watching(r), w, reentrancy.Unconfirmed)
	}
}

func TestProofOutranksAnAnswerOfNo(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	leaveUnconfirmed(r, w)
	printed(r, w, itDidNot)()
	r.Step(watching(r, probing(true, nil)), w, reentrancy.Completed)
	r.WantFinished(w, "Completed m1", 0)
}

func TestAnswerThatIsCorrectedJustBeforeTheClearCounts(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		leaveUnconfirmed(r, w)
		printed(r, w, itDidNot)()
		r.On("PATCH", 1, rig.After(printed(r, w, itHappened)))
		r.WantConflict(process(watching(r))(rig.Stored(r, w)))
		r.Must(process(watching(r))(rig.Stored(r, w)))
		r.WantFinished(w, "Completed m1", 0)
	})
}

func TestNeitherChangeOfTheOptionRepeatsDo(t *testing.T) {
	t.Run("turned on", func(t *testing.T) {
		r := rig.New(t)
		w := rig.Create(r, &v1.Widget{})
		r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
		r.Step(watching(r, rig.At(0)), w, reentrancy.Running)
		r.Step(watching(r), w, reentrancy.Unconfirmed)
		printed(r, w, itHappened)()
		r.Step(watching(r), w, reentrancy.Completed)
		r.Equal("annotations", len(rig.Stored(r, w).Annotations), 0)
	})
	for name, edits := range map[string][]func(*rig.Declaration){
		"no lifetime": nil, "expiring": {rig.Lasting(time.Minute), rig.At(time.Hour)}, "with a codec": {legacyCodec},
	} {
		t.Run("turned off/"+name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			r.Step(rig.Declare(r, rig.Stuck, atMostOnce), w, reentrancy.Running)
			r.Step(rig.Declare(r, rig.ForbidDo(r), rig.Lasting(time.Hour)), w, reentrancy.Running)
			op := rig.Declare(r, append(edits, rig.ForbidDo(r))...)
			r.Step(op, w, reentrancy.Unconfirmed)
			_, err := rig.Declare(r, rig.ForbidDo(r), func(d *rig.Declaration) { d.Condition = "" }).Run(r.Context(), rig.Stored(r, w))
			r.WantError(err, "outcome is unknown", "kubectl annotate")
			printed(r, w, itHappened)()
			r.Step(op, w, reentrancy.Completed)
			r.Equal("annotations", len(rig.Stored(r, w).Annotations), 0)
		})
	}
}

func TestRestoredAtMostOnceRunIsUnconfirmedAndNeverAdopted(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	r.Step(rig.Declare(r, rig.Stuck, atMostOnce), w, reentrancy.Running)
	value := rig.Stored(r, w).Annotations[rig.MarkerKey]
	r.Delete(w)
	w = rig.Annotated(r, value)
	r.Step(watching(r, rig.At(0)), w, reentrancy.Unconfirmed)
	r.Step(rig.Declare(r, rig.ForbidDo(r), rig.Lasting(time.Hour), func(d *rig.Declaration) {
		d.Adopt = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, nil }
	}), w, reentrancy.Unconfirmed)
	printed(r, w, itHappened)()
	r.Step(watching(r), w, reentrancy.Completed)
}

func TestAtMostOnceRunIsSeenAndSettledThroughACacheThatStripsIt(t *testing.T) {
	for _, needed := range []bool{true, false} {
		rig.BothWays(t, fmt.Sprint("needed ", needed), func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.SeenWidget(r)
			r.Step(rig.Declare(r, rig.Stuck, atMostOnce), w, reentrancy.Running)
			if needed { // so that only the begin can find it
				r.PatchStatus(w, `{"conditions":null}`)
			}
			run := func() {
				cached := rig.Stored(r, w)
				cached.Annotations = nil
				r.Must(process(watching(r, func(d *rig.Declaration) {
					d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) { return rig.Job{Machine: "m1"}, needed, nil }
				}))(cached))
			}
			run()
			wantReason(r, w, reentrancy.Unconfirmed)
			printed(r, w, itHappened)()
			run()
			r.WantFinished(w, "Completed m1", 0)
			r.Equal("annotations", len(rig.Stored(r, w).Annotations), 0)
		})
	}
}

func TestUnconfirmedRunHoldsAFinalizerUntilItIsSettled(t *testing.T) {
	r := rig.New(t)
	w, calls, guard := rig.Finalized(r, rig.Ours), &doCalls{}, rig.NewGuard[*v1.Widget](r)
	r.Delete(w)
	run := func(edits ...func(*rig.Declaration)) {
		op := rig.Declare(r, append([]func(*rig.Declaration){rig.Stuck, calls.once(r)}, edits...)...)
		r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), op.Wrap(rig.Returns(nil)))))
	}
	for _, answer := range []string{itDidNot, itHappened} {
		run()
		run(rig.At(2 * time.Hour))
		printed(r, w, answer)()
		run()
		r.WantFinalizers(w, rig.Ours)
	}
	run()
	r.WantGone(w)
	r.Equal("runs", len(calls.ids), 2)
}

func TestDeletingObjectThatCannotHoldTheResultKeepsItsAtMostOnceMarker(t *testing.T) {
	r := rig.New(t)
	w, calls := rig.Finalized(r, rig.Ours), &doCalls{}
	r.Delete(w)
	r.On("PATCH status", 0, rig.Answer(400))
	op := rig.Declare(r, calls.once(r))
	for _, failure := range []error{rig.ErrBoom, rig.ErrBoom, nil} {
		_, err := finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), op.Wrap(rig.Returns(failure)))(r.Context(), rig.Stored(r, w))
		r.Equal("error", fmt.Sprint(err), fmt.Sprint(failure))
	}
	r.Equal("runs", len(calls.ids), 1)
	r.WantGone(w)
}

// An unknown outcome would never show.
func TestOperationMayNotHaveARetiredCondition(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.Retired = []string{"Replacing"} })
	r.WantError(rig.Reconcile(r, guard, w, rig.Declare(r, atMostOnce, rig.ForbidDo(r)).Wrap(rig.Provision)), `removes the condition "Replacing"`)
	r.Equal("marked", r.Marked(w), false)
}

func TestObjectThatIsHandedOverBeforeDoKeepsItsMarkerForTheNewOwner(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, rig.Unsharded)
	var version string
	r.On("GET status", 1, rig.After(func() { version = r.HandOver(w) }))
	r.Must(rig.Reconcile(r, guard, w, rig.Declare(r, atMostOnce, rig.ForbidDo(r)).Wrap(rig.Provision)))
	r.Equal("resourceVersion", rig.Stored(r, w).ResourceVersion, version)
	r.Step(watching(r), w, reentrancy.Unconfirmed)
}
