package crashtest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestEveryWriteVerbGetsEveryFault(t *testing.T) {
	d := func() *appsv1.Deployment { return &appsv1.Deployment{ObjectMeta: named("d")} }
	merge := func(s string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(s)) }
	s := scenario(func(ctx context.Context, c client.Client, _ *Widget) (reconcile.Result, error) {
		scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 2}}
		status := appsapply.Deployment("d", "default").WithStatus(appsapply.DeploymentStatus().WithReplicas(2))
		return done(errors.Join(
			client.IgnoreAlreadyExists(c.Create(ctx, d())),
			c.Update(ctx, &corev1.Secret{ObjectMeta: named("s"), StringData: map[string]string{"k": "v"}}),
			c.Patch(ctx, d(), merge(`{"metadata":{"labels":{"a":"b"}}}`)),
			c.Apply(ctx, appsapply.Deployment("d", "default").WithSpec(appsapply.DeploymentSpec().WithPaused(true)), client.FieldOwner("me")),
			c.SubResource("scale").Update(ctx, d(), client.WithSubResourceBody(scale)),
			c.Status().Update(ctx, &corev1.Service{ObjectMeta: named("svc")}),
			c.Status().Patch(ctx, d(), merge(`{"status":{"readyReplicas":1}}`)),
			c.Status().Apply(ctx, status, client.FieldOwner("me")),
			client.IgnoreNotFound(c.SubResource("eviction").Create(ctx, &corev1.Pod{ObjectMeta: named("p")}, &policyv1.Eviction{})),
			client.IgnoreNotFound(c.Delete(ctx, &corev1.ConfigMap{ObjectMeta: named("one")})),
			c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace("default")),
			c.Create(ctx, &corev1.Secret{ObjectMeta: named("dry")}, client.DryRunAll),
		))
	})
	s.Objects = append(s.Objects, &corev1.Secret{ObjectMeta: named("s")}, &corev1.Service{ObjectMeta: named("svc")},
		&corev1.Pod{ObjectMeta: named("p")}, &corev1.ConfigMap{ObjectMeta: named("one")}, &corev1.ConfigMap{ObjectMeta: named("two")})
	// After a failed create, the apply makes the Deployment in fewer generations.
	s.Normalize = func(u *unstructured.Unstructured) { u.SetGeneration(0) }
	s.Expect = func(ctx context.Context, r client.Reader) error {
		got, secret, maps, pods := d(), &corev1.Secret{}, &corev1.ConfigMapList{}, &corev1.PodList{}
		err := errors.Join(r.Get(ctx, client.ObjectKeyFromObject(got), got), r.List(ctx, maps), r.List(ctx, pods),
			r.Get(ctx, client.ObjectKey{Namespace: "default", Name: "s"}, secret))
		summary := fmt.Sprint(got.Labels, got.Spec.Paused, *got.Spec.Replicas, got.Status.Replicas, got.Status.ReadyReplicas, secret.Data, len(maps.Items), len(pods.Items))
		if want := "map[a:b] true 2 2 1 map[k:[118]] 0 0"; err == nil && summary != want {
			err = fmt.Errorf("got %s, want %s", summary, want)
		}
		return err
	}
	s.Skip = crashtest.Pairs
	report := crashtest.Run(t, s)
	want := map[crashtest.Faults]crashtest.Coverage{
		crashtest.Crashes: {Ran: 22}, crashtest.FailedWrites: {Ran: 11}, crashtest.LostReplies: {Ran: 11},
		crashtest.StaleReads: {}, crashtest.StaleRestarts: {}, crashtest.Orders: {},
		crashtest.Interleavings: {}, crashtest.StepTiming: {}, crashtest.LongOutages: {}, crashtest.LastingErrors: {Ran: 11},
	}
	if diff := cmp.Diff(want, report.Coverage); diff != "" || !strings.Contains(report.String(), "skipped: pairs") {
		t.Errorf("%v\n%s", report, diff)
	}
}

func TestNothingOfADeadProcessLands(t *testing.T) {
	var reached []string
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.Note != "" {
			return done(nil)
		}
		detached := context.WithoutCancel(ctx)
		defer func() {
			_ = crashtest.SideEffect(detached, crashtest.Effect{Name: "deferred"}, func() error {
				reached = append(reached, "effect")
				return nil
			})
		}()
		defer func() {
			_ = recover()
			_ = c.Create(detached, &corev1.Secret{ObjectMeta: named("deferred")})
		}()
		var workers sync.WaitGroup
		workers.Go(func() {
			w.Status.Note = "written"
			_ = c.Status().Update(ctx, w)
			reached = append(reached, "after the write")
		})
		workers.Wait()
		return done(nil)
	})
	s.Reset = func() { reached = nil }
	s.Replay = "crash-after:1"
	failure := mustFail(t, s, crashtest.Diverged, "Secret default/deferred")
	if len(reached) > 0 || strings.Contains(failure.Timeline, "Secret") {
		t.Errorf("a dead process reached %q:\n%v", reached, &failure)
	}
}

func TestReadsPastTheCacheAreNeverStale(t *testing.T) {
	stale := map[string]bool{}
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := setReady(ctx, c, w, true); err != nil {
			return done(err)
		}
		key, cached, live, status := client.ObjectKeyFromObject(w), &Widget{}, &Widget{}, &Widget{}
		err := errors.Join(c.Get(ctx, key, cached), c.SubResource("status").Get(ctx, widget(), status),
			crashtest.APIReader(client.NewNamespacedClient(c, "default")).Get(ctx, key, live))
		for name, got := range map[string]*Widget{"cache": cached, "APIReader": live, "status": status} {
			if got.ResourceVersion != w.ResourceVersion {
				stale[name] = true
			}
		}
		return done(err)
	})
	crashtest.Run(t, s)
	if diff := cmp.Diff(map[string]bool{"cache": true}, stale); diff != "" {
		t.Error(diff)
	}

	clear(stale)
	s.Uncached = []client.Object{&Widget{}}
	if crashtest.Run(t, s); len(stale) > 0 {
		t.Errorf("an uncached kind was stale: %v", stale)
	}
}

func TestWaitingForTheCacheEnds(t *testing.T) {
	var longest time.Duration
	crashtest.Run(t, scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		err := setReady(ctx, c, w, true)
		for start, cached := time.Now(), widget(); err == nil && cached.ResourceVersion != w.ResourceVersion; time.Sleep(50 * time.Millisecond) {
			longest = max(longest, time.Since(start))
			err = c.Get(ctx, client.ObjectKeyFromObject(w), cached)
		}
		return done(err)
	}))
	if longest.Truncate(time.Second) != 30*time.Second {
		t.Errorf("the longest wait was %v", longest)
	}
}

func TestRandomStateIsReportedUntilItIsHidden(t *testing.T) {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.Note == "" {
			w.Status.Note = "token " + rand.Text()
		}
		return done(c.Status().Update(ctx, w))
	})
	mustFail(t, s, crashtest.Nondeterministic, "status.note of Widget default/a")

	masked := s
	masked.Masks = []*regexp.Regexp{regexp.MustCompile(`token \w+`)}
	crashtest.Run(t, masked)

	s.Normalize = func(u *unstructured.Unstructured) { unstructured.RemoveNestedField(u.Object, "status", "note") }
	crashtest.Run(t, s)
	s.Normalize = func(u *unstructured.Unstructured) { u.Object = nil }
	crashtest.Run(t, s)
}

func TestTheStateBeforeEachStepIsComparedToo(t *testing.T) {
	s := statusAfterFinalizer(false)
	s.Steps = []crashtest.Step{crashtest.Edit(widget(), func(w *Widget) { w.Finalizers = nil })}
	mustFail(t, s, crashtest.Diverged, "before step 1 (edit a)")
}

func TestRepeatableThingsMayRepeatButNotGoMissing(t *testing.T) {
	s := generatedChild(false)
	s.Repeatable = []client.Object{&corev1.ConfigMap{}}
	crashtest.Run(t, s)

	notify := func(ctx context.Context) error {
		return crashtest.SideEffect(ctx, crashtest.Effect{Name: "notify", Repeatable: true}, func() error { return nil })
	}
	crashtest.Run(t, scenario(func(ctx context.Context, _ client.Client, _ *Widget) (reconcile.Result, error) {
		return done(notify(ctx))
	}))
	mustFail(t, scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if len(w.Status.Conditions) > 0 {
			return done(nil)
		}
		if err := setReady(ctx, c, w, true); err != nil {
			return done(err)
		}
		return done(notify(ctx))
	}), crashtest.Diverged, `"notify" has not happened`)
}

func TestADuplicateCountsEvenIfItIsRemoved(t *testing.T) {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		var pods corev1.PodList
		if err := c.List(ctx, &pods); err != nil || len(pods.Items) == 1 {
			return done(err)
		}
		if len(pods.Items) > 1 {
			return done(c.Delete(ctx, &pods.Items[0]))
		}
		return reconcile.Result{RequeueAfter: time.Second}, createOwned(ctx, c, w, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "p-"}})
	}, crashtest.Owns(&corev1.Pod{}))
	if failure := mustFail(t, s, crashtest.Duplicated, "of kind Pod"); failure.Diff != "" {
		t.Errorf("the states should be equal:\n%s", failure.Diff)
	}
}

func TestMappedWatchesIndexesAndUnstructuredObjects(t *testing.T) {
	gadget := func(name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.org/v1", "kind": "Gadget",
			"metadata": map[string]any{"namespace": "default", "name": name}, "spec": map[string]any{"source": name, "weight": 1},
		}}
	}
	gadgets := func(ctx context.Context, r client.Reader, opts ...client.ListOption) ([]unstructured.Unstructured, error) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(gadget("").GroupVersionKind().GroupVersion().WithKind("GadgetList"))
		err := r.List(ctx, list, opts...)
		return list.Items, err
	}
	users := func(ctx context.Context, c client.Client, source client.Object) (requests []reconcile.Request) {
		found, _ := gadgets(ctx, c, client.MatchingFields{"source": source.GetName()})
		for _, g := range found {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&g)})
		}
		return requests
	}
	source := &corev1.ConfigMap{ObjectMeta: named("b"), Data: map[string]string{"v": "old"}}
	s := crashtest.Scenario{
		Objects: []client.Object{gadget("a"), gadget("b"), source},
		Indexes: []crashtest.Index{{Object: gadget(""), Field: "source", Extract: func(o client.Object) []string { return []string{o.GetName()} }}},
		Controllers: []crashtest.Controller{{For: gadget(""), New: func(c client.Client) (reconcile.Reconciler, error) {
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				g, source := gadget(""), &corev1.ConfigMap{}
				if err := errors.Join(c.Get(ctx, req.NamespacedName, g), client.IgnoreNotFound(c.Get(ctx, req.NamespacedName, source))); err != nil {
					return done(err)
				}
				g.Object["status"] = map[string]any{"v": source.Data["v"]}
				return done(c.Status().Update(ctx, g))
			}), nil
		}}},
		Steps: []crashtest.Step{crashtest.Edit(source, func(m *corev1.ConfigMap) { m.Data["v"] = "new" })},
		Expect: func(ctx context.Context, r client.Reader) error {
			found, err := gadgets(ctx, r)
			if got := fmt.Sprint(found[0].Object["status"], found[1].Object["status"]); got != "map[v:] map[v:new]" {
				return errors.New(got)
			}
			return err
		},
		Limits: crashtest.Limits{Pairs: 20},
	}
	mustFail(t, s, crashtest.LostWakeUp, "status.v of Gadget default/b")
	for _, watch := range []crashtest.Watch{
		crashtest.Mapped(&corev1.ConfigMap{}, users),
		crashtest.Handled(&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}, &handler.EnqueueRequestForObject{}),
	} {
		s.Controllers[0].Watches = []crashtest.Watch{watch}
		crashtest.Run(t, s)
	}
}

func TestBoundsAreSeededAndReported(t *testing.T) {
	explore := func(seed uint64, limits crashtest.Limits) (*crashtest.Report, []string) {
		var runs []string
		s := orderDependent(true)
		s.Seed, s.Limits = seed, limits
		s.Reset = func() { runs = append(runs, "") }
		s.Invariants = []crashtest.Invariant{crashtest.InvariantFunc(func(_ context.Context, s *crashtest.State) error {
			if _, after := s.Written(); after != nil {
				runs[len(runs)-1] += fmt.Sprint(after.GetKind(), time.Now().Nanosecond(), " ")
			}
			return nil
		})}
		return crashtest.Run(t, s), runs
	}
	all, _ := explore(0, crashtest.Limits{Pairs: math.MaxInt, Orders: math.MaxInt})
	few, first := explore(1, crashtest.Limits{Pairs: 10, Orders: 2})
	_, again := explore(1, crashtest.Limits{Pairs: 10, Orders: 2})
	_, other := explore(2, crashtest.Limits{Pairs: 10, Orders: 2})
	if !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Error("the seed, and it alone, should choose the runs")
	}
	pairs, orders := all.Coverage[crashtest.Pairs], few.Coverage[crashtest.Orders]
	if want := (crashtest.Coverage{Ran: 10, CutOff: pairs.Ran - 10}); pairs.CutOff != 0 || few.Coverage[crashtest.Pairs] != want || orders.Ran != 2 || orders.CutOff == 0 {
		t.Errorf("unbounded: %v\nbounded: %v", all, few)
	}
	if few.Runs != len(first) {
		t.Errorf("reported %d runs of %d", few.Runs, len(first))
	}
}

func TestSkippingEverythingFails(t *testing.T) {
	s := scenario(becomesReady)
	s.Skip = only(0)
	mustFail(t, s, crashtest.NothingExplored, "Scenario.Skip")
}

func TestBadScenariosNameTheirMistake(t *testing.T) {
	for want, spoil := range map[string]func(*crashtest.Scenario){
		"no Controllers":                func(s *crashtest.Scenario) { s.Controllers = nil },
		"StandIns[0] has no New":        func(s *crashtest.Scenario) { s.StandIns = []crashtest.Controller{{}} },
		"neither For nor Watches":       func(s *crashtest.Scenario) { s.Controllers[0].For = nil },
		"make it with Owns":             func(s *crashtest.Scenario) { s.Controllers[0].Watches = []crashtest.Watch{{}} },
		"must be in Scenario.Scheme":    func(s *crashtest.Scenario) { s.Scheme = nil },
		"Objects[0]: the object is nil": func(s *crashtest.Scenario) { s.Objects[0] = (*Widget)(nil) },
		"spec.size: Invalid value": func(s *crashtest.Scenario) {
			s.Objects[0] = &Widget{ObjectMeta: named("a"), Spec: WidgetSpec{Size: -1}}
		},
		"storing Objects[1]":             func(s *crashtest.Scenario) { s.Objects = append(s.Objects, widget()) },
		"an empty namespace":             func(s *crashtest.Scenario) { s.Objects[0].SetNamespace("") },
		"nowhere.yaml":                   func(s *crashtest.Scenario) { s.CRDFiles = []string{"nowhere.yaml"} },
		"holds no CustomResource":        func(s *crashtest.Scenario) { s.CRDFiles = []string{t.TempDir()} },
		"Steps[0] needs a Do":            func(s *crashtest.Scenario) { s.Steps = []crashtest.Step{{}} },
		"Indexes[0] needs":               func(s *crashtest.Scenario) { s.Indexes = []crashtest.Index{{Object: &Widget{}}} },
		"a nil among":                    func(s *crashtest.Scenario) { s.Invariants = []crashtest.Invariant{nil} },
		"may be negative":                func(s *crashtest.Scenario) { s.Limits.Pairs = -1 },
		`"crash:1" is no fault`:          func(s *crashtest.Scenario) { s.Replay = "crash:1" },
		`"fail:1:2" is no fault`:         func(s *crashtest.Scenario) { s.Replay = "fail:1:2" },
		"token is from another scenario": func(s *crashtest.Scenario) { s.Replay = "fail:99" },
		`"order:1:9" had struck`: func(s *crashtest.Scenario) {
			s.Objects, s.Replay = append(s.Objects, &Widget{ObjectMeta: named("b")}), "order:1:9"
		},
		`Nope" had struck`: func(s *crashtest.Scenario) { s.Replay = "stale-restart:1:5:Nope" },
		"would refuse the CRD": func(s *crashtest.Scenario) {
			s.CRDFiles, s.CRDs = nil, []*apiextensionsv1.CustomResourceDefinition{{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "example.com", Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: "v1", Served: true}},
			}}}
		},
		"widget: no credentials": func(s *crashtest.Scenario) {
			s.Controllers[0].New = func(client.Client) (reconcile.Reconciler, error) { return nil, errors.New("no credentials") }
		},
	} {
		s := scenario(becomesReady)
		spoil(&s)
		_, err := crashtest.Explore(t.Context(), s)
		if err == nil || errors.As(err, new(*crashtest.Failure)) || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestAReconcilerKeptAcrossACrashIsReported(t *testing.T) {
	var kept reconcile.Reconciler
	s := scenario(becomesReady)
	build := s.Controllers[0].New
	s.Reset = func() { kept = nil }
	s.Controllers[0].New = func(c client.Client) (_ reconcile.Reconciler, err error) {
		if kept == nil {
			kept, err = build(c)
		}
		return kept, err
	}
	mustFail(t, s, crashtest.Unexpected, "from before a crash")
}

func TestCancellingStopsTheSearch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := scenario(becomesReady)
	s.Reset = cancel
	if report, err := crashtest.Explore(ctx, s); !errors.Is(err, context.Canceled) || report.Runs != 1 {
		t.Errorf("got %v after %d runs", err, report.Runs)
	}
}

type recorder struct{ fatal string }

func (*recorder) Helper()                             {}
func (*recorder) Logf(string, ...any)                 {}
func (r *recorder) Fatalf(format string, args ...any) { r.fatal = fmt.Sprintf(format, args...) }

func TestRunFailsTheTestWithTimelineDiffTokenAndCoverage(t *testing.T) {
	var r recorder
	crashtest.Run(&r, statusAfterFinalizer(false))
	for _, want := range []string{"3.       1ms  >>> CRASH", "+ (absent)", `Replay to "crash-after:1"`, "crashes:", "failed"} {
		if !strings.Contains(r.fatal, want) {
			t.Errorf("the output lacks %q:\n%s", want, r.fatal)
		}
	}
}
