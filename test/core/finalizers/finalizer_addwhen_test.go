package finalizers_test

import (
	"context"
	"testing"

	"github.com/statusguard/statusguard/finalizer"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

type finalizerOptions = finalizer.Options[*v1.Widget]

func hasSize(w *v1.Widget) bool { return w.Spec.Size > 0 }

func noting(log *[]string, what string) rig.Function {
	return rig.Does(func(context.Context, *v1.Widget) error { *log = append(*log, what); return nil })
}

func runBody(r *rig.Rig, b rig.Function, w *v1.Widget) {
	r.Helper()
	_, err := b(r.Context(), w.DeepCopy())
	r.Must(err)
}

func TestFinalizerIsAddedOnceTheSpecAsksAndStaysUntilCleanup(t *testing.T) {
	r := rig.New(t)
	var log []string
	guard, w := rig.ReadyWidget(r)
	wrapped := finalizer.Wrap(r.Client, rig.Ours, rig.Does(func(_ context.Context, w *v1.Widget) error {
		log = append(log, rig.Stored(r, w).Finalizers...)
		log = append(log, "body")
		return nil
	}), noting(&log, "cleanup"), finalizerOptions{AddWhen: hasSize})

	r.Must(rig.Reconcile(r, guard, w, wrapped))
	r.WantSent()
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, wrapped))
	r.Patch(w, `{"spec":{"size":0}}`)
	r.Must(rig.Reconcile(r, guard, w, wrapped))
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, wrapped))
	r.Equal("finalizers and calls", log, []string{"body", rig.Ours, "body", rig.Ours, "body", "cleanup"})
	r.WantGone(w)
}

func TestEachFinalizerHasItsOwnAddWhen(t *testing.T) {
	no := func(*v1.Widget) bool { return false }
	const oldOurs, oldTheirs = "example.com/old-ours", "example.com/old-theirs"
	for name, c := range map[string]struct {
		first, then func(*v1.Widget) bool
		held, want  []string
	}{
		"the option covers only the first": {first: no, want: []string{rig.Theirs}},
		"a step's covers only that step":   {then: no, want: []string{rig.Ours}},
		"neither":                          {first: no, then: no},
		"the first's old name migrates":    {first: no, then: no, held: []string{oldOurs}, want: []string{rig.Ours}},
		"a step's old name migrates":       {first: no, then: no, held: []string{oldTheirs}, want: []string{rig.Theirs}},
		"an old name beside the new goes":  {first: no, then: no, held: []string{rig.Ours, oldOurs}, want: []string{rig.Ours}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Finalized(r, c.held...)
			var log []string
			wrapped := finalizer.Wrap(r.Client, rig.Ours, noting(&log, "body"), r.Never("cleanup"), finalizerOptions{
				AddWhen: c.first, OldNames: []string{oldOurs},
				Then: []finalizer.Step[*v1.Widget]{{Name: rig.Theirs, OldNames: []string{oldTheirs}, AddWhen: c.then, Cleanup: r.Never("cleanup")}},
			})
			runBody(r, wrapped, w)
			r.WantFinalizers(w, c.want...)
			r.Sent()
			runBody(r, wrapped, rig.Stored(r, w))
			r.WantSent()
			r.Equal("calls", log, []string{"body", "body"})
		})
	}
}

func TestAddWhenJudgesTheCopyThatTheFunctionGets(t *testing.T) {
	for name, c := range map[string]struct {
		stale, live string
		want        []string
	}{
		"a stale no makes nothing to clean up": {`{"spec":{"size":0}}`, `{"spec":{"size":1}}`, nil},
		"a stale yes does":                     {`{"spec":{"size":1}}`, `{"spec":{"size":0}}`, []string{rig.Ours}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			r.Patch(w, c.stale)
			stale := rig.Stored(r, w)
			r.Patch(w, c.live)
			var protected []bool
			runBody(r, finalizer.Wrap(r.Client, rig.Ours, rig.Does(func(_ context.Context, w *v1.Widget) error {
				protected = append(protected, hasSize(w), len(rig.Stored(r, w).Finalizers) > 0)
				return nil
			}), r.Never("cleanup"), finalizerOptions{AddWhen: hasSize}), stale)
			r.Equal("the body has work, and a finalizer", protected, []bool{c.want != nil, c.want != nil})
			r.WantFinalizers(w, c.want...)
		})
	}
}

func TestStaleCopyDropsNoOldNameOfAFinalizerThatItDoesNotAdd(t *testing.T) {
	r := rig.New(t)
	const old = "example.com/old"
	w := rig.Create(r, &v1.Widget{})
	r.Patch(w, `{"metadata":{"finalizers":["`+old+`"]}}`)
	wrapped := finalizer.Wrap(r.Client, rig.Ours, rig.Returns(nil), r.Never("cleanup"), finalizerOptions{
		AddWhen: hasSize, OldNames: []string{old},
		Then: []finalizer.Step[*v1.Widget]{{Name: rig.Theirs, Cleanup: r.Never("cleanup")}},
	})
	runBody(r, wrapped, w)
	r.WantFinalizers(w, old, rig.Theirs)
	runBody(r, wrapped, rig.Stored(r, w))
	r.WantFinalizers(w, rig.Theirs, rig.Ours)
}
