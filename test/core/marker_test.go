package core_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

const markerKey = "example.com/replace"

type (
	job struct {
		Machine string `json:"machine"`
	}
	marker      = reentrancy.Marker[job]
	declaration = reentrancy.Options[*v1.Widget, job]
	operation   = reentrancy.Operation[*v1.Widget, job]
)

// declare returns an operation that creates one child and records it in status.
func declare(r *rig, edits ...func(*declaration)) *operation {
	r.Helper()
	d := declaration{
		Key: markerKey, Condition: "Replacing",
		Needed: func(_ context.Context, w *v1.Widget) (job, bool, error) { return job{"m1"}, w.Status.Phase == "", nil },
		Do: func(ctx context.Context, w *v1.Widget, m marker) error {
			child := &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: m.Name("child"), Labels: w.Labels}}
			m.Stamp(child)
			r.must(controllerutil.SetOwnerReference(w, child, scheme))
			return client.IgnoreAlreadyExists(r.client.Create(ctx, child))
		},
		Done: reentrancy.ChildStamped[*v1.Widget, job](admin, &v1.PartList{}),
		Record: func(_ context.Context, w *v1.Widget, o reentrancy.Outcome[job]) error {
			w.Status.Phase = string(o.State) + " " + o.Marker.Payload.Machine
			return nil
		},
	}
	for _, edit := range edits {
		edit(&d)
	}
	op, err := reentrancy.New(r.client, d)
	r.must(err)
	return op
}

// stuck makes an operation begin and never get anywhere.
func stuck(d *declaration) { d.Do = func(context.Context, *v1.Widget, marker) error { return nil } }

func forbidDo(r *rig) func(*declaration) {
	return func(d *declaration) {
		d.Do = func(context.Context, *v1.Widget, marker) error { r.Error("Do was called"); return nil }
	}
}

func at(offset time.Duration) func(*declaration) {
	return func(d *declaration) { d.Now = func() time.Time { return time.Now().Add(offset) } }
}

func lasting(lifetime time.Duration) func(*declaration) {
	return func(d *declaration) { d.Lifetime = lifetime }
}

// step runs one unguarded pass on the stored object.
func (r *rig) step(op *operation, w *v1.Widget, want reentrancy.State) reentrancy.Outcome[job] {
	r.Helper()
	outcome, err := op.Run(r.Context(), stored(r, w))
	r.must(err)
	r.equal("state", outcome.State, want)
	if want != reentrancy.Idle {
		r.equal("reason", conditions.Get(stored(r, w), "Replacing").Stored.Reason, string(want))
		r.equal("the condition is True while there is a marker", conditions.IsTrue(stored(r, w), "Replacing"), r.marked(w))
	}
	return outcome
}

func (r *rig) marked(w *v1.Widget) bool {
	_, ok := stored(r, w).Annotations[markerKey]
	return ok
}

func (r *rig) wantFinished(w *v1.Widget, phase string, children int) {
	r.Helper()
	var parts v1.PartList
	r.must(admin.List(r.Context(), &parts, client.MatchingLabels{"rig": r.name}))
	r.equal("children, marker and result", []any{len(parts.Items), r.marked(w), stored(r, w).Status.Phase}, []any{children, false, phase})
}

func annotated(r *rig, value string) *v1.Widget {
	return create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{markerKey: value}}})
}

// bothWays runs a test under the guard and without it. Each call of process is
// a new operator, which remembers nothing, and is slow if it is given an old copy.
func bothWays(t *testing.T, name string, test func(r *rig, process func(*operation) func(*v1.Widget) error)) {
	t.Run("guarded/"+name, func(t *testing.T) {
		r := newRig(t)
		test(r, func(op *operation) func(*v1.Widget) error {
			guard := newGuard[*v1.Widget](r)
			return func(w *v1.Widget) error { return overtaken(r, guard, w.DeepCopy(), op.Wrap(provision)) }
		})
	})
	t.Run("alone/"+name, func(t *testing.T) {
		test(newRig(t), func(op *operation) func(*v1.Widget) error {
			return func(w *v1.Widget) error { _, err := op.Run(t.Context(), w.DeepCopy()); return err }
		})
	})
}

// seenWidget is past its baseline, so that the operation's writes come first.
func seenWidget(r *rig) *v1.Widget { _, w := readyWidget(r); return w }

func TestUninterruptedOperationCostsTwoMetadataWrites(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		run := process(declare(r, func(d *declaration) {
			do := d.Do
			d.Do = func(ctx context.Context, w *v1.Widget, m marker) error {
				got := stored(r, w)
				r.equal("stored before the side effect", []any{strings.Contains(got.Annotations[markerKey], m.ID), conditions.IsTrue(got, "Replacing")}, []any{true, true})
				r.equal("marker", []any{m.OwnerUID, m.Generation, m.Payload}, []any{w.UID, int64(1), job{"m1"}})
				return do(ctx, w, m)
			}
		}))
		r.on("PATCH", 2, after(func() { r.equal("stored before the clear", stored(r, w).Status.Phase, "Completed m1") }))
		r.must(run(w))
		r.wantSent("PATCH", "PATCH status", "PATCH status", "PATCH")
		r.wantFinished(w, "Completed m1", 1)
		r.must(run(stored(r, w)))
		r.wantSent()
	})
}

func TestEveryStopAndLostReplyEndsWithOneChild(t *testing.T) {
	for n, write := range []string{"the marker", "the running status", "the side effect", "the result", "the clear"} {
		for _, kind := range []string{"stop before", "stop after", "lost reply to", "error for"} {
			bothWays(t, kind+" "+write, func(r *rig, process func(*operation) func(*v1.Widget) error) {
				w := seenWidget(r)
				writes, dead := 0, false
				inject := func(request string, send func() (*http.Response, error)) (*http.Response, error) {
					if dead {
						return nil, errBoom
					}
					if strings.HasPrefix(request, "GET") {
						return send()
					}
					if writes++; writes != n+1 {
						return send()
					}
					dead = strings.HasPrefix(kind, "stop")
					if kind == "stop after" || kind == "lost reply to" {
						return loseReply(send)
					}
					return answer(500)(send)
				}
				seen := map[string]bool{}
				op := declare(r, func(d *declaration) {
					do := d.Do
					d.Do = func(ctx context.Context, w *v1.Widget, m marker) error {
						seen[m.ID+m.Payload.Machine] = true
						response, err := inject("POST", func() (*http.Response, error) {
							return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, do(ctx, w, m)
						})
						if err != nil || response.StatusCode != http.StatusCreated {
							return errBoom
						}
						return response.Body.Close()
					}
				})
				r.setFault(inject)
				_ = process(op)(w)
				if writes <= n {
					r.Fatalf("the fault never fired: %d writes", writes)
				}
				dead = false
				r.must(process(op)(stored(r, w)))
				r.wantFinished(w, "Completed m1", 1)
				r.equal("distinct IDs and payloads", len(seen), 1)
				r.equal("condition", conditions.Get(stored(r, w), "Replacing").Stored.Reason, "Completed")
			})
		}
	}
}

func TestBeginWhoseReplyIsLostGoesOnAfterALiveRead(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH", 1, loseReply)
	r.must(pass(r, guard, w, declare(r).Wrap(provision)))
	r.wantFinished(w, "Completed m1", 1)
}

func TestRacingReplicasStartOneOperation(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		var replicas sync.WaitGroup
		errs := make([]error, 4)
		for i := range errs {
			replicas.Go(func() { errs[i] = process(declare(r))(w) })
		}
		replicas.Wait()
		winners := 0
		for _, err := range errs {
			if err == nil {
				winners++
			} else {
				r.wantConflict(err)
			}
		}
		r.equal("winners", winners, 1)
		r.wantConflict(process(declare(r, forbidDo(r)))(w)) // a cache from before it all
		r.wantFinished(w, "Completed m1", 1)
	})
}

func TestSlowReplicaLeavesANewerRunAlone(t *testing.T) {
	yes := func(d *declaration) {
		d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return true, nil }
	}
	for name, edits := range map[string][]func(*declaration){
		"resuming": nil, "expiring": {lasting(time.Minute), at(time.Hour)}, "completing": {yes},
		"completing with no condition": {yes, func(d *declaration) { d.Condition = "" }},
	} {
		bothWays(t, name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w := seenWidget(r)
			r.step(declare(r, stuck), w, reentrancy.Running)
			old := stored(r, w)
			r.patch(w, `{"metadata":{"annotations":null}}`)
			r.step(declare(r, stuck), w, reentrancy.Running)
			newer := stored(r, w)
			r.wantConflict(process(declare(r, append(edits, forbidDo(r))...))(old))
			got := stored(r, w)
			r.equal("marker", got.Annotations, newer.Annotations)
			r.equal("condition", conditions.Get(got, "Replacing"), conditions.Get(newer, "Replacing"))
			r.equal("result", got.Status.Phase, "")
		})
	}
	bothWays(t, "between its result and its clear", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w, newer := seenWidget(r), `{\"v\":1,\"id\":\"newer\",\"start\":\"2026-01-02T03:04:05Z\"}`
		r.on("PATCH", 2, after(func() { r.patch(w, `{"metadata":{"annotations":{"`+markerKey+`":"`+newer+`"}}}`) }))
		r.wantConflict(process(declare(r))(w))
		r.equal("marker kept", r.marked(w), true)
	})
	bothWays(t, "a cleared marker is not resumed", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		r.step(declare(r, stuck), w, reentrancy.Running)
		old := stored(r, w)
		r.patch(w, `{"metadata":{"annotations":null}}`)
		r.wantConflict(process(declare(r, forbidDo(r)))(old))
	})
}

func TestMarkerStaysIfOnlyAnOldCopyHoldsTheResult(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := seenWidget(r)
		r.on("PATCH", 2, answer(500))
		r.wantError(process(declare(r))(w), "clearing the marker")
		old := stored(r, w)
		r.patchStatus(w, `{"phase":null}`)
		r.wantConflict(process(declare(r))(old))
		r.must(process(declare(r))(stored(r, w)))
		r.wantFinished(w, "Completed m1", 1)
	})
}

func TestStampedChildrenMakeClocksIrrelevant(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		for _, created := range []bool{false, true} {
			t.Run(fmt.Sprint(skew, created), func(t *testing.T) {
				r := newRig(t)
				w := create(r, &v1.Widget{})
				create(r, &v1.Part{}) // an unrelated child, as old as the run
				_, err := declare(r, at(skew), func(d *declaration) {
					do := d.Do
					d.Do = func(ctx context.Context, w *v1.Widget, m marker) error {
						if created {
							r.must(do(ctx, w, m))
						}
						return errBoom
					}
				}).Run(r.Context(), w)
				r.wantError(err, "boom")
				r.step(declare(r, lasting(2*time.Hour)), w, reentrancy.Completed)
				r.wantFinished(w, "Completed m1", 2)
			})
		}
	}
}

func TestChildCreatedAfterTiesAndSkew(t *testing.T) {
	r := newRig(t)
	w, child := create(r, &v1.Widget{}), &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}}
	r.must(controllerutil.SetOwnerReference(w, child, scheme))
	created := create(r, child).CreationTimestamp.Time
	nobody := func(_, _ client.Object) bool { return false }
	for name, c := range map[string]struct {
		start   time.Duration
		options reentrancy.CreatedAfterOptions
		owner   *v1.Widget
		want    bool
	}{
		"later child":       {start: -time.Second, owner: w, want: true},
		"same second":       {owner: w, want: true},
		"earlier child":     {start: time.Second, owner: w},
		"within the skew":   {start: time.Minute, options: reentrancy.CreatedAfterOptions{Skew: time.Minute}, owner: w, want: true},
		"another's child":   {owner: &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", UID: "other"}}},
		"does not belong":   {options: reentrancy.CreatedAfterOptions{Belongs: nobody}, owner: w},
		"another namespace": {options: reentrancy.CreatedAfterOptions{List: []client.ListOption{client.InNamespace("other")}}, owner: w},
	} {
		got, err := reentrancy.ChildCreatedAfter[*v1.Widget, job](admin, &v1.PartList{}, c.options)(r.Context(), c.owner, marker{Start: created.Add(c.start)})
		r.must(err)
		r.equal(name, got, c.want)
	}
}

func TestMarkerExpiresWithNoEvent(t *testing.T) {
	for _, hold := range []bool{false, true} {
		t.Run(fmt.Sprint("hold ", hold), func(t *testing.T) {
			r := newRig(t)
			r.manage(func(manager ctrl.Manager) error {
				r.client = manager.GetClient()
				op := declare(r, stuck, lasting(2*time.Second), func(d *declaration) { d.Hold, d.PollInterval = hold, time.Hour })
				// The body drops the outcome: the guard must requeue all the same.
				return ctrl.NewControllerManagedBy(manager).For(&v1.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
					Complete(newGuard[*v1.Widget](r).Wrap(does(func(ctx context.Context, w *v1.Widget) error { _, err := op.Run(ctx, w); return err })))
			})
			w := create(r, &v1.Widget{})
			if hold {
				r.eventually("overdue", func() bool { return conditions.Get(stored(r, w), "Replacing").Stored.Reason == "Overdue" })
				r.equal("marker kept", r.marked(w), true)
				return
			}
			r.eventually("expired", func() bool { got := stored(r, w); return got.Status.Phase != "" && len(got.Annotations) == 0 })
			r.wantFinished(w, "Expired m1", 0)
		})
	}
}

func TestLifetimes(t *testing.T) {
	hold := func(d *declaration) { d.Hold = true }
	for name, c := range map[string]struct {
		edits []func(*declaration)
		want  reentrancy.State
	}{
		"no lifetime":     {[]func(*declaration){at(1000 * time.Hour), lasting(0)}, reentrancy.Running},
		"young":           {[]func(*declaration){at(30 * time.Minute)}, reentrancy.Running},
		"a little future": {[]func(*declaration){at(-30 * time.Minute)}, reentrancy.Running},
		"old":             {[]func(*declaration){at(2 * time.Hour)}, reentrancy.Expired},
		"far future":      {[]func(*declaration){at(-2 * time.Hour)}, reentrancy.Expired},
		"holding":         {[]func(*declaration){at(2 * time.Hour), hold}, reentrancy.Overdue},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			r.step(declare(r, stuck), w, reentrancy.Running)
			edits := append([]func(*declaration){stuck, lasting(time.Hour)}, c.edits...)
			if c.want != reentrancy.Running {
				edits = append(edits, forbidDo(r))
			}
			if outcome := r.step(declare(r, edits...), w, c.want); outcome.RequeueAfter <= 0 || outcome.RequeueAfter > 30*time.Second {
				t.Errorf("requeues after %s", outcome.RequeueAfter)
			}
			if c.want != reentrancy.Expired { // evidence wins at any age
				r.step(declare(r, append(edits, at(5*time.Hour), func(d *declaration) {
					d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return true, nil }
				})...), w, reentrancy.Completed)
			}
		})
	}
}

func TestRestoredMarkerIsInherited(t *testing.T) {
	restore := func(t *testing.T) (*rig, *v1.Widget, marker) {
		r := newRig(t)
		w := create(r, &v1.Widget{})
		began := r.step(declare(r, stuck), w, reentrancy.Running).Marker
		value := stored(r, w).Annotations[markerKey]
		r.delete(w)
		w = annotated(r, value)
		r.step(declare(r, forbidDo(r)), w, reentrancy.Inherited)
		return r, w, began
	}
	adopting := func(yes bool) func(*declaration) {
		return func(d *declaration) {
			d.Adopt = func(context.Context, *v1.Widget, marker) (bool, error) { return yes, nil }
		}
	}
	t.Run("adopted", func(t *testing.T) {
		r, w, began := restore(t)
		r.step(declare(r, forbidDo(r), adopting(false)), w, reentrancy.Inherited)
		r.step(declare(r, stuck, adopting(true)), w, reentrancy.Running)
		began.OwnerUID = w.UID
		r.equal("marker", r.step(declare(r), w, reentrancy.Completed).Marker, began)
		r.wantFinished(w, "Completed m1", 1)
	})
	t.Run("its child was restored too", func(t *testing.T) {
		r, w, began := restore(t)
		child := create(r, &v1.Part{})
		began.Stamp(child)
		r.must(admin.Update(r.Context(), child))
		r.step(declare(r, forbidDo(r)), w, reentrancy.Completed)
	})
	t.Run("expires", func(t *testing.T) {
		r, w, _ := restore(t)
		r.step(declare(r, forbidDo(r), lasting(time.Minute), at(time.Hour)), w, reentrancy.Expired)
	})
}

// legacy is an existing operator's annotation.
type legacy struct {
	Machine    string      `json:"machine"`
	Timestamp  metav1.Time `json:"timestamp"`
	RetryCount int         `json:"retryCount"`
}

func legacyCodec(d *declaration) {
	d.Codec = &reentrancy.Codec[job]{
		Encode: func(start time.Time, j job) (string, error) {
			value, err := json.Marshal(legacy{j.Machine, metav1.NewTime(start), 0})
			return string(value), err
		},
		Decode: func(value string) (time.Time, job, error) {
			var l legacy
			err := json.Unmarshal([]byte(value), &l)
			return l.Timestamp.Time, job{l.Machine}, err
		},
	}
}

func TestExistingFormatIsAdoptedThroughACodec(t *testing.T) {
	r := newRig(t)
	const value = `{"machine":"m7","timestamp":"2026-01-02T03:04:05Z","retryCount":1}`
	w := annotated(r, value)
	first := r.step(declare(r, legacyCodec, stuck), w, reentrancy.Running).Marker
	r.equal("annotation", stored(r, w).Annotations[markerKey], value)
	r.equal("resumed marker", r.step(declare(r, legacyCodec), w, reentrancy.Completed).Marker, first)
	r.wantFinished(w, "Completed m7", 1)

	r.patchStatus(w, `{"phase":null}`)
	frozenAt := func(now time.Time) func(*declaration) {
		return func(d *declaration) { d.Now = func() time.Time { return now } }
	}
	// In the same second the ID would be the same, and the old child would pass for the new.
	r.equal("wait", r.step(declare(r, legacyCodec, forbidDo(r), frozenAt(first.Start)), w, reentrancy.Idle).RequeueAfter, time.Second)
	r.step(declare(r, legacyCodec, stuck, frozenAt(first.Start.Add(time.Second))), w, reentrancy.Running)
	r.equal("what old code reads", stored(r, w).Annotations[markerKey], `{"machine":"m1","timestamp":"2026-01-02T03:04:06Z","retryCount":0}`)
}

func TestValuesThatAnAdministratorTypes(t *testing.T) {
	for value, complaint := range map[string]string{
		"": "empty", "true": "neither", `{"v":1,"id":`: "broken", `{"v":2,"id":"a"}`: "version 2", `{"machine":"m1"}`: "no codec",
		" 2026-01-02T03:04:05Z\n": "", "2026-01-02T05:04:05+02:00": "", ` {"v":1,"id":"a","start":"2026-01-02T03:04:05Z"} `: "",
	} {
		t.Run(value, func(t *testing.T) {
			r := newRig(t)
			w := annotated(r, value)
			if complaint == "" {
				r.equal("start", r.step(declare(r, stuck), w, reentrancy.Running).Marker.Start, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
			} else {
				r.step(declare(r, forbidDo(r), lasting(time.Second)), w, reentrancy.Unreadable)
				r.wantMessage(w, "Replacing", complaint, "kubectl annotate widget.test.statusguard.dev "+r.name+" "+markerKey+"- -n default")
				_, err := declare(r, func(d *declaration) { d.Condition = "" }).Run(r.Context(), stored(r, w))
				r.wantError(err, complaint, "kubectl annotate")
			}
			r.equal("annotation", stored(r, w).Annotations, map[string]string{markerKey: value})
		})
	}
}

func TestRemovingAMarkerByHandUnblocksAndUpdatesTheCondition(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w := annotated(r, "true")
		r.patchStatus(w, `{"phase":"nothing to do"}`)
		run := process(declare(r))
		r.must(run(stored(r, w)))
		if _, command, _ := strings.Cut(conditions.Get(stored(r, w), "Replacing").Stored.Message, "kubectl "); server.Full {
			if out, err := server.Kubectl(r.Context(), strings.Fields(command)...).CombinedOutput(); err != nil {
				r.Fatalf("kubectl %s: %v: %s", command, err, out)
			}
		} else {
			r.patch(w, `{"metadata":{"annotations":null}}`)
		}
		r.must(run(stored(r, w)))
		r.equal("condition is False", conditions.IsFalse(stored(r, w), "Replacing"), true)
	})
}

func TestSeveralOperationsAsInputsOfTheSummary(t *testing.T) {
	r := newRig(t)
	guard := newGuard(r, func(o *options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Replacing"), conditions.Negative("Saving"))
	})
	saved := false
	save := declare(r, stuck, func(d *declaration) {
		d.Key, d.Condition, d.Record = "example.com/save", "Saving", nil
		d.Needed = func(context.Context, *v1.Widget) (job, bool, error) { return job{}, !saved, nil }
		d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return saved, nil }
	})
	w, body := create(r, &v1.Widget{}), save.Wrap(declare(r).Wrap(returns(nil)))
	r.must(pass(r, guard, w, body))
	r.wantStored(w, "Ready=False/Running@1 Reconciling=True/Running@1 Saving=True/Running@1 Replacing=False/Completed@1")
	r.equal("markers", len(stored(r, w).Annotations), 1)
	saved = true
	r.must(pass(r, guard, w, body))
	r.editSpec(w)
	r.must(pass(r, guard, w, body))
	r.wantStored(w, "Ready=True/Satisfied@2 Saving=False/Completed@2 Replacing=False/Completed@2")
	r.equal("markers", len(stored(r, w).Annotations), 0)
}

func TestOversizedPayloadIsRefusedBeforeAnyWrite(t *testing.T) {
	r := newRig(t)
	for _, format := range []func(*declaration){stuck, legacyCodec} {
		_, err := declare(r, format, forbidDo(r), func(d *declaration) {
			d.Needed = func(context.Context, *v1.Widget) (job, bool, error) {
				return job{strings.Repeat("x", 4096)}, true, nil
			}
		}).Run(r.Context(), &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.name, ResourceVersion: "1"}})
		r.wantError(err, "the limit is 4096")
	}
	r.wantSent()
}
