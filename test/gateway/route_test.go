package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestEntriesThroughARoutesLife(t *testing.T) {
	l := lifeOf(newRig(t), "a1", "b")
	l.Patch(l.Object, `{"metadata":{"finalizers":["`+rig.Ours+`","`+rig.Theirs+`"]}}`)
	l.Step("no parent is ours", attaches("none", nil), nil, "")
	attachTheirs(l, "b")
	other := attached("b", theirs, 1)
	l.Step("first sight", func(ctx context.Context, route route) error {
		status.Parent(ctx, route.Spec.ParentRefs[0])
		return nil
	}, nil, other+"[a1 ours: Accepted=Unknown/Pending@1 ResolvedRefs=Unknown/Pending@1]")
	l.Step("success", attaches("a", nil), nil, other+attached("a1", ours, 1))
	lowered := func(gateway, reason string, generation, resolvedAt int) string {
		return fmt.Sprintf("[%s ours: Accepted=False/%s@%d ResolvedRefs=True/Resolved@%d]", gateway, reason, generation, resolvedAt)
	}
	l.Step("a wait", attaches("a", rig.ErrWait), nil, other+lowered("a1", "Starting", 1, 1))
	l.Step("an error", rig.Ends[route](rig.ErrBoom), rig.ErrBoom, other+lowered("a1", "ReconcileFailed", 1, 1))
	l.Step("a panic", rig.Panics[route], rig.ErrPanicked, other+lowered("a1", "Panic", 1, 1))
	l.Step("a pause", rig.Ends[route](status.Paused("")), nil, other+lowered("a1", "Panic", 1, 1))

	l.Patch(l.Object, `{"spec":{"parentRefs":[{"name":"a2"},{"name":"b"}]}}`)
	l.Step("a new spec that fails", attaches("a", reconcile.TerminalError(status.Failure("Unsupported", "", rig.ErrBoom))), rig.ErrBoom,
		other+lowered("a1", "Unsupported", 2, 1)+lowered("a2", "Unsupported", 2, 2))
	l.Step("a new spec", attaches("a", nil), nil, other+attached("a2", ours, 2))

	l.Delete(l.Object)
	cleansUp := func(err error) func(context.Context, route) error {
		return func(ctx context.Context, obj route) error {
			_, err := finalizer.Wrap(l.Client, rig.Ours, rig.Does(rig.Panics[route]), rig.Fails[route](err))(ctx, obj)
			return err
		}
	}
	l.Step("a cleanup that fails", cleansUp(rig.ErrBoom), rig.ErrBoom, other+lowered("a2", "ReconcileFailed", 3, 2))
	l.Step("a cleanup", cleansUp(nil), nil, other)
	l.WantFinalizers(l.Object, rig.Theirs)
}

func TestLastEntryLeavesAnEmptyList(t *testing.T) {
	l := lifeOf(newRig(t), "a")
	l.Must(l.Reconcile(attaches("a", nil)))
	l.Step("detached", attaches("none", nil), nil, "")
	l.Equal("the list, which is required", l.StoredJSON(l.Unstructured(l.Object), "parents"), "[]")
}

func gateways(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

func TestRouteWith32ParentsIsWrittenOnceAndThenNotAtAll(t *testing.T) {
	l, want := lifeOf(newRig(t), gateways("a", 32)...), ""
	for _, name := range gateways("a", 32) {
		want += attached(name, ours, 1)
	}
	l.Must(l.Reconcile(attaches("a", nil)))
	l.WantSent("GET status", "PATCH status")
	l.Step("again", attaches("a", nil), nil, want)
}

func TestFullListGetsTheEntriesThatFit(t *testing.T) {
	l, others := lifeOf(newRig(t), gateways("b", 30)...), ""
	attachTheirs(l, "b")
	for _, name := range gateways("b", 30) {
		others += attached(name, theirs, 1)
	}
	l.Patch(l.Object, `{"spec":{"parentRefs":[{"name":"a0"},{"name":"a1"},{"name":"a2"},{"name":"a3"}]}}`)
	for range 12 { // more than may end unfinished
		l.Sent()
		l.WantError(l.Reconcile(attaches("a", nil)), "status.parents is full at 32 entries, so it has none for a2, a3")
		l.Want("full", others+attached("a0", ours, 2)+attached("a1", ours, 2))
	}
	l.WantSent()
	attachTheirs(l, "b")
	l.Step("with room", attaches("a", nil), nil, attached("a0", ours, 2)+attached("a1", ours, 2)+attached("a2", ours, 2)+attached("a3", ours, 2))
}

func TestEntryThatArrivesDuringTheReconcileSurvives(t *testing.T) {
	l := lifeOf(newRig(t), "a", "b")
	l.On("PATCH status", 1, rig.After(func() { attachTheirs(l, "b") }))
	l.Step("a race", attaches("a", nil), nil, attached("b", theirs, 1)+attached("a", ours, 1))
}

func TestListThatTheFunctionEditsItselfLosesNoEntryInARace(t *testing.T) {
	l := lifeOf(newRig(t), "a", "b")
	l.Options = status.Options[route]{}
	attachByHand := func(_ context.Context, route route) error {
		route.Status.Parents = append(route.Status.Parents, gatewayv1.RouteParentStatus{
			ParentRef: route.Spec.ParentRefs[0], ControllerName: ours,
			Conditions: []metav1.Condition{{Type: "Accepted", Status: "True", Reason: "ByHand", LastTransitionTime: metav1.Now()}},
		})
		return nil
	}
	l.On("PATCH status", 1, rig.After(func() { attachTheirs(l, "b") }))
	l.WantConflict(l.Reconcile(attachByHand))
	l.Want("after the race", attached("b", theirs, 1))
	l.Must(l.Reconcile(attachByHand))
	l.Want("after the retry", attached("b", theirs, 1)+"[a ours: Accepted=True/ByHand@0]")
}

func TestSlowReconcileLeavesTheEntriesOfANewerSpec(t *testing.T) {
	l := lifeOf(newRig(t), "a1")
	replica := *l
	l.WantError(l.Reconcile(func(ctx context.Context, route route) error {
		l.Patch(route, `{"spec":{"parentRefs":[{"name":"a2"}]}}`)
		l.Must(replica.Reconcile(attaches("a", nil)))
		return attaches("a", rig.ErrBoom)(ctx, route)
	}))
	l.Want("stored", attached("a2", ours, 2))
}

func TestFailureShowsThoughAnotherWriterWinsEveryRace(t *testing.T) {
	l := lifeOf(newRig(t), "a", "b")
	attachTheirs(l, "b")
	l.Must(l.Reconcile(attaches("a", nil)))
	l.On("PATCH status", 0, rig.After(func() {
		l.Patch(l.Object, fmt.Sprintf(`{"metadata":{"annotations":{"seen":"%d"}}}`, rig.Serial.Add(1)))
	}))
	l.WantError(l.Reconcile(attaches("a", rig.ErrBoom)))
	l.Want("stored", attached("b", theirs, 1)+"[a ours: Accepted=False/ReconcileFailed@1 ResolvedRefs=True/Resolved@1]")
}

func TestRefusedEntryShowsAsAFailure(t *testing.T) {
	l := lifeOf(newRig(t), "a", "b")
	attachTheirs(l, "b")
	reconcile := func() {
		l.WantError(l.Reconcile(func(ctx context.Context, route route) error {
			for _, name := range gateways("Extra", 8) {
				conditions.MarkTrue(status.Parent(ctx, route.Spec.ParentRefs[0]), name, "Set", "")
			}
			return attaches("a", nil)(ctx, route)
		}), "at most 8")
	}
	reconcile()
	l.WantAtRest(l.Object, reconcile)
	l.Want("stored", attached("b", theirs, 1)+"[a ours: Accepted=False/StatusRejected@1]")

	l.WantError(l.Reconcile(func(ctx context.Context, route route) error {
		route.Status.Parents = nil
		status.Parent(ctx, gatewayv1.ParentReference{Name: "c", SectionName: new(gatewayv1.SectionName("Not Valid"))})
		return nil
	}), "sectionName")
	l.Want("after a refused reference", attached("b", theirs, 1)+"[a ours: Accepted=False/StatusRejected@1]")
}

func TestEntriesComeToRest(t *testing.T) {
	t.Run("with an error in new words each time", func(t *testing.T) {
		l := lifeOf(newRig(t), "a")
		fail := func() { l.WantError(l.Reconcile(attaches("a", fmt.Errorf("request %d failed", rig.Serial.Add(1))))) }
		for range 4 {
			fail()
		}
		l.WantAtRest(l.Object, fail)
	})
	t.Run("on a server that rewords them", func(t *testing.T) {
		r := newRig(t)
		r.Admit(rig.Mutating(func(request *admission.Request) {
			entry := request.Object.Object["status"].(map[string]any)["parents"].([]any)[0].(map[string]any)
			entry["conditions"].([]any)[0].(map[string]any)["message"] = "reworded"
		}))
		l := lifeOf(r, "a")
		for range 3 {
			l.Sent()
			l.Must(l.Reconcile(attaches("a", nil)))
		}
		l.WantSent()
		l.Want("stored", attached("a", ours, 1))
	})
}

func TestFlushStoresEntriesButAcceptsAndRemovesNone(t *testing.T) {
	l := lifeOf(newRig(t), "a1")
	l.Must(l.Reconcile(attaches("a", nil)))
	l.Patch(l.Object, `{"spec":{"parentRefs":[{"name":"a2"}]}}`)
	l.Must(l.Reconcile(func(ctx context.Context, route route) error {
		parent := status.Parent(ctx, route.Spec.ParentRefs[0])
		conditions.MarkFalse(parent, "ResolvedRefs", "Resolving", "")
		l.Must(status.Flush(ctx))
		l.Want("flushed", "[a1 ours: Accepted=Unknown/Stale@2 ResolvedRefs=True/Resolved@1][a2 ours: Accepted=False/Resolving@2 ResolvedRefs=False/Resolving@2]")
		conditions.MarkTrue(parent, "ResolvedRefs", "Resolved", "")
		return nil
	}))
	l.Want("at the end", attached("a2", ours, 2))
}

func TestFunctionMayOwnTheSummaryOfEachEntry(t *testing.T) {
	l := lifeOf(newRig(t), "a", "b")
	l.Options.Parents.Conditions = conditions.NewSet("Accepted").WithOwnSummary()
	accepts := func(err error) func(context.Context, route) error {
		return func(ctx context.Context, route route) error {
			conditions.MarkTrue(status.Parent(ctx, route.Spec.ParentRefs[0]), "Accepted", "Accepted", "")
			conditions.MarkFalse(status.Parent(ctx, route.Spec.ParentRefs[1]), "Accepted", "NotAllowedByListeners", "")
			return err
		}
	}
	l.Step("success", accepts(nil), nil, "[a ours: Accepted=True/Accepted@1][b ours: Accepted=False/NotAllowedByListeners@1]")
	l.Options.TolerateErrorsFor = time.Hour
	l.Restart()
	l.Must(l.Reconcile(accepts(nil)))
	l.WantError(l.Reconcile(accepts(rig.ErrBoom)))
	l.Want("a brief error", "[a ours: Accepted=True/Accepted@1][b ours: Accepted=False/NotAllowedByListeners@1]")
	l.Restart()
	l.Step("an error", accepts(rig.ErrBoom), rig.ErrBoom, "[a ours: Accepted=False/ReconcileFailed@1][b ours: Accepted=False/NotAllowedByListeners@1]")
}

func TestReferencesToOneParentShareAnEntry(t *testing.T) {
	l := lifeOf(newRig(t), "a")
	l.Show = func(route route) (text string) {
		for _, entry := range route.Status.Parents {
			text += fmt.Sprint(*entry.ParentRef.Kind, entry.ParentRef.Namespace != nil, entry.ParentRef.Port != nil, len(entry.Conditions), " ")
		}
		return text
	}
	reports := func(refs ...gatewayv1.ParentReference) func(context.Context, route) error {
		return func(ctx context.Context, _ route) error {
			for _, ref := range refs {
				status.Parent(ctx, ref)
			}
			return nil
		}
	}
	short, long := gatewayv1.ParentReference{Name: "a"}, gatewayv1.ParentReference{Name: "a", Namespace: new(gatewayv1.Namespace("default")), Kind: new(gatewayv1.Kind("Gateway"))}
	l.Step("with and without defaults", reports(short, long), nil, "Gatewayfalse false 2 ")
	l.Step("spelt in another way", reports(long), nil, "Gatewaytrue false 2 ")
	service := gatewayv1.ParentReference{Name: "a", Group: new(gatewayv1.Group("")), Kind: new(gatewayv1.Kind("Service"))}
	l.Step("other parents", reports(long, service, gatewayv1.ParentReference{Name: "a", Port: new(gatewayv1.PortNumber(80))}), nil,
		"Gatewaytrue false 2 Servicefalse false 2 Gatewayfalse true 2 ")
}

func TestMisuseOfEntriesFailsTheReconcileAndNamesTheFix(t *testing.T) {
	for want, f := range map[string]func(context.Context, route) error{
		"mark conditions on what status.Parent returns": func(_ context.Context, route route) error {
			route.Status.Parents[0].Conditions[0].Reason = "ByHand"
			return nil
		},
		"in place of a status update": func(ctx context.Context, route route) error {
			entry := *route.Status.Parents[0].DeepCopy()
			entry.ParentRef.Name = "b"
			route.Status.Parents = append(route.Status.Parents, entry)
			return rig.Admin.Status().Update(ctx, route)
		},
		"give a reference from the spec": func(ctx context.Context, route route) error { status.Parent(ctx, route); return nil },
		"not from a running reconcile": func(_ context.Context, route route) error {
			status.Parent(context.Background(), route.Spec.ParentRefs[0]) //nolint:contextcheck // the mistake under test
			return nil
		},
		"marked Accepted as False": func(ctx context.Context, route route) error {
			conditions.MarkFalse(status.Parent(ctx, route.Spec.ParentRefs[0]), "Accepted", "NotAllowedByListeners", "")
			return nil
		},
	} {
		t.Run(want, func(t *testing.T) {
			l := lifeOf(newRig(t), "a")
			l.Must(l.Reconcile(attaches("a", nil)))
			l.WantError(l.Reconcile(f), want)
			accepted := rig.Stored(l.Rig, l.Object).Status.Parents[0].Conditions[0]
			l.Equal("Accepted, and whether it names the fix", []any{accepted.Status, strings.Contains(accepted.Message, want)}, []any{metav1.ConditionFalse, true})
		})
	}
	t.Run("no option", func(t *testing.T) {
		l := lifeOf(newRig(t), "a")
		l.Options = status.Options[route]{}
		err := l.Reconcile(attaches("a", nil))
		l.WantError(err, "set Options.Parents")
		l.Equal("it is a panic", errors.Is(err, rig.ErrPanicked), true)
	})
}

func TestPolicyHasEntriesForItsAncestors(t *testing.T) {
	type policy = *gatewayv1.BackendTLSPolicy
	r := newRig(t)
	obj := rig.Create(r, &gatewayv1.BackendTLSPolicy{Spec: gatewayv1.BackendTLSPolicySpec{
		TargetRefs: []gatewayv1.LocalPolicyTargetReferenceWithSectionName{{LocalPolicyTargetReference: gatewayv1.LocalPolicyTargetReference{Kind: "Service", Name: "shop"}}},
		Validation: gatewayv1.BackendTLSPolicyValidation{Hostname: "shop.example.com", WellKnownCACertificates: new(gatewayv1.WellKnownCACertificatesSystem)},
	}})
	typed := &rig.Life[policy]{Rig: r, Object: obj, Options: status.Options[policy]{Parents: optionsOf(ours).Parents}, Show: func(p policy) (text string) {
		for _, entry := range p.Status.Ancestors {
			text += showEntry(entry.AncestorRef, entry.ControllerName, entry.Conditions)
		}
		return text
	}}
	typed.Step("typed", func(ctx context.Context, _ policy) error { return attaches("a", nil)(ctx, routeTo("a")) }, nil, attached("a", ours, 1))

	u := r.Unstructured(obj)
	untyped := &rig.Life[rig.Untyped]{Rig: r, Object: u, Options: status.Options[rig.Untyped]{
		GroupVersionKind: u.GroupVersionKind(), Parents: status.Parents{Controller: theirs, Conditions: entrySet, Field: "ancestors"},
	}}
	for range 2 {
		r.Sent()
		r.Must(untyped.Reconcile(func(ctx context.Context, _ rig.Untyped) error {
			conditions.MarkTrue(status.Parent(ctx, map[string]any{"name": "b"}), "ResolvedRefs", "Resolved", "")
			return nil
		}))
	}
	r.WantSent()
	typed.Want("unstructured", attached("a", ours, 1)+attached("b", theirs, 1))
}
