package soak

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/statusguard/statusguard/test/cluster"
)

// Each case takes an object to Ready by hand on a real server, and then does the
// damage that a rule forbids. Damage to status is undone at once, so a watcher
// that missed one version would miss it.
func TestTheWatcherCatchesEachKindOfDamage(t *testing.T) {
	c := startServer(t, cluster.StartEmbedded, variant{})
	for i, test := range []struct {
		want   rule
		damage func(h hand)
	}{
		{"", func(hand) {}},
		{"", func(h hand) { h.delete(); h.deleteParts(); h.drop(ownFinalizer); h.release() }},
		{readyWithoutPart, func(h hand) { h.edit(grow); h.flash(succeed) }},
		{readyWithoutPart, func(h hand) { h.deleteParts(); h.audit() }},
		{readyThoughBroken, func(h hand) {
			h.edit(func(w *widget) { w.Spec.Broken = true })
			h.flash(succeed)
		}},
		{readyWhileDeleting, func(h hand) { h.delete(); h.flash(succeed) }},
		{readyAgainstInputs, func(h hand) { h.flash(func(w *widget) { find(w, provisioned).Status = metav1.ConditionUnknown }) }},
		{readyAgainstInputs, func(h hand) { h.flash(func(w *widget) { setTrue(w, resizing) }) }},
		{readyAgainstInputs, func(h hand) { h.flash(func(w *widget) { setTrue(w, paying) }) }},
		{readyAgainstInputs, func(h hand) { h.flash(without(provisioned)) }},
		{currentNotReady, func(h hand) { h.flash(without(ready)) }},

		{observedMovedBack, func(h hand) { h.flash(func(w *widget) { w.Status.ObservedGeneration-- }) }},
		{stampMovedBack, func(h hand) { h.flash(func(w *widget) { find(w, scanned).ObservedGeneration-- }) }},
		{stampAhead, func(h hand) { h.flash(func(w *widget) { find(w, scanned).ObservedGeneration++ }) }},
		{stampAhead, func(h hand) { h.flash(func(w *widget) { w.Status.ObservedGeneration++ }) }},
		{resultMovedBack, func(h hand) { h.flash(func(w *widget) { w.Status.Count-- }) }},

		{resultMovedBack, func(h hand) { h.flash(func(w *widget) { w.Status.Paid-- }) }},
		{stampMovedBack, func(h hand) { h.flash(unstamp) }},
		{placeholderKept, func(h hand) { h.flash(func(w *widget) { find(w, ready).LastTransitionTime = placeholderTime }) }},
		{paidInStatus, func(h hand) { h.flash(func(w *widget) { w.Status.Paid++ }) }},

		{foreignConditionLost, func(h hand) { h.flash(without(audited)) }},
		{foreignConditionLost, func(h hand) { h.audit(); h.flash(func(w *widget) { setAudits(w, 1) }) }},
		{foreignFieldLost, func(h hand) { h.flash(func(w *widget) { w.Status.Details = nil }) }},
		{secondaryConditionLost, func(h hand) { h.flash(without(scanned)) }},
		{secondaryConditionLost, func(h hand) {
			h.flash(func(w *widget) { find(w, scanned).Status, find(w, scanned).Reason = metav1.ConditionUnknown, "Stale" })
		}},
		{foreignFinalizerLost, func(h hand) { h.drop(foreignFinalizer) }},
		{foreignFinalizerLost, func(h hand) {
			h.delete()
			h.deleteParts()
			h.edit(func(w *widget) { w.Finalizers = nil })
		}},
		{foreignFinalizerRevived, func(h hand) {
			h.release()
			h.edit(func(w *widget) { controllerutil.AddFinalizer(w, foreignFinalizer) })
		}},
		{releasedEarly, func(h hand) { h.delete(); h.release(); h.drop(ownFinalizer) }},
		{releasedEarly, func(h hand) { h.deleteParts(); h.drop(ownFinalizer) }},

		{duplicateChild, func(h hand) { h.mark(); h.makePart("again"); h.unmark() }},
		{unprotectedChild, func(h hand) { h.edit(grow); h.makePart("unmarked") }},
		{leftoverMarker, hand.mark},
		{notConverged, func(h hand) { h.edit(grow) }},
		{notConverged, hand.delete},
	} {
		t.Run(fmt.Sprint(i, " ", test.want), func(t *testing.T) {
			history := record(t, c)
			h := hand{t, others{c}, fmt.Sprint("damaged-", i)}
			h.bringToReady()
			e := h.evidence()
			test.damage(h)
			wantViolation(t, inspect(history(), e), test.want)
		})
	}
}

// Each case takes an object to Ready by hand, and then plays the operator's part
// during a lasting failure that is due to show after the first step.
func TestTheWatcherCatchesAFailureThatDoesNotKeepShowing(t *testing.T) {
	c := startServer(t, cluster.StartEmbedded, variant{})
	failed, rejected := lower("ReconcileFailed"), lower("StatusRejected")
	stripped := func(w *widget) { succeed(w); without(provisioned)(w) }
	resuming := func(w *widget) { lower("Running")(w); setTrue(w, resizing) }
	type steps = []func(*widget)
	for i, test := range []struct {
		want  rule
		habit habit
		steps steps
	}{
		{"", harmless, steps{failed}},
		{failureHidden, harmless, steps{succeed}},
		{failureHidden, harmless, steps{lower("Unfinished")}},
		{failureHidden, harmless, steps{failed, lower("Unfinished"), failed}},
		{readyWhileFailing, harmless, steps{failed, succeed, failed}},
		{failureUnnoticed, harmless, nil},
		// The guard may have to learn again what the server does, but not while it shows that it knows.
		{"", stripsInput, steps{failed, stripped, rejected}},
		{readyWhileFailing, stripsInput, steps{rejected, stripped, rejected}},
		{failureHidden, stripsInput, steps{stripped}},
		// A replica may lag behind a failure, but one must have shown.
		{"", stripsResult, steps{failed, resuming, failed}},
		{failureHidden, stripsResult, steps{resuming}},
	} {
		t.Run(fmt.Sprint(i, " ", test.want), func(t *testing.T) {
			history := record(t, c)
			h := hand{t, others{c}, fmt.Sprint("besieged-", i)}
			h.bringToReady()
			e, w := h.evidence(), h.read()
			g := &siege{cause: cause{habit: test.habit}, uid: w.UID, from: revisionOf(w), until: revisionOf(w)}
			for _, step := range test.steps {
				e.tampered[g.until] = test.habit == stripsInput
				h.editStatus(step)
				g.until = revisionOf(h.read())
				g.due = cmp.Or(g.due, g.until)
			}
			h.editStatus(func(w *widget) { succeed(w); without(resizing)(w) })
			e.sieges = []*siege{g}
			wantViolation(t, inspect(history(), e), test.want)
		})
	}
}

func TestReadyMayOutlastOnlyTheBaselineOfAStrippedInput(t *testing.T) {
	c := startServer(t, cluster.StartEmbedded, variant{})
	for i, test := range []struct {
		want     rule
		stripped bool
		reason   string
	}{{"", true, "Pending"}, {readyAgainstInputs, true, "Unfinished"}, {readyAgainstInputs, false, "Pending"}} {
		t.Run(fmt.Sprint(i, " ", test.want), func(t *testing.T) {
			history := record(t, c)
			h := hand{t, others{c}, fmt.Sprint("restored-", i)}
			h.bringToReady()
			e, before := h.evidence(), h.read()
			if test.stripped {
				e.tampered[revisionOf(before)] = true
				h.editStatus(without(provisioned))
			}
			h.editStatus(func(w *widget) {
				for _, name := range []string{provisioned, "Reconciling"} {
					setTrue(w, name)
					find(w, name).Reason = test.reason
				}
				find(w, provisioned).Status = metav1.ConditionUnknown
			})
			h.editStatus(func(w *widget) { w.Status = before.Status })
			wantViolation(t, inspect(history(), e), test.want)
		})
	}
}

// A watch cannot resume across a change of the CRD unless it has seen a recent event.
func TestTheHistoryHasTheVersionsThatNoWatchCanReach(t *testing.T) {
	t.Parallel()
	c := startServer(t, cluster.Start, variant{})
	list := &widgetList{}
	check(t, c.List(t.Context(), list))
	history := record(t, c)
	h := hand{t, others{c}, "missed"}
	h.bringToReady()
	h.edit(func(w *widget) { w.Finalizers = nil })
	h.delete()
	want := slices.DeleteFunc(history(), func(v version) bool { return v.obj.GetName() != h.name })

	check(t, h.others.create(t.Context(), "probe"))
	c.applyCRD(t, true, "probe")
	c.applyCRD(t, false, "probe")
	late := follower{client: c, list: list, from: revisionOf(list)}
	if err := late.watch(t.Context()); !apierrors.IsResourceExpired(err) && !apierrors.IsTooManyRequests(err) {
		t.Fatalf("a watch from before the CRD changed ended with %v, so there is nothing to catch up on", err)
	}
	check(t, late.follow(t.Context()))
	if diff := gocmp.Diff(fmt.Sprint(want), fmt.Sprint(late.versions)); diff != "" || len(want) == 0 {
		t.Errorf("the versions differ from the %d that a watch saw (-want +got):\n%s", len(want), diff)
	}
}

// wantViolation wants none at all for the empty rule.
func wantViolation(t *testing.T, found *findings, want rule) {
	t.Helper()
	if want == "" && len(found.violations) > 0 {
		t.Errorf("an undamaged history has violations: %v", found.violations)
	}
	if want != "" && !slices.ContainsFunc(found.violations, func(v violation) bool { return v.rule == want }) {
		t.Errorf("the watcher missed it, and found: %v", found.violations)
	}
}

// hand does by hand what the operator does, to one Widget.
type hand struct {
	t      *testing.T
	others others
	name   string
}

func (h hand) bringToReady() {
	check(h.t, h.others.create(h.t.Context(), h.name, ownFinalizer, foreignFinalizer))
	h.edit(grow) // so that generations have room to move back
	h.mark()
	h.makePart("first")
	h.editStatus(succeed)
	h.unmark()
	h.audit()
}

// evidence has the payment that a Ready Widget needs.
func (h hand) evidence() evidence {
	w := h.read()
	return evidence{ledger: []payment{{ID: "by hand", Owner: w.UID, Fee: w.Spec.fee()}}, tampered: map[int64]bool{}}
}

func lower(reason string) func(*widget) {
	return func(w *widget) { find(w, ready).Status, find(w, ready).Reason = metav1.ConditionFalse, reason }
}

func unstamp(w *widget) {
	for i := range w.Status.Conditions {
		w.Status.Conditions[i].ObservedGeneration = 0
	}
}

func succeed(w *widget) {
	w.Status.ObservedGeneration, w.Status.Count, w.Status.Paid = w.Generation, int64(w.Spec.Size), w.Spec.fee()
	setTrue(w, ready, provisioned, scanned)
}

func setTrue(w *widget, conditionTypes ...string) {
	for _, conditionType := range conditionTypes {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
			Type: conditionType, Status: metav1.ConditionTrue, Reason: "ByHand", ObservedGeneration: w.Generation,
		})
	}
}

func without(conditionType string) func(*widget) {
	return func(w *widget) { meta.RemoveStatusCondition(&w.Status.Conditions, conditionType) }
}

func (h hand) read() *widget {
	w, err := h.others.read(h.t.Context(), h.name)
	check(h.t, err)
	return w
}

func (h hand) edit(edit func(*widget)) { check(h.t, h.others.edit(h.t.Context(), h.name, edit)) }
func (h hand) audit()                  { check(h.t, h.others.audit(h.t.Context(), h.name)) }
func (h hand) release()                { check(h.t, h.others.release(h.t.Context(), h.name)) }
func (h hand) delete()                 { check(h.t, h.others.delete(h.t.Context(), h.name)) }
func (h hand) unmark()                 { h.edit(func(w *widget) { delete(w.Annotations, resizeKey) }) }

func (h hand) mark() {
	h.edit(func(w *widget) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, resizeKey, "by hand") })
}

func (h hand) drop(finalizer string) {
	h.edit(func(w *widget) { controllerutil.RemoveFinalizer(w, finalizer) })
}

func (h hand) editStatus(edit func(*widget)) {
	check(h.t, h.others.editStatus(h.t.Context(), h.name, edit))
}

// flash stores a status, and then the one before it again.
func (h hand) flash(edit func(*widget)) {
	before := h.read().Status
	h.editStatus(edit)
	h.editStatus(func(w *widget) { w.Status = before })
}

func (h hand) makePart(suffix string) {
	w := h.read()
	check(h.t, h.others.Create(h.t.Context(), newPart(w, h.name+"-"+suffix, w.Spec.Size)))
}

func (h hand) deleteParts() {
	check(h.t, h.others.Delete(h.t.Context(), newPart(h.read(), h.name+"-first", 0)))
}

// The watcher blames the operator for any object that goes while it has a finalizer.
func TestTheSoaksDeletionsNeverOvertakeAFinalizer(t *testing.T) {
	t.Parallel()
	c := startServer(t, cluster.Start, variant{})
	ctx, users := t.Context(), others{c}
	var protected, lost int
	for i := range 100 {
		name := fmt.Sprint("raced-", i)
		check(t, users.create(ctx, name))
		w, err := users.read(ctx, name)
		check(t, err)
		deleted := make(chan error)
		time.AfterFunc(time.Duration(i)*30*time.Microsecond, func() { deleted <- users.delete(ctx, name) })
		w.Finalizers = []string{ownFinalizer}
		err = c.Update(ctx, w)
		check(t, <-deleted)
		if err != nil {
			continue // the deletion came first
		}
		protected++
		if _, err := users.read(ctx, name); err != nil {
			lost++
		}
	}
	if protected == 0 || lost > 0 {
		t.Errorf("%d objects got their finalizer, and %d of those are gone", protected, lost)
	}
}

func TestTheTransportDoesWhatItReports(t *testing.T) {
	var arrived atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Store(true) }))
	defer server.Close()
	var reported strings.Builder
	c := &http.Client{Transport: newFaults(1, &reported).wrap(server.Client().Transport)}
	type effect struct {
		arrived bool
		code    int
	}
	want := map[string]effect{
		untouched: {true, 200}, heldBack: {true, 200}, replyDropped: {true, 0}, conflict: {false, 409},
		throttled: {false, 429}, failedBefore: {false, 500}, failedAfter: {true, 500},
	}
	seen := map[string]bool{}
	for requests := 0; len(seen) < len(want); requests++ {
		if requests == 1000 {
			t.Fatalf("saw only %v", seen)
		}
		arrived.Store(false)
		reported.Reset()
		var got effect
		if response, err := c.Post(server.URL+"/namespaces/default/widgets", "", nil); err == nil {
			_, err = io.Copy(io.Discard, response.Body)
			check(t, errors.Join(err, response.Body.Close()))
			got.code = response.StatusCode
		}
		got.arrived = arrived.Load()
		fault := strings.TrimSpace(reported.String())
		if seen[fault] = true; got != want[fault] {
			t.Fatalf("%s: got %+v, want %+v", fault, got, want[fault])
		}
	}
}
