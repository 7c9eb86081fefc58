package operations_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestUninterruptedOperationCostsTwoMetadataWrites(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		run := process(rig.Declare(r, func(d *rig.Declaration) {
			do := d.Do
			d.Do = func(ctx context.Context, w *v1.Widget, m rig.Marker) error {
				got := rig.Stored(r, w)
				r.Equal("stored before the side effect", []any{strings.Contains(got.Annotations[rig.MarkerKey], m.ID), conditions.IsTrue(got, "Replacing")}, []any{true, true})
				r.Equal("marker", []any{m.OwnerUID, m.Generation, m.Payload}, []any{w.UID, int64(1), rig.Job{Machine: "m1"}})
				return do(ctx, w, m)
			}
		}))
		r.On("PATCH", 2, rig.After(func() { r.Equal("stored before the clear", rig.Stored(r, w).Status.Phase, "Completed m1") }))
		r.Must(run(w))
		r.WantSent("PATCH", "PATCH status", "PATCH status", "PATCH")
		r.WantFinished(w, "Completed m1", 1)
		r.Must(run(rig.Stored(r, w)))
		r.WantSent()
	})
}

func TestEveryStopAndLostReplyEndsWithOneChild(t *testing.T) {
	for n, write := range []string{"the marker", "the running status", "the side effect", "the result", "the clear"} {
		for _, kind := range []string{"stop before", "stop after", "lost reply to", "error for"} {
			rig.BothWays(t, kind+" "+write, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
				w := rig.SeenWidget(r)
				writes, dead := 0, false
				inject := func(request string, send func() (*http.Response, error)) (*http.Response, error) {
					if dead {
						return nil, rig.ErrBoom
					}
					if strings.HasPrefix(request, "GET") {
						return send()
					}
					if writes++; writes != n+1 {
						return send()
					}
					dead = strings.HasPrefix(kind, "stop")
					if kind == "stop after" || kind == "lost reply to" {
						return rig.LoseReply(send)
					}
					return rig.Answer(500)(send)
				}
				seen := map[string]bool{}
				op := rig.Declare(r, func(d *rig.Declaration) {
					do := d.Do
					d.Do = func(ctx context.Context, w *v1.Widget, m rig.Marker) error {
						seen[m.ID+m.Payload.Machine] = true
						response, err := inject("POST", func() (*http.Response, error) {
							return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, do(ctx, w, m)
						})
						if err != nil || response.StatusCode != http.StatusCreated {
							return rig.ErrBoom
						}
						return response.Body.Close()
					}
				})
				r.SetFault(inject)
				_ = process(op)(w)
				if writes <= n {
					r.Fatalf("the fault never fired: %d writes", writes)
				}
				dead = false
				r.Must(process(op)(rig.Stored(r, w)))
				r.WantFinished(w, "Completed m1", 1)
				r.Equal("distinct IDs and payloads", len(seen), 1)
				r.Equal("condition", conditions.Get(rig.Stored(r, w), "Replacing").Stored.Reason, "Completed")
			})
		}
	}
}

func TestBeginWhoseReplyIsLostGoesOnAfterALiveRead(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.On("PATCH", 1, rig.LoseReply)
	r.Must(rig.Reconcile(r, guard, w, rig.Declare(r).Wrap(rig.Provision)))
	r.WantFinished(w, "Completed m1", 1)
}

func TestRacingReplicasStartOneOperation(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		var replicas sync.WaitGroup
		errs := make([]error, 4)
		for i := range errs {
			replicas.Go(func() { errs[i] = process(rig.Declare(r))(w) })
		}
		replicas.Wait()
		winners := 0
		for _, err := range errs {
			if err == nil {
				winners++
			} else {
				r.WantConflict(err)
			}
		}
		r.Equal("winners", winners, 1)
		r.WantConflict(process(rig.Declare(r, rig.ForbidDo(r)))(w)) // a cache from before it all
		r.WantFinished(w, "Completed m1", 1)
	})
}

func TestSlowReplicaLeavesANewerRunAlone(t *testing.T) {
	yes := func(d *rig.Declaration) {
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, nil }
	}
	for name, edits := range map[string][]func(*rig.Declaration){
		"resuming": nil, "expiring": {rig.Lasting(time.Minute), rig.At(time.Hour)}, "completing": {yes},
		"completing with no condition": {yes, func(d *rig.Declaration) { d.Condition = "" }},
	} {
		rig.BothWays(t, name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.SeenWidget(r)
			r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
			old := rig.Stored(r, w)
			r.Patch(w, `{"metadata":{"annotations":null}}`)
			r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
			newer := rig.Stored(r, w)
			r.WantConflict(process(rig.Declare(r, append(edits, rig.ForbidDo(r))...))(old))
			got := rig.Stored(r, w)
			r.Equal("marker", got.Annotations, newer.Annotations)
			r.Equal("condition", conditions.Get(got, "Replacing"), conditions.Get(newer, "Replacing"))
			r.Equal("result", got.Status.Phase, "")
		})
	}
	rig.BothWays(t, "between its result and its clear", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w, newer := rig.SeenWidget(r), `{\"v\":1,\"id\":\"newer\",\"start\":\"2026-01-02T03:04:05Z\"}`
		r.On("PATCH", 2, rig.After(func() { r.Patch(w, `{"metadata":{"annotations":{"`+rig.MarkerKey+`":"`+newer+`"}}}`) }))
		r.WantConflict(process(rig.Declare(r))(w))
		r.Equal("marker kept", r.Marked(w), true)
	})
	rig.BothWays(t, "a cleared marker is not resumed", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
		old := rig.Stored(r, w)
		r.Patch(w, `{"metadata":{"annotations":null}}`)
		r.WantConflict(process(rig.Declare(r, rig.ForbidDo(r)))(old))
	})
}

func TestMarkerStaysIfOnlyAnOldCopyHoldsTheResult(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		r.On("PATCH", 2, rig.Answer(500))
		r.WantError(process(rig.Declare(r))(w), "clearing the marker")
		old := rig.Stored(r, w)
		r.PatchStatus(w, `{"phase":null}`)
		r.WantConflict(process(rig.Declare(r))(old))
		r.Must(process(rig.Declare(r))(rig.Stored(r, w)))
		r.WantFinished(w, "Completed m1", 1)
	})
}

func TestStampedChildrenMakeClocksIrrelevant(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		for _, created := range []bool{false, true} {
			t.Run(fmt.Sprint(skew, created), func(t *testing.T) {
				r := rig.New(t)
				w := rig.Create(r, &v1.Widget{})
				rig.Create(r, &v1.Part{}) // an unrelated child, as old as the run
				_, err := rig.Declare(r, rig.At(skew), func(d *rig.Declaration) {
					do := d.Do
					d.Do = func(ctx context.Context, w *v1.Widget, m rig.Marker) error {
						if created {
							r.Must(do(ctx, w, m))
						}
						return rig.ErrBoom
					}
				}).Run(r.Context(), w)
				r.WantError(err, "boom")
				r.Step(rig.Declare(r, rig.Lasting(2*time.Hour)), w, reentrancy.Completed)
				r.WantFinished(w, "Completed m1", 2)
			})
		}
	}
}

func TestChildCreatedAfterTiesAndSkew(t *testing.T) {
	r := rig.New(t)
	w, child := rig.Create(r, &v1.Widget{}), &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}}
	r.Must(controllerutil.SetOwnerReference(w, child, rig.Scheme))
	created := rig.Create(r, child).CreationTimestamp.Time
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
		got, err := reentrancy.ChildCreatedAfter[*v1.Widget, rig.Job](rig.Admin, &v1.PartList{}, c.options)(r.Context(), c.owner, rig.Marker{Start: created.Add(c.start)})
		r.Must(err)
		r.Equal(name, got, c.want)
	}
}

func TestMarkerExpiresWithNoEvent(t *testing.T) {
	for _, hold := range []bool{false, true} {
		t.Run(fmt.Sprint("hold ", hold), func(t *testing.T) {
			r := rig.New(t)
			r.Manage(func(manager ctrl.Manager) error {
				r.Client = manager.GetClient()
				op := rig.Declare(r, rig.Stuck, rig.Lasting(2*time.Second), func(d *rig.Declaration) { d.Hold, d.PollInterval = hold, time.Hour })
				// The body drops the outcome: the guard must requeue all the same.
				return ctrl.NewControllerManagedBy(manager).For(&v1.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
					Complete(rig.NewGuard[*v1.Widget](r).Wrap(rig.Does(func(ctx context.Context, w *v1.Widget) error { _, err := op.Run(ctx, w); return err })))
			})
			w := rig.Create(r, &v1.Widget{})
			if hold {
				r.Eventually("overdue", func() bool { return conditions.Get(rig.Stored(r, w), "Replacing").Stored.Reason == "Overdue" })
				r.Equal("marker kept", r.Marked(w), true)
				return
			}
			r.Eventually("expired", func() bool { got := rig.Stored(r, w); return got.Status.Phase != "" && len(got.Annotations) == 0 })
			r.WantFinished(w, "Expired m1", 0)
		})
	}
}

func TestLifetimes(t *testing.T) {
	hold := func(d *rig.Declaration) { d.Hold = true }
	for name, c := range map[string]struct {
		edits []func(*rig.Declaration)
		want  reentrancy.State
	}{
		"no lifetime":     {[]func(*rig.Declaration){rig.At(1000 * time.Hour), rig.Lasting(0)}, reentrancy.Running},
		"young":           {[]func(*rig.Declaration){rig.At(30 * time.Minute)}, reentrancy.Running},
		"a little future": {[]func(*rig.Declaration){rig.At(-30 * time.Minute)}, reentrancy.Running},
		"old":             {[]func(*rig.Declaration){rig.At(2 * time.Hour)}, reentrancy.Expired},
		"far future":      {[]func(*rig.Declaration){rig.At(-2 * time.Hour)}, reentrancy.Expired},
		"holding":         {[]func(*rig.Declaration){rig.At(2 * time.Hour), hold}, reentrancy.Overdue},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
			edits := append([]func(*rig.Declaration){rig.Stuck, rig.Lasting(time.Hour)}, c.edits...)
			if c.want != reentrancy.Running {
				edits = append(edits, rig.ForbidDo(r))
			}
			if outcome := r.Step(rig.Declare(r, edits...), w, c.want); outcome.RequeueAfter <= 0 || outcome.RequeueAfter > 30*time.Second {
				t.Errorf("requeues after %s", outcome.RequeueAfter)
			}
			if c.want != reentrancy.Expired { // evidence wins at any age
				r.Step(rig.Declare(r, append(edits, rig.At(5*time.Hour), func(d *rig.Declaration) {
					d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, nil }
				})...), w, reentrancy.Completed)
			}
		})
	}
}

func TestRestoredMarkerIsInherited(t *testing.T) {
	restore := func(t *testing.T) (*rig.Rig, *v1.Widget, rig.Marker) {
		r := rig.New(t)
		w := rig.Create(r, &v1.Widget{})
		began := r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running).Marker
		value := rig.Stored(r, w).Annotations[rig.MarkerKey]
		r.Delete(w)
		w = rig.Annotated(r, value)
		r.Step(rig.Declare(r, rig.ForbidDo(r)), w, reentrancy.Inherited)
		return r, w, began
	}
	adopting := func(yes bool) func(*rig.Declaration) {
		return func(d *rig.Declaration) {
			d.Adopt = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return yes, nil }
		}
	}
	t.Run("adopted", func(t *testing.T) {
		r, w, began := restore(t)
		r.Step(rig.Declare(r, rig.ForbidDo(r), adopting(false)), w, reentrancy.Inherited)
		r.Step(rig.Declare(r, rig.Stuck, adopting(true)), w, reentrancy.Running)
		began.OwnerUID = w.UID
		r.Equal("marker", r.Step(rig.Declare(r), w, reentrancy.Completed).Marker, began)
		r.WantFinished(w, "Completed m1", 1)
	})
	t.Run("its child was restored too", func(t *testing.T) {
		r, w, began := restore(t)
		child := rig.Create(r, &v1.Part{})
		began.Stamp(child)
		r.Must(rig.Admin.Update(r.Context(), child))
		r.Step(rig.Declare(r, rig.ForbidDo(r)), w, reentrancy.Completed)
	})
	t.Run("expires", func(t *testing.T) {
		r, w, _ := restore(t)
		r.Step(rig.Declare(r, rig.ForbidDo(r), rig.Lasting(time.Minute), rig.At(time.Hour)), w, reentrancy.Expired)
	})
}

// legacy is an existing operator's annotation.
type legacy struct {
	Machine    string      `json:"machine"`
	Timestamp  metav1.Time `json:"timestamp"`
	RetryCount int         `json:"retryCount"`
}

func legacyCodec(d *rig.Declaration) {
	d.Codec = &reentrancy.Codec[rig.Job]{
		Encode: func(start time.Time, j rig.Job) (string, error) {
			value, err := json.Marshal(legacy{j.Machine, metav1.NewTime(start), 0})
			return string(value), err
		},
		Decode: func(value string) (time.Time, rig.Job, error) {
			var l legacy
			err := json.Unmarshal([]byte(value), &l)
			return l.Timestamp.Time, rig.Job{Machine: l.Machine}, err
		},
	}
}

func TestExistingFormatIsAdoptedThroughACodec(t *testing.T) {
	r := rig.New(t)
	const value = `{"machine":"m7","timestamp":"2026-01-02T03:04:05Z","retryCount":1}`
	w := rig.Annotated(r, value)
	first := r.Step(rig.Declare(r, legacyCodec, rig.Stuck), w, reentrancy.Running).Marker
	r.Equal("annotation", rig.Stored(r, w).Annotations[rig.MarkerKey], value)
	r.Equal("resumed marker", r.Step(rig.Declare(r, legacyCodec), w, reentrancy.Completed).Marker, first)
	r.WantFinished(w, "Completed m7", 1)

	r.PatchStatus(w, `{"phase":null}`)
	frozenAt := func(now time.Time) func(*rig.Declaration) {
		return func(d *rig.Declaration) { d.Now = func() time.Time { return now } }
	}
	// In the same second the ID would be the same, and the old child would pass for the new.
	r.Equal("wait", r.Step(rig.Declare(r, legacyCodec, rig.ForbidDo(r), frozenAt(first.Start)), w, reentrancy.Idle).RequeueAfter, time.Second)
	r.Step(rig.Declare(r, legacyCodec, rig.Stuck, frozenAt(first.Start.Add(time.Second))), w, reentrancy.Running)
	r.Equal("what old code reads", rig.Stored(r, w).Annotations[rig.MarkerKey], `{"machine":"m1","timestamp":"2026-01-02T03:04:06Z","retryCount":0}`)
}

func TestValuesThatAnAdministratorTypes(t *testing.T) {
	for value, complaint := range map[string]string{
		"": "empty", "true": "neither", `{"v":1,"id":`: "broken", `{"v":2,"id":"a"}`: "version 2", `{"machine":"m1"}`: "no codec",
		" 2026-01-02T03:04:05Z\n": "", "2026-01-02T05:04:05+02:00": "", ` {"v":1,"id":"a","start":"2026-01-02T03:04:05Z"} `: "",
	} {
		t.Run(value, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Annotated(r, value)
			if complaint == "" {
				r.Equal("start", r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running).Marker.Start, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
			} else {
				r.Step(rig.Declare(r, rig.ForbidDo(r), rig.Lasting(time.Second)), w, reentrancy.Unreadable)
				r.WantMessage(w, "Replacing", complaint, "kubectl annotate widget.test.statusguard.dev "+r.ObjectName+" "+rig.MarkerKey+"- -n default")
				_, err := rig.Declare(r, func(d *rig.Declaration) { d.Condition = "" }).Run(r.Context(), rig.Stored(r, w))
				r.WantError(err, complaint, "kubectl annotate")
			}
			r.Equal("annotation", rig.Stored(r, w).Annotations, map[string]string{rig.MarkerKey: value})
		})
	}
}

func TestRemovingAMarkerByHandUnblocksAndUpdatesTheCondition(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.Annotated(r, "true")
		r.PatchStatus(w, `{"phase":"nothing to do"}`)
		run := process(rig.Declare(r))
		r.Must(run(rig.Stored(r, w)))
		if _, command, _ := strings.Cut(conditions.Get(rig.Stored(r, w), "Replacing").Stored.Message, "kubectl "); rig.Server.Full {
			if out, err := rig.Server.Kubectl(r.Context(), strings.Fields(command)...).CombinedOutput(); err != nil {
				r.Fatalf("kubectl %s: %v: %s", command, err, out)
			}
		} else {
			r.Patch(w, `{"metadata":{"annotations":null}}`)
		}
		r.Must(run(rig.Stored(r, w)))
		r.Equal("condition is False", conditions.IsFalse(rig.Stored(r, w), "Replacing"), true)
	})
}

func TestSeveralOperationsAsInputsOfTheSummary(t *testing.T) {
	r := rig.New(t)
	guard := rig.NewGuard(r, func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Replacing"), conditions.Negative("Saving"))
	})
	saved := false
	save := rig.Declare(r, rig.Stuck, func(d *rig.Declaration) {
		d.Key, d.Condition, d.Record = "example.com/save", "Saving", nil
		d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) { return rig.Job{}, !saved, nil }
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return saved, nil }
	})
	w, body := rig.Create(r, &v1.Widget{}), save.Wrap(rig.Declare(r).Wrap(rig.Returns(nil)))
	r.Must(rig.Reconcile(r, guard, w, body))
	r.WantStored(w, "Ready=False/Running@1 Reconciling=True/Running@1 Saving=True/Running@1 Replacing=False/Completed@1")
	r.Equal("markers", len(rig.Stored(r, w).Annotations), 1)
	saved = true
	r.Must(rig.Reconcile(r, guard, w, body))
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, body))
	r.WantStored(w, "Ready=True/Satisfied@2 Saving=False/Completed@2 Replacing=False/Completed@2")
	r.Equal("markers", len(rig.Stored(r, w).Annotations), 0)
}

func TestOversizedPayloadIsRefusedBeforeAnyWrite(t *testing.T) {
	r := rig.New(t)
	for _, format := range []func(*rig.Declaration){rig.Stuck, legacyCodec} {
		_, err := rig.Declare(r, format, rig.ForbidDo(r), func(d *rig.Declaration) {
			d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) {
				return rig.Job{Machine: strings.Repeat("x", 4096)}, true, nil
			}
		}).Run(r.Context(), &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.ObjectName, ResourceVersion: "1"}})
		r.WantError(err, "the limit is 4096")
	}
	r.WantSent()
}
