package operations_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestRacingReplicasCallDoOnce(t *testing.T) {
	for round := range 10 {
		rig.BothWays(t, fmt.Sprint(round), func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w, calls := rig.SeenWidget(r), &doCalls{}
			var replicas sync.WaitGroup
			for range 2 {
				run := process(rig.Declare(r, rig.Stuck, calls.once(r)))
				replicas.Go(func() {
					for _, seen := range []func() *v1.Widget{w.DeepCopy, func() *v1.Widget { return rig.Stored(r, w) }, w.DeepCopy} {
						if err := run(seen()); err != nil && !apierrors.IsConflict(err) {
							r.Error(err)
						}
					}
				})
			}
			replicas.Wait()
			r.Equal("calls", len(calls.ids), 1)
			r.Step(watching(r, probing(true, nil)), w, reentrancy.Completed)
		})
	}
}

// The other replica makes a whole pass before each request of the first in turn, and before its Do.
func TestReplicaThatCutsInAnywhereNeitherRepeatsNorStrandsTheRun(t *testing.T) {
	for n, point := range []string{"the marker", "the running status", "the read", "Do", "the result", "the clear"} {
		rig.BothWays(t, "before "+point, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w, calls, reached := rig.SeenWidget(r), &doCalls{}, 0
			other := process(rig.Declare(r, calls.once(r)))
			reach := func() {
				if reached++; reached == n+1 {
					r.Must(other(rig.Stored(r, w)))
				}
			}
			r.SetFault(func(_ string, send func() (*http.Response, error)) (*http.Response, error) { reach(); return send() })
			err := process(rig.Declare(r, func(d *rig.Declaration) {
				do := d.Do
				d.Do = func(ctx context.Context, w *v1.Widget, m rig.Marker) error { reach(); return do(ctx, w, m) }
			}, calls.once(r)))(w)
			if err != nil {
				r.WantConflict(err)
			}
			r.Equal("it cut in, and calls", []any{reached > n, len(calls.ids)}, []any{true, 1})
			r.Must(other(rig.Stored(r, w)))
			r.WantFinished(w, "Completed m1", 1)
		})
	}
}

func TestAtMostOnceBeginSurvivesAnUnclearReply(t *testing.T) {
	rig.BothWays(t, "the reply is lost", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w, calls := rig.SeenWidget(r), &doCalls{}
		run := process(rig.Declare(r, calls.once(r)))
		r.On("PATCH", 1, rig.LoseReply)
		if err := run(w); err != nil {
			r.WantConflict(err) // without a guard, the copy is too old to store a status from
		}
		r.Equal("calls in the first pass", len(calls.ids), 1)
		r.Must(run(rig.Stored(r, w)))
		r.WantFinished(w, "Completed m1", 1)
	})
	t.Run("the request is sent twice", func(t *testing.T) {
		r := rig.New(t)
		var first sync.Once
		r.Config = rest.CopyConfig(r.Config)
		r.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return rig.RoundTripper(func(req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodPatch && !strings.HasSuffix(req.URL.Path, "/status") {
					first.Do(func() {
						twin := req.Clone(req.Context())
						twin.Body, _ = req.GetBody()
						_, _ = rig.LoseReply(func() (*http.Response, error) { return next.RoundTrip(twin) })
					})
				}
				return next.RoundTrip(req)
			})
		})
		r.Connect(rig.Scheme)
		w, calls := rig.Create(r, &v1.Widget{}), &doCalls{}
		_, err := rig.NewGuard[*v1.Widget](r).Run(r.Context(), w, rig.Declare(r, calls.once(r)).Wrap(rig.Provision))
		r.Must(err)
		r.Equal("first requests", r.Sent()[:4], []string{"PATCH status", "PATCH", "PATCH", "GET status"})
		r.WantFinished(w, "Completed m1", 1)
	})
}

func TestHeartbeatDoesNotKeepAnAtMostOnceRunFromStarting(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w, calls := rig.SeenWidget(r), &doCalls{}
		run := process(rig.Declare(r, calls.once(r)))
		r.Heartbeat(w)
		r.WantConflict(run(w))
		r.Equal("calls", len(calls.ids), 1)
		r.SetFault(nil)
		r.Must(run(rig.Stored(r, w)))
		r.WantFinished(w, "Completed m1", 1)
	})
}

func TestUnlockedBeginDoesNotRepeatWorkThatAnotherReplicaJustFinished(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w, writes := rig.SeenWidget(r), 0
		r.On("PATCH", 0, rig.After(func() {
			switch writes++; writes {
			case 1, 2:
				r.PatchStatus(w, fmt.Sprintf(`{"count":%d}`, writes))
			case 3:
				r.PatchStatus(w, `{"phase":"done elsewhere"}`)
			}
		}))
		r.WantConflict(process(rig.Declare(r, atMostOnce, rig.ForbidDo(r)))(w))
		r.WantFinished(w, "done elsewhere", 0)
	})
}

// finishesUnaided runs passes until the work is done, once, with no person's answer.
func finishesUnaided(r *rig.Rig, w *v1.Widget, run func(*v1.Widget) error, calls *doCalls) {
	r.Helper()
	r.Equal("calls so far", len(calls.ids), 0)
	r.SetFault(nil)
	r.Eventually("the work is done", func() bool {
		return run(rig.Stored(r, w)) == nil && rig.Stored(r, w).Status.Phase != ""
	})
	r.WantFinished(w, "Completed m1", 1)
	r.Equal("calls", len(calls.ids), 1)
}

func TestRunThatNeverReachedDoIsTakenBack(t *testing.T) {
	for name, inject := range map[string]func(*rig.Rig, *v1.Widget){
		"the status write fails": func(r *rig.Rig, _ *v1.Widget) { r.On("PATCH status", 1, rig.Answer(500)) },
		"its reply is lost":      func(r *rig.Rig, _ *v1.Widget) { r.On("PATCH status", 1, rig.LoseReply) },
		"the read fails":         func(r *rig.Rig, _ *v1.Widget) { r.On("GET status", 1, rig.Answer(500)) },
		"the spec changes":       func(r *rig.Rig, w *v1.Widget) { r.On("GET status", 1, rig.After(func() { r.EditSpec(w) })) },
	} {
		rig.BothWays(t, name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w, calls := rig.SeenWidget(r), &doCalls{}
			run := process(rig.Declare(r, calls.once(r)))
			inject(r, w)
			r.WantError(run(w), "operation "+rig.MarkerKey)
			r.Equal("marked", r.Marked(w), false)
			if name != "the spec changes" { // which outdates an unguarded copy
				wantReason(r, w, reentrancy.Idle)
			}
			finishesUnaided(r, w, run, calls)
		})
	}
}

func TestRunThatAnOutageKeptFromDoIsTakenBackAfterIt(t *testing.T) {
	for name, marker := range map[string]func(func() (*http.Response, error)) (*http.Response, error){
		"after the marker": rig.After(func() {}), "before the marker's reply": rig.LoseReply,
	} {
		rig.BothWays(t, name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w, calls, requests := rig.SeenWidget(r), &doCalls{}, 0
			run := process(rig.Declare(r, calls.once(r)))
			r.SetFault(func(_ string, send func() (*http.Response, error)) (*http.Response, error) {
				if requests++; requests == 1 {
					return marker(send)
				}
				return nil, rig.ErrBoom
			})
			r.WantError(run(w), "taking back the marker")
			r.Equal("marked", r.Marked(w), true)
			finishesUnaided(r, w, run, calls)
		})
	}
}

func TestShutdownBeforeDoTakesTheMarkerBack(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	ctx, cancel := context.WithCancel(r.Context())
	r.On("PATCH status", 1, rig.After(cancel))
	_, err := rig.Declare(r, atMostOnce, rig.ForbidDo(r)).Run(ctx, w)
	r.WantError(err, "canceled")
	r.Equal("marked", r.Marked(w), false)
}

// Each write wakes the controller, so passes would otherwise outrun its backoff.
func TestLastingFailureBeforeDoDoesNotWriteInEveryReconcile(t *testing.T) {
	r := rig.New(t)
	w, op := rig.Create(r, &v1.Widget{}), rig.Declare(r, atMostOnce, rig.ForbidDo(r))
	r.On("PATCH status", 0, rig.Answer(403))
	began := time.Now()
	for range 20 {
		_, err := op.Run(r.Context(), rig.Stored(r, w))
		r.WantError(err, "storing status")
	}
	writes := strings.Count(strings.Join(r.Sent(), ",")+",", "PATCH,")
	if limit := 2 * (1 + int(time.Since(began)/time.Second)); writes > limit {
		t.Errorf("%d writes of the marker, want at most %d", writes, limit)
	}
}

func TestPersonWhoSettlesARunBeforeDoPreventsIt(t *testing.T) {
	for text, phase := range map[string]string{"happened": "Completed m1", "did-not-happen": ""} {
		rig.BothWays(t, text, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.SeenWidget(r)
			run := process(rig.Declare(r, atMostOnce, rig.ForbidDo(r)))
			r.On("GET status", 1, rig.After(func() {
				id := strings.Fields(conditions.Get(rig.Stored(r, w), "Replacing").Stored.Message)[1]
				r.Patch(w, `{"metadata":{"annotations":{"`+answerKey+`":"`+id+`:`+text+`"}}}`)
			}))
			r.WantConflict(run(w))
			if phase != "" {
				r.Must(run(rig.Stored(r, w)))
			}
			r.WantFinished(w, phase, 0)
		})
	}
}

func TestWebhookThatEditsTheMarkerNeverCausesASecondDo(t *testing.T) {
	editing := func(r *rig.Rig, edit func(annotations map[string]string)) func() {
		on := r.Admit(rig.Mutating(func(request *admission.Request) {
			if annotations := request.Object.GetAnnotations(); !request.Status {
				if annotations == nil {
					annotations = map[string]string{}
				}
				edit(annotations)
				request.Object.SetAnnotations(annotations)
			}
		}))
		return func() { on.Store(false) }
	}
	for name, edit := range map[string]func(map[string]string){
		"drops it": func(annotations map[string]string) { delete(annotations, rig.MarkerKey) },
		"rewrites it": func(annotations map[string]string) {
			if value, marked := annotations[rig.MarkerKey]; marked {
				annotations[rig.MarkerKey] = strings.Replace(value, "m1", "m2", 1)
			}
		},
	} {
		rig.BothWays(t, name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			stop, w, calls := editing(r, edit), rig.SeenWidget(r), &doCalls{}
			run := process(rig.Declare(r, calls.once(r)))
			r.WantError(run(w), "did not keep the annotation")
			r.Equal("marked", r.Marked(w), false)
			stop()
			finishesUnaided(r, w, run, calls)
		})
	}
	rig.BothWays(t, "revives it", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		var last string
		stop := editing(r, func(annotations map[string]string) {
			if value, marked := annotations[rig.MarkerKey]; marked {
				last = value
			}
			annotations[rig.MarkerKey] = last
		})
		w, calls := rig.SeenWidget(r), &doCalls{}
		run := process(rig.Declare(r, calls.once(r)))
		r.WantError(run(w), "did not keep the removal")
		r.Must(process(watching(r, probing(false, nil)))(rig.Stored(r, w)))
		stop()
		r.Must(run(rig.Stored(r, w)))
		r.WantFinished(w, "Completed m1", 1)
	})
}

// As the server does for a Deployment.
func TestRunBeginsWhereStoringTheMarkerAddsAGeneration(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) {
		if !request.Status {
			request.Object.Object["spec"] = map[string]any{"size": rig.Serial.Add(1)}
		}
	}))
	w, calls := rig.Create(r, &v1.Widget{}), &doCalls{}
	_, err := rig.Declare(r, rig.Stuck, calls.once(r)).Run(r.Context(), w)
	r.Must(err)
	r.Equal("calls", len(calls.ids), 1)
}
