package core_test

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
)

const answerKey = markerKey + ".outcome"

// doCalls has the ID of each call of Do.
type doCalls struct {
	mutex sync.Mutex
	ids   []string
}

// once makes an operation at most once, and fails the test if an ID repeats. It
// goes after any edit of Do.
func (c *doCalls) once(r *rig) func(*declaration) {
	return func(d *declaration) {
		do := d.Do
		d.AtMostOnce, d.Lifetime = true, time.Hour
		d.Do = func(ctx context.Context, w *v1.Widget, m marker) error {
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

func atMostOnce(d *declaration) { d.AtMostOnce, d.Lifetime = true, time.Hour }

func probing(done bool, err error) func(*declaration) {
	return func(d *declaration) {
		d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return done, err }
	}
}

// watching is a later process, past the Lifetime, that must not call Do.
func watching(r *rig, edits ...func(*declaration)) *operation {
	return declare(r, append([]func(*declaration){atMostOnce, forbidDo(r), at(2 * time.Hour)}, edits...)...)
}

// leaveUnconfirmed returns the ID of a run of which nothing is known.
func (r *rig) leaveUnconfirmed(w *v1.Widget) string {
	r.Helper()
	r.step(declare(r, stuck, atMostOnce), w, reentrancy.Running)
	return r.step(watching(r), w, reentrancy.Unconfirmed).Marker.ID
}

func (r *rig) wantReason(w *v1.Widget, want reentrancy.State) {
	r.Helper()
	r.equal("reason", conditions.Get(stored(r, w), "Replacing").Stored.Reason, string(want))
}

const (
	itHappened = "if it happened"
	itDidNot   = "if it did not"
)

// printed returns a function that runs the command which the condition gives for an answer.
func (r *rig) printed(w *v1.Widget, answer string) func() {
	r.Helper()
	message := conditions.Get(stored(r, w), "Replacing").Stored.Message
	match := regexp.MustCompile(answer + `[^:]*: kubectl ([^;]+)`).FindStringSubmatch(message)
	if match == nil {
		r.Fatalf("no command for %q in %q", answer, message)
	}
	arguments := strings.Fields(match[1])
	return func() {
		if !server.Full { // there is no kubectl
			key, value, _ := strings.Cut(arguments[3], "=")
			r.patch(w, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
		} else if out, err := server.Kubectl(r.Context(), arguments...).CombinedOutput(); err != nil {
			r.Errorf("kubectl %s: %v: %s", match[1], err, out)
		}
	}
}

func TestAtMostOnceRunCostsOneMoreRead(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		run := process(declare(r, atMostOnce))
		r.must(run(w))
		r.wantSent("PATCH", "PATCH status", "GET status", "PATCH status", "PATCH")
		r.wantFinished(w, "Completed m1", 1)
		r.must(run(stored(r, w)))
		r.wantSent()
	})
}

func TestAtMostOnceRunIsRunningThenUnconfirmedAndNeverExpires(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	began := r.step(declare(r, stuck, atMostOnce), w, reentrancy.Running).Marker
	r.step(watching(r, at(59*time.Minute)), w, reentrancy.Running)
	for _, age := range []time.Duration{-2 * time.Hour, time.Hour, 10000 * time.Hour} {
		r.patchStatus(w, `{"conditions":null}`)
		outcome := r.step(watching(r, at(age)), w, reentrancy.Unconfirmed)
		r.equal("outcome", outcome, reentrancy.Outcome[job]{State: reentrancy.Unconfirmed, Marker: began, RequeueAfter: 30 * time.Second})
	}
	r.wantMessage(w, "Replacing", "its outcome is unknown")
	r.wantAtRest(w, func() { r.step(watching(r), w, reentrancy.Unconfirmed) })
	r.step(watching(r, probing(true, nil)), w, reentrancy.Completed)
	r.wantFinished(w, "Completed m1", 0)
}

func TestErrorFromDoLeavesTheOutcomeUnknownUnlessDoneSaysYes(t *testing.T) {
	failing := func(d *declaration) { d.Do = func(context.Context, *v1.Widget, marker) error { return errBoom } }
	bothWays(t, "no proof", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		run := process(declare(r, failing, new(doCalls).once(r)))
		r.wantError(run(w), "boom")
		r.wantReason(w, reentrancy.Unconfirmed)
		r.must(run(stored(r, w)))
		r.step(watching(r, at(0)), w, reentrancy.Unconfirmed)
	})
	bothWays(t, "proof", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		r.must(process(declare(r, failing, probing(true, nil), atMostOnce))(w))
		r.wantFinished(w, "Completed m1", 0)
	})
}

func TestPrintedCommandsSettleARun(t *testing.T) {
	for name, probe := range map[string]error{"Done says no": nil, "Done fails": errBoom} {
		bothWays(t, "it happened/"+name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w := seenWidget(r)
			r.leaveUnconfirmed(w)
			r.printed(w, itDidNot)() // a slip, corrected before any pass
			r.printed(w, itHappened)()
			for range 2 {
				r.must(process(watching(r, probing(false, probe)))(stored(r, w)))
				r.wantFinished(w, "Completed m1", 0)
			}
			r.wantReason(w, reentrancy.Completed)
			r.equal("annotations", len(stored(r, w).Annotations), 0)
		})
		bothWays(t, "it did not/"+name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w, calls := seenWidget(r), &doCalls{}
			first := r.leaveUnconfirmed(w)
			r.printed(w, itDidNot)()
			r.must(process(watching(r, probing(false, probe)))(stored(r, w)))
			r.wantFinished(w, "", 0)
			r.wantMessage(w, "Replacing", first, "did not happen")
			r.equal("annotations", len(stored(r, w).Annotations), 0)
			r.must(process(declare(r, calls.once(r)))(stored(r, w)))
			r.wantFinished(w, "Completed m1", 1)
			r.equal("the new run has a new ID", len(calls.ids) == 1 && calls.ids[0] != first, true)
		})
	}
}

func TestAnswerSettlesOnlyItsOwnRun(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	r.leaveUnconfirmed(w)
	old := []func(){r.printed(w, itHappened), r.printed(w, itDidNot)}
	old[1]()
	r.equal("wait for the next run", r.step(watching(r), w, reentrancy.Idle).RequeueAfter, time.Second)
	id := r.leaveUnconfirmed(w)
	mistyped := func() { r.patch(w, `{"metadata":{"annotations":{"`+answerKey+`":"`+id+`:yes"}}}`) }
	for _, command := range append(old, mistyped) {
		command()
		r.step(watching(r), w, reentrancy.Unconfirmed)
	}
}

func TestProofOutranksAnAnswerOfNo(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	r.leaveUnconfirmed(w)
	r.printed(w, itDidNot)()
	r.step(watching(r, probing(true, nil)), w, reentrancy.Completed)
	r.wantFinished(w, "Completed m1", 0)
}

func TestAnswerThatIsCorrectedJustBeforeTheClearCounts(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		r.leaveUnconfirmed(w)
		r.printed(w, itDidNot)()
		r.on("PATCH", 1, after(r.printed(w, itHappened)))
		r.wantConflict(process(watching(r))(stored(r, w)))
		r.must(process(watching(r))(stored(r, w)))
		r.wantFinished(w, "Completed m1", 0)
	})
}

func TestNeitherChangeOfTheOptionRepeatsDo(t *testing.T) {
	t.Run("turned on", func(t *testing.T) {
		r := newRig(t)
		w := create(r, &v1.Widget{})
		r.step(declare(r, stuck), w, reentrancy.Running)
		r.step(watching(r, at(0)), w, reentrancy.Running)
		r.step(watching(r), w, reentrancy.Unconfirmed)
		r.printed(w, itHappened)()
		r.step(watching(r), w, reentrancy.Completed)
		r.equal("annotations", len(stored(r, w).Annotations), 0)
	})
	for name, edits := range map[string][]func(*declaration){
		"no lifetime": nil, "expiring": {lasting(time.Minute), at(time.Hour)}, "with a codec": {legacyCodec},
	} {
		t.Run("turned off/"+name, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			r.step(declare(r, stuck, atMostOnce), w, reentrancy.Running)
			r.step(declare(r, forbidDo(r), lasting(time.Hour)), w, reentrancy.Running)
			op := declare(r, append(edits, forbidDo(r))...)
			r.step(op, w, reentrancy.Unconfirmed)
			_, err := declare(r, forbidDo(r), func(d *declaration) { d.Condition = "" }).Run(r.Context(), stored(r, w))
			r.wantError(err, "outcome is unknown", "kubectl annotate")
			r.printed(w, itHappened)()
			r.step(op, w, reentrancy.Completed)
			r.equal("annotations", len(stored(r, w).Annotations), 0)
		})
	}
}

func TestRestoredAtMostOnceRunIsUnconfirmedAndNeverAdopted(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	r.step(declare(r, stuck, atMostOnce), w, reentrancy.Running)
	value := stored(r, w).Annotations[markerKey]
	r.delete(w)
	w = annotated(r, value)
	r.step(watching(r, at(0)), w, reentrancy.Unconfirmed)
	r.step(declare(r, forbidDo(r), lasting(time.Hour), func(d *declaration) {
		d.Adopt = func(context.Context, *v1.Widget, marker) (bool, error) { return true, nil }
	}), w, reentrancy.Unconfirmed)
	r.printed(w, itHappened)()
	r.step(watching(r), w, reentrancy.Completed)
}

func TestAtMostOnceRunIsSeenAndSettledThroughACacheThatStripsIt(t *testing.T) {
	for _, needed := range []bool{true, false} {
		bothWays(t, fmt.Sprint("needed ", needed), func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w := seenWidget(r)
			r.step(declare(r, stuck, atMostOnce), w, reentrancy.Running)
			if needed { // so that only the begin can find it
				r.patchStatus(w, `{"conditions":null}`)
			}
			run := func() {
				cached := stored(r, w)
				cached.Annotations = nil
				r.must(process(watching(r, func(d *declaration) {
					d.Needed = func(context.Context, *v1.Widget) (job, bool, error) { return job{"m1"}, needed, nil }
				}))(cached))
			}
			run()
			r.wantReason(w, reentrancy.Unconfirmed)
			r.printed(w, itHappened)()
			run()
			r.wantFinished(w, "Completed m1", 0)
			r.equal("annotations", len(stored(r, w).Annotations), 0)
		})
	}
}

func TestUnconfirmedRunHoldsAFinalizerUntilItIsSettled(t *testing.T) {
	r := newRig(t)
	w, calls, guard := finalized(r, ours), &doCalls{}, newGuard[*v1.Widget](r)
	r.delete(w)
	run := func(edits ...func(*declaration)) {
		op := declare(r, append([]func(*declaration){stuck, calls.once(r)}, edits...)...)
		r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), op.Wrap(returns(nil)))))
	}
	for _, answer := range []string{itDidNot, itHappened} {
		run()
		run(at(2 * time.Hour))
		r.printed(w, answer)()
		run()
		r.wantFinalizers(w, ours)
	}
	run()
	r.wantGone(w)
	r.equal("runs", len(calls.ids), 2)
}

func TestDeletingObjectThatCannotHoldTheResultKeepsItsAtMostOnceMarker(t *testing.T) {
	r := newRig(t)
	w, calls := finalized(r, ours), &doCalls{}
	r.delete(w)
	r.on("PATCH status", 0, answer(400))
	op := declare(r, calls.once(r))
	for _, failure := range []error{errBoom, errBoom, nil} {
		_, err := finalizer.Wrap(r.client, ours, r.never("the body"), op.Wrap(returns(failure)))(r.Context(), stored(r, w))
		r.equal("error", fmt.Sprint(err), fmt.Sprint(failure))
	}
	r.equal("runs", len(calls.ids), 1)
	r.wantGone(w)
}

// An unknown outcome would never show.
func TestOperationMayNotHaveARetiredCondition(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.Retired = []string{"Replacing"} })
	r.wantError(pass(r, guard, w, declare(r, atMostOnce, forbidDo(r)).Wrap(provision)), `removes the condition "Replacing"`)
	r.equal("marked", r.marked(w), false)
}

func TestObjectThatIsHandedOverBeforeDoKeepsItsMarkerForTheNewOwner(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, unsharded)
	var version string
	r.on("GET status", 1, after(func() { version = r.handOver(w) }))
	r.must(pass(r, guard, w, declare(r, atMostOnce, forbidDo(r)).Wrap(provision)))
	r.equal("resourceVersion", stored(r, w).ResourceVersion, version)
	r.step(watching(r), w, reentrancy.Unconfirmed)
}
