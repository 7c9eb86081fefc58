package core_test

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
)

func TestRacingReplicasCallDoOnce(t *testing.T) {
	for round := range 10 {
		bothWays(t, fmt.Sprint(round), func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w, calls := seenWidget(r), &doCalls{}
			var replicas sync.WaitGroup
			for range 2 {
				run := process(declare(r, stuck, calls.once(r)))
				replicas.Go(func() {
					for _, seen := range []func() *v1.Widget{w.DeepCopy, func() *v1.Widget { return stored(r, w) }, w.DeepCopy} {
						if err := run(seen()); err != nil && !apierrors.IsConflict(err) {
							r.Error(err)
						}
					}
				})
			}
			replicas.Wait()
			r.equal("calls", len(calls.ids), 1)
			r.step(watching(r, probing(true, nil)), w, reentrancy.Completed)
		})
	}
}

// The other replica makes a whole pass before each request of the first in turn, and before its Do.
func TestReplicaThatCutsInAnywhereNeitherRepeatsNorStrandsTheRun(t *testing.T) {
	for n, point := range []string{"the marker", "the running status", "the read", "Do", "the result", "the clear"} {
		bothWays(t, "before "+point, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w, calls, reached := seenWidget(r), &doCalls{}, 0
			other := process(declare(r, calls.once(r)))
			reach := func() {
				if reached++; reached == n+1 {
					r.must(other(stored(r, w)))
				}
			}
			r.setFault(func(_ string, send func() (*http.Response, error)) (*http.Response, error) { reach(); return send() })
			err := process(declare(r, func(d *declaration) {
				do := d.Do
				d.Do = func(ctx context.Context, w *v1.Widget, m marker) error { reach(); return do(ctx, w, m) }
			}, calls.once(r)))(w)
			if err != nil {
				r.wantConflict(err)
			}
			r.equal("it cut in, and calls", []any{reached > n, len(calls.ids)}, []any{true, 1})
			r.must(other(stored(r, w)))
			r.wantFinished(w, "Completed m1", 1)
		})
	}
}

func TestAtMostOnceBeginSurvivesAnUnclearReply(t *testing.T) {
	bothWays(t, "the reply is lost", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w, calls := seenWidget(r), &doCalls{}
		run := process(declare(r, calls.once(r)))
		r.on("PATCH", 1, loseReply)
		if err := run(w); err != nil {
			r.wantConflict(err) // without a guard, the copy is too old to store a status from
		}
		r.equal("calls in the first pass", len(calls.ids), 1)
		r.must(run(stored(r, w)))
		r.wantFinished(w, "Completed m1", 1)
	})
	t.Run("the request is sent twice", func(t *testing.T) {
		r := newRig(t)
		var first sync.Once
		r.config = rest.CopyConfig(r.config)
		r.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodPatch && !strings.HasSuffix(req.URL.Path, "/status") {
					first.Do(func() {
						twin := req.Clone(req.Context())
						twin.Body, _ = req.GetBody()
						_, _ = loseReply(func() (*http.Response, error) { return next.RoundTrip(twin) })
					})
				}
				return next.RoundTrip(req)
			})
		})
		r.connect(scheme)
		w, calls := create(r, &v1.Widget{}), &doCalls{}
		_, err := newGuard[*v1.Widget](r).Run(r.Context(), w, declare(r, calls.once(r)).Wrap(provision))
		r.must(err)
		r.equal("first requests", r.sent()[:4], []string{"PATCH status", "PATCH", "PATCH", "GET status"})
		r.wantFinished(w, "Completed m1", 1)
	})
}

func TestHeartbeatDoesNotKeepAnAtMostOnceRunFromStarting(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w, calls := seenWidget(r), &doCalls{}
		run := process(declare(r, calls.once(r)))
		r.heartbeat(w)
		r.wantConflict(run(w))
		r.equal("calls", len(calls.ids), 1)
		r.setFault(nil)
		r.must(run(stored(r, w)))
		r.wantFinished(w, "Completed m1", 1)
	})
}

func TestUnlockedBeginDoesNotRepeatWorkThatAnotherReplicaJustFinished(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w, writes := seenWidget(r), 0
		r.on("PATCH", 0, after(func() {
			switch writes++; writes {
			case 1, 2:
				r.patchStatus(w, fmt.Sprintf(`{"count":%d}`, writes))
			case 3:
				r.patchStatus(w, `{"phase":"done elsewhere"}`)
			}
		}))
		r.wantConflict(process(declare(r, atMostOnce, forbidDo(r)))(w))
		r.wantFinished(w, "done elsewhere", 0)
	})
}

// finishesUnaided runs passes until the work is done, once, with no person's answer.
func (r *rig) finishesUnaided(w *v1.Widget, run func(*v1.Widget) error, calls *doCalls) {
	r.Helper()
	r.equal("calls so far", len(calls.ids), 0)
	r.setFault(nil)
	r.eventually("the work is done", func() bool {
		return run(stored(r, w)) == nil && stored(r, w).Status.Phase != ""
	})
	r.wantFinished(w, "Completed m1", 1)
	r.equal("calls", len(calls.ids), 1)
}

func TestRunThatNeverReachedDoIsTakenBack(t *testing.T) {
	for name, inject := range map[string]func(*rig, *v1.Widget){
		"the status write fails": func(r *rig, _ *v1.Widget) { r.on("PATCH status", 1, answer(500)) },
		"its reply is lost":      func(r *rig, _ *v1.Widget) { r.on("PATCH status", 1, loseReply) },
		"the read fails":         func(r *rig, _ *v1.Widget) { r.on("GET status", 1, answer(500)) },
		"the spec changes":       func(r *rig, w *v1.Widget) { r.on("GET status", 1, after(func() { r.editSpec(w) })) },
	} {
		bothWays(t, name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w, calls := seenWidget(r), &doCalls{}
			run := process(declare(r, calls.once(r)))
			inject(r, w)
			r.wantError(run(w), "operation "+markerKey)
			r.equal("marked", r.marked(w), false)
			if name != "the spec changes" { // which outdates an unguarded copy
				r.wantReason(w, reentrancy.Idle)
			}
			r.finishesUnaided(w, run, calls)
		})
	}
}

func TestRunThatAnOutageKeptFromDoIsTakenBackAfterIt(t *testing.T) {
	for name, marker := range map[string]func(func() (*http.Response, error)) (*http.Response, error){
		"after the marker": after(func() {}), "before the marker's reply": loseReply,
	} {
		bothWays(t, name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w, calls, requests := seenWidget(r), &doCalls{}, 0
			run := process(declare(r, calls.once(r)))
			r.setFault(func(_ string, send func() (*http.Response, error)) (*http.Response, error) {
				if requests++; requests == 1 {
					return marker(send)
				}
				return nil, errBoom
			})
			r.wantError(run(w), "taking back the marker")
			r.equal("marked", r.marked(w), true)
			r.finishesUnaided(w, run, calls)
		})
	}
}

func TestShutdownBeforeDoTakesTheMarkerBack(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	ctx, cancel := context.WithCancel(r.Context())
	r.on("PATCH status", 1, after(cancel))
	_, err := declare(r, atMostOnce, forbidDo(r)).Run(ctx, w)
	r.wantError(err, "canceled")
	r.equal("marked", r.marked(w), false)
}

// Each write wakes the controller, so passes would otherwise outrun its backoff.
func TestLastingFailureBeforeDoDoesNotWriteInEveryPass(t *testing.T) {
	r := newRig(t)
	w, op := create(r, &v1.Widget{}), declare(r, atMostOnce, forbidDo(r))
	r.on("PATCH status", 0, answer(403))
	began := time.Now()
	for range 20 {
		_, err := op.Run(r.Context(), stored(r, w))
		r.wantError(err, "storing status")
	}
	writes := strings.Count(strings.Join(r.sent(), ",")+",", "PATCH,")
	if limit := 2 * (1 + int(time.Since(began)/time.Second)); writes > limit {
		t.Errorf("%d writes of the marker, want at most %d", writes, limit)
	}
}

func TestPersonWhoSettlesARunBeforeDoPreventsIt(t *testing.T) {
	for text, phase := range map[string]string{"happened": "Completed m1", "did-not-happen": ""} {
		bothWays(t, text, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w := seenWidget(r)
			run := process(declare(r, atMostOnce, forbidDo(r)))
			r.on("GET status", 1, after(func() {
				id := strings.Fields(conditions.Get(stored(r, w), "Replacing").Stored.Message)[1]
				r.patch(w, `{"metadata":{"annotations":{"`+answerKey+`":"`+id+`:`+text+`"}}}`)
			}))
			r.wantConflict(run(w))
			if phase != "" {
				r.must(run(stored(r, w)))
			}
			r.wantFinished(w, phase, 0)
		})
	}
}

func TestWebhookThatEditsTheMarkerNeverCausesASecondDo(t *testing.T) {
	editing := func(r *rig, edit func(annotations map[string]string)) func() {
		on := r.admit(mutating(func(request *admission.Request) {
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
		"drops it": func(annotations map[string]string) { delete(annotations, markerKey) },
		"rewrites it": func(annotations map[string]string) {
			if value, marked := annotations[markerKey]; marked {
				annotations[markerKey] = strings.Replace(value, "m1", "m2", 1)
			}
		},
	} {
		bothWays(t, name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			stop, w, calls := editing(r, edit), seenWidget(r), &doCalls{}
			run := process(declare(r, calls.once(r)))
			r.wantError(run(w), "did not keep the annotation")
			r.equal("marked", r.marked(w), false)
			stop()
			r.finishesUnaided(w, run, calls)
		})
	}
	bothWays(t, "revives it", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		var last string
		stop := editing(r, func(annotations map[string]string) {
			if value, marked := annotations[markerKey]; marked {
				last = value
			}
			annotations[markerKey] = last
		})
		w, calls := seenWidget(r), &doCalls{}
		run := process(declare(r, calls.once(r)))
		r.wantError(run(w), "did not keep the removal")
		r.must(process(watching(r, probing(false, nil)))(stored(r, w)))
		stop()
		r.must(run(stored(r, w)))
		r.wantFinished(w, "Completed m1", 1)
	})
}

// As the server does for a Deployment.
func TestRunBeginsWhereStoringTheMarkerAddsAGeneration(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		if !request.Status {
			request.Object.Object["spec"] = map[string]any{"size": serial.Add(1)}
		}
	}))
	w, calls := create(r, &v1.Widget{}), &doCalls{}
	_, err := declare(r, stuck, calls.once(r)).Run(r.Context(), w)
	r.must(err)
	r.equal("calls", len(calls.ids), 1)
}
