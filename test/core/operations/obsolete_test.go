package operations_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// upgrades is a system that runs the size in the spec as its version, and cannot reach version 1.
type upgrades struct {
	running string
	log     []string
}

func version(w *v1.Widget) string { return fmt.Sprint(w.Spec.Size) }

func (u *upgrades) declare(d *rig.Declaration) {
	d.Needed = func(_ context.Context, w *v1.Widget) (rig.Job, bool, error) {
		return rig.Job{Machine: version(w)}, u.running != version(w), nil
	}
	d.Do = func(_ context.Context, _ *v1.Widget, m rig.Marker) error {
		if u.log, u.running = append(u.log, "push "+m.Payload.Machine), m.Payload.Machine; u.running == "1" {
			u.running = "mixed"
		}
		return nil
	}
	d.Done = func(_ context.Context, _ *v1.Widget, m rig.Marker) (bool, error) {
		return u.running == m.Payload.Machine, nil
	}
	d.Obsolete = func(_ context.Context, w *v1.Widget, m rig.Marker) (bool, error) {
		return m.Payload.Machine != version(w), nil
	}
	record := d.Record
	d.Record = func(ctx context.Context, w *v1.Widget, o reentrancy.Outcome[rig.Job]) error {
		u.log = append(u.log, string(o.State)+" "+o.Marker.Payload.Machine)
		return record(ctx, w, o)
	}
}

// reverted returns an object whose upgrade to 1 is stuck, and whose spec asks for 2.
func reverted(r *rig.Rig, edits ...func(*rig.Declaration)) (*upgrades, *v1.Widget) {
	u, w := &upgrades{running: "2"}, rig.Create(r, &v1.Widget{Spec: v1.Spec{Size: 1}})
	r.Step(rig.Declare(r, append(edits, u.declare)...), w, reentrancy.Running)
	r.Patch(w, `{"spec":{"size":2}}`)
	u.log = nil
	return u, w
}

func TestRevertedRunIsGivenUpAndTheNextBeginsAtOnce(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		u, w := reverted(r)
		r.Must(process(rig.Declare(r, u.declare))(rig.Stored(r, w)))
		r.Equal("what happened", u.log, []string{"Abandoned 1", "push 2", "Completed 2"})
		r.WantFinished(w, "Completed 2", 0)
	})
}

func TestAbandonedRunShowsIfNoOtherIsNeeded(t *testing.T) {
	for name, edit := range map[string]func(*rig.Declaration){
		"in progress": func(*rig.Declaration) {},
		"overdue":     func(d *rig.Declaration) { d.Hold, d.Lifetime = true, time.Minute; rig.At(time.Hour)(d) },
		"Done fails": func(d *rig.Declaration) {
			d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return false, errors.New("it is down") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			u, w := reverted(r)
			u.running = "2"
			r.Equal("payload", r.Step(rig.Declare(r, u.declare, edit), w, reentrancy.Abandoned).Marker.Payload.Machine, "1")
			r.WantMessage(w, "Replacing", "was given up")
			r.WantFinished(w, "Abandoned 1", 0)
		})
	}
}

func TestRunThatIsDoneIsCompletedThoughObsolete(t *testing.T) {
	r := rig.New(t)
	u, w := reverted(r)
	u.running = "1"
	r.Step(rig.Declare(r, u.declare), w, reentrancy.Completed)
	r.Equal("what happened", u.log, []string{"Completed 1", "push 2", "Completed 2"})
}

func TestRunStaysAndIsNotPushedWhileInDoubtWhetherItIsObsolete(t *testing.T) {
	for want, obsolete := range map[string]func(*rig.Rig, *v1.Widget) (bool, error){
		"asking whether it is obsolete: no answer": func(*rig.Rig, *v1.Widget) (bool, error) { return true, errors.New("no answer") },
		"may ask for the run again": func(r *rig.Rig, w *v1.Widget) (bool, error) {
			r.Patch(w, `{"spec":{"size":1}}`)
			return true, nil
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := rig.New(t)
			u, w := reverted(r)
			_, err := rig.Declare(r, u.declare, func(d *rig.Declaration) {
				d.Obsolete = func(_ context.Context, w *v1.Widget, _ rig.Marker) (bool, error) { return obsolete(r, w) }
			}).Run(r.Context(), rig.Stored(r, w))
			r.WantError(err, want)
			r.Equal("what happened, and the marker", []any{u.log, r.Marked(w)}, []any{[]string(nil), true})
		})
	}
}

func TestAtMostOnceRunIsNotGivenUp(t *testing.T) {
	r := rig.New(t)
	once := func(d *rig.Declaration) { d.AtMostOnce, d.Lifetime = true, time.Hour }
	u, w := reverted(r, once)
	r.Step(rig.Declare(r, once, u.declare), w, reentrancy.Running)
	r.Equal("what happened", u.log, []string(nil))

	r.Patch(w, `{"metadata":{"annotations":null}}`)
	r.Step(rig.Declare(r, once, u.declare, func(d *rig.Declaration) {
		d.Obsolete = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, rig.ErrBoom }
	}), w, reentrancy.Completed)
}

func TestRunThatWouldBeGivenUpDoesNotBegin(t *testing.T) {
	r := rig.New(t)
	_, err := rig.Declare(r, func(d *rig.Declaration) {
		d.Obsolete = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, nil }
	}).Run(r.Context(), rig.Create(r, &v1.Widget{}))
	r.WantError(err, "make them agree")
	r.WantSent()
}

func TestRunWithACodecIsNotFollowedByOneWithItsID(t *testing.T) {
	r := rig.New(t)
	now := time.Now()
	coded := func(d *rig.Declaration) {
		d.Now = func() time.Time { return now }
		d.Codec = &reentrancy.Codec[rig.Job]{
			Encode: func(start time.Time, job rig.Job) (string, error) {
				return fmt.Sprint(start.Unix(), " ", job.Machine), nil
			},
			Decode: func(text string) (_ time.Time, job rig.Job, err error) {
				var seconds int64
				_, err = fmt.Sscan(text, &seconds, &job.Machine)
				return metav1.Unix(seconds, 0).Time, job, err
			},
		}
	}
	u, w := reverted(r, coded)
	op := rig.Declare(r, coded, u.declare)
	first := r.Step(op, w, reentrancy.Running)
	r.Equal("what happened, and the requeue", []any{u.log, first.RequeueAfter}, []any{[]string(nil), time.Second})
	now = now.Add(time.Second)
	r.Equal("the same ID", r.Step(op, w, reentrancy.Completed).Marker.ID == first.Marker.ID, false)
}

func TestRevertGetsThroughWhicheverWriteFails(t *testing.T) {
	for _, request := range []string{"PATCH", "PATCH status"} {
		for n := 1; n <= 3; n++ {
			for how, fault := range map[string]func(func() (*http.Response, error)) (*http.Response, error){"refused": rig.Answer(http.StatusInternalServerError), "unanswered": rig.LoseReply} {
				rig.BothWays(t, fmt.Sprint(request, " ", n, " ", how), func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
					u, w := reverted(r)
					r.On(request, n, fault)
					for range 2 {
						_ = process(rig.Declare(r, u.declare))(rig.Stored(r, w))
					}
					r.Equal("the version, and whether the bad one was pushed", []any{u.running, slices.Contains(u.log, "push 1")}, []any{"2", false})
					r.WantFinished(w, "Completed 2", 0)
				})
			}
		}
	}
}
