package core_test

import (
	"context"
	"testing"

	"github.com/statusguard/statusguard/finalizer"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

type finalizerOptions = finalizer.Options[*v1.Widget]

func hasSize(w *v1.Widget) bool { return w.Spec.Size > 0 }

func noting(log *[]string, what string) body {
	return does(func(context.Context, *v1.Widget) error { *log = append(*log, what); return nil })
}

func (r *rig) runBody(b body, w *v1.Widget) {
	r.Helper()
	_, err := b(r.Context(), w.DeepCopy())
	r.must(err)
}

func TestFinalizerIsAddedOnceTheSpecAsksAndStaysUntilCleanup(t *testing.T) {
	r := newRig(t)
	var log []string
	guard, w := readyWidget(r)
	wrapped := finalizer.Wrap(r.client, ours, does(func(_ context.Context, w *v1.Widget) error {
		log = append(log, stored(r, w).Finalizers...)
		log = append(log, "body")
		return nil
	}), noting(&log, "cleanup"), finalizerOptions{AddWhen: hasSize})

	r.must(pass(r, guard, w, wrapped))
	r.wantSent()
	r.editSpec(w)
	r.must(pass(r, guard, w, wrapped))
	r.patch(w, `{"spec":{"size":0}}`)
	r.must(pass(r, guard, w, wrapped))
	r.delete(w)
	r.must(pass(r, guard, w, wrapped))
	r.equal("finalizers and calls", log, []string{"body", ours, "body", ours, "body", "cleanup"})
	r.wantGone(w)
}

func TestEachFinalizerHasItsOwnAddWhen(t *testing.T) {
	no := func(*v1.Widget) bool { return false }
	const oldOurs, oldTheirs = "example.com/old-ours", "example.com/old-theirs"
	for name, c := range map[string]struct {
		first, then func(*v1.Widget) bool
		held, want  []string
	}{
		"the option covers only the first": {first: no, want: []string{theirs}},
		"a step's covers only that step":   {then: no, want: []string{ours}},
		"neither":                          {first: no, then: no},
		"the first's old name migrates":    {first: no, then: no, held: []string{oldOurs}, want: []string{ours}},
		"a step's old name migrates":       {first: no, then: no, held: []string{oldTheirs}, want: []string{theirs}},
		"an old name beside the new goes":  {first: no, then: no, held: []string{ours, oldOurs}, want: []string{ours}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := finalized(r, c.held...)
			var log []string
			wrapped := finalizer.Wrap(r.client, ours, noting(&log, "body"), r.never("cleanup"), finalizerOptions{
				AddWhen: c.first, OldNames: []string{oldOurs},
				Then: []finalizer.Step[*v1.Widget]{{Name: theirs, OldNames: []string{oldTheirs}, AddWhen: c.then, Cleanup: r.never("cleanup")}},
			})
			r.runBody(wrapped, w)
			r.wantFinalizers(w, c.want...)
			r.sent()
			r.runBody(wrapped, stored(r, w))
			r.wantSent()
			r.equal("calls", log, []string{"body", "body"})
		})
	}
}

func TestAddWhenJudgesTheCopyThatTheBodyGets(t *testing.T) {
	for name, c := range map[string]struct {
		stale, live string
		want        []string
	}{
		"a stale no makes nothing to clean up": {`{"spec":{"size":0}}`, `{"spec":{"size":1}}`, nil},
		"a stale yes does":                     {`{"spec":{"size":1}}`, `{"spec":{"size":0}}`, []string{ours}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			r.patch(w, c.stale)
			stale := stored(r, w)
			r.patch(w, c.live)
			var protected []bool
			r.runBody(finalizer.Wrap(r.client, ours, does(func(_ context.Context, w *v1.Widget) error {
				protected = append(protected, hasSize(w), len(stored(r, w).Finalizers) > 0)
				return nil
			}), r.never("cleanup"), finalizerOptions{AddWhen: hasSize}), stale)
			r.equal("the body has work, and a finalizer", protected, []bool{c.want != nil, c.want != nil})
			r.wantFinalizers(w, c.want...)
		})
	}
}

func TestStaleCopyDropsNoOldNameOfAFinalizerThatItDoesNotAdd(t *testing.T) {
	r := newRig(t)
	const old = "example.com/old"
	w := create(r, &v1.Widget{})
	r.patch(w, `{"metadata":{"finalizers":["`+old+`"]}}`)
	wrapped := finalizer.Wrap(r.client, ours, returns(nil), r.never("cleanup"), finalizerOptions{
		AddWhen: hasSize, OldNames: []string{old},
		Then: []finalizer.Step[*v1.Widget]{{Name: theirs, Cleanup: r.never("cleanup")}},
	})
	r.runBody(wrapped, w)
	r.wantFinalizers(w, old, theirs)
	r.runBody(wrapped, stored(r, w))
	r.wantFinalizers(w, theirs, ours)
}
