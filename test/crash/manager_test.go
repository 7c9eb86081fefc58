package crash

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

type userAction = func(context.Context, client.Client) error

// wakingChange is something that a user does, and all the passes that follow, also from the operator's own writes.
type wakingChange struct {
	name  string
	do    userAction
	wakes string
}

const wokenAtStart = "audit:a audit:notice-of-a audit:notice-of-b widget:a widget:b"

// Of the widgets, only a is audited at first. Both a and c use the source "shared".
func wakingChanges(o *broadOperator) []wakingChange {
	a, b, c := &v1.Widget{ObjectMeta: named("a")}, &v1.Widget{ObjectMeta: named("b")}, sourcedWidget("c", "shared")
	part, spare := &v1.Part{ObjectMeta: named("a")}, &v1.Part{ObjectMeta: named("spare")}
	shared, other := &v1.Plain{ObjectMeta: named("shared")}, &v1.Plain{ObjectMeta: named("other"), Spec: v1.Spec{Size: 7}}
	global, bare := globalOf("global", "a"), &v1.Bare{ObjectMeta: named("b")}
	return []wakingChange{
		{"create", creating(c), "audit:notice-of-c widget:c"},
		{"spec edit", patching(b, `{"spec":{"size":2}}`), "audit:notice-of-b widget:b"},
		{"spec edit, audited", patching(a, `{"spec":{"size":2}}`), "audit:a audit:notice-of-a widget:a"},
		{"status edit", patchingStatus(b, `{"status":{"phase":"Blue"}}`), ""},
		{"status edit, audited", patchingStatus(a, `{"status":{"phase":"Green"}}`), "audit:a"},
		{"update that changes nothing", crashtest.Edit(a, func(*v1.Widget) {}).Do, ""},
		{"update of a child that changes nothing", crashtest.Edit(part, func(*v1.Part) {}).Do, ""},
		{"other label", patching(b, `{"metadata":{"labels":{"colour":"blue"}}}`), ""},
		{"label that selects", patching(b, `{"metadata":{"labels":{"audited":"true"}}}`), "audit:b"},
		{"label removed", patching(b, `{"metadata":{"labels":{"audited":null}}}`), ""},
		{"child edit", patching(part, `{"spec":{"size":9}}`), "widget:a"},
		{"child label", patching(part, `{"metadata":{"labels":{"colour":"red"}}}`), "widget:a"},
		{"child deleted", deleting(part), "widget:a"},
		{"child with no owner", creating(spare), ""},
		{"owner that is no controller", owning(spare, b, false), ""},
		{"adoption", owning(spare, c, true), "widget:c"},
		{"change of owner", owning(spare, b, true), "widget:b widget:c"},
		{"owner removed", patching(spare, `{"metadata":{"ownerReferences":null}}`), "widget:b"},
		{"source edit", patching(shared, `{"spec":{"size":5}}`), "audit:a widget:a widget:c"},
		{"source created", creating(other), "widget:b"},
		{"indexed field edit", patching(c, `{"spec":{"data":{"source":"other"}}}`), "audit:notice-of-c widget:c"},
		{"source status edit", patchingStatus(other, `{"status":{"phase":"Old"}}`), "widget:b widget:c"},
		{"source deleted", deleting(shared), "audit:a widget:a"},
		{"metadata watch: create", creating(global), "audit:a widget:a"},
		{"metadata watch: spec edit", patching(global, `{"spec":{"size":3}}`), "widget:a"},
		{"metadata watch: label edit", patching(global, `{"metadata":{"labels":{"widget":"b"}}}`), "audit:a widget:a widget:b"},
		{"metadata watch: delete", deleting(global), "widget:b"},
		{"unstructured watch: create", creating(bare), "widget:b"},
		{"unstructured watch: edit", patching(bare, `{"spec":{"size":4}}`), "widget:b"},
		{"unstructured watch: no such widget", creating(&v1.Bare{ObjectMeta: named("nobody")}), "widget:nobody"},
		{"channel", func(ctx context.Context, _ client.Client) error { return o.notify(ctx, "c") }, "audit:c"},
		{"foreign finalizer", patching(c, `{"metadata":{"finalizers":["example.com/part","example.com/other"]}}`), ""},
		{"deletion that is held", deleting(c), "widget:c"},
		{"deletion that is released", patching(c, `{"metadata":{"finalizers":null}}`), "widget:c"},
		{"deletion, audited", deleting(a), "audit:a widget:a"},
	}
}

func broadObjects() []client.Object {
	a := sourcedWidget("a", "shared")
	a.Labels = map[string]string{auditedLabel: "true"}
	return []client.Object{a, sourcedWidget("b", "other"), &v1.Plain{ObjectMeta: named("shared"), Spec: v1.Spec{Size: 1}}}
}

func TestSetupIsWokenAsUnderARealManager(t *testing.T) {
	want := []string{"start: " + wokenAtStart}
	for _, change := range wakingChanges(nil) {
		want = append(want, change.name+": "+change.wakes)
	}
	actual := underRealManager(t)
	if diff := cmp.Diff(want, actual.Woken); diff != "" {
		t.Errorf("(-want +real manager):\n%s", diff)
	}
	for name, config := range map[string]*rest.Config{"in memory": nil, "on the server": server.Config} {
		if diff := cmp.Diff(actual, underCrashtest(t, config)); diff != "" {
			t.Errorf("(-real manager +crashtest %s):\n%s", name, diff)
		}
	}

	end := actual.Objects[len(actual.Objects)-1]
	wantStatus := fields{"observedGeneration": int64(2), "phase": "Blue", "details": fields{"source": "7", "bare": "map[size:4]", "globals": "0"}}
	if diff := cmp.Diff(wantStatus, end["Widget b"]["status"]); diff != "" || len(end) != 6 {
		t.Errorf("the end state is %v\n%s", end, diff)
	}
}

func TestASetupGetsTheSameReportOnARealServer(t *testing.T) {
	a := sourcedWidget("a", "shared")
	a.Labels, a.Finalizers = map[string]string{auditedLabel: "true"}, []string{broadFinalizer}
	s := crashtest.Scenario{
		Scheme: v1.NewScheme(), CRDs: v1.CRDs(), Objects: []client.Object{a}, Setup: (&broadOperator{passes: newPassLog()}).setup,
		Steps: []crashtest.Step{crashtest.Delete(a)}, Limits: crashtest.Limits{Pairs: 5, Orders: 5, Interleavings: 5},
		Expect: func(ctx context.Context, r client.Reader) error {
			if left, err := storedObjects(ctx, r); err != nil || len(left) > 0 {
				return errors.Join(fmt.Errorf("left behind: %v", left), err)
			}
			return nil
		},
	}
	memory := crashtest.Run(t, s)
	s.Config = server.Config
	if diff := cmp.Diff(memory.String(), crashtest.Run(t, s).String()); diff != "" {
		t.Errorf("(-memory +real):\n%s", diff)
	}
	for class := crashtest.Crashes; class <= crashtest.LastingErrors; class <<= 1 {
		if memory.Coverage[class].Ran == 0 {
			t.Errorf("no run had %s", class)
		}
	}
}

// wakeHistory has an entry for the start, and one for each change.
type wakeHistory struct {
	Woken   []string
	Objects []map[string]fields
}

func (h *wakeHistory) add(ctx context.Context, r client.Reader, change string, passes *passLog) error {
	woken, errPasses := passes.take()
	objects, err := storedObjects(ctx, r)
	h.Woken, h.Objects = append(h.Woken, change+": "+woken), append(h.Objects, objects)
	return errors.Join(errPasses, err)
}

func underCrashtest(t *testing.T, config *rest.Config) (h wakeHistory) {
	t.Helper()
	o := &broadOperator{}
	s := crashtest.Scenario{
		Scheme: v1.NewScheme(), CRDs: v1.CRDs(), Objects: broadObjects(), Setup: o.setup, Replay: "clean", Config: config,
		Reset: func() { h, o.passes = wakeHistory{}, newPassLog() },
	}
	// A step that waited for the system to settle would have everything reconciled once more.
	step := func(name string, do userAction) {
		s.Steps = append(s.Steps, crashtest.Step{Name: name, After: time.Second, Do: do})
	}
	look := func(name string) {
		step("look", func(ctx context.Context, c client.Client) error { return h.add(ctx, c, name, o.passes) })
	}
	look("start")
	for _, change := range wakingChanges(o) {
		step(change.name, change.do)
		look(change.name)
	}
	if _, err := crashtest.Explore(t.Context(), s); err != nil {
		t.Fatal(err)
	}
	return h
}

func underRealManager(t *testing.T) (h wakeHistory) {
	t.Helper()
	must := func(what string, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", what, err)
		}
	}
	c, o := directClient(t), &broadOperator{passes: newPassLog()}
	defer func() { must("cleaning up", removeBroadKinds(t.Context(), c)) }()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, obj := range broadObjects() {
		must("creating the objects", c.Create(ctx, obj))
	}

	mgr, err := manager.New(server.Config, manager.Options{
		Scheme: v1.NewScheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must("making the manager", err)
	must("setup", o.setup(mgr))
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	defer func() {
		cancel()
		must("the manager", <-stopped)
	}()

	look := func(name string) {
		must(name, o.awaitRest(ctx, c))
		must(name, h.add(ctx, c, name, o.passes))
	}
	look("start")
	for _, change := range wakingChanges(o) {
		must(change.name, change.do(ctx, c))
		look(change.name)
	}
	return h
}

func listBroadKinds(ctx context.Context, r client.Reader) (all []unstructured.Unstructured, _ error) {
	for _, kind := range []string{"Widget", "Part", "Plain", "Global", "Bare"} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(v1.GroupVersion.WithKind(kind + "List"))
		if err := r.List(ctx, list); err != nil {
			return nil, err
		}
		all = append(all, list.Items...)
	}
	return all, nil
}

func removeBroadKinds(ctx context.Context, c client.Client) error {
	all, err := listBroadKinds(ctx, c)
	for _, u := range all {
		if len(u.GetFinalizers()) > 0 {
			err = errors.Join(err, patching(&u, `{"metadata":{"finalizers":null}}`)(ctx, c))
		}
		err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, &u)))
	}
	return err
}

// storedObjects leaves out the sentinels, and what differs from one server or client to the next.
func storedObjects(ctx context.Context, r client.Reader) (map[string]fields, error) {
	all, err := listBroadKinds(ctx, r)
	objects := map[string]fields{}
	for _, u := range all {
		if isSentinel(u.GetName()) {
			continue
		}
		for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(u.Object, "metadata", field)
		}
		if u.GetDeletionTimestamp() != nil {
			u.SetDeletionTimestamp(new(metav1.Unix(1, 0)))
		}
		owners := u.GetOwnerReferences()
		for i := range owners {
			owners[i].UID = ""
		}
		u.SetOwnerReferences(owners)
		objects[u.GetKind()+" "+u.GetName()] = u.Object
	}
	return objects, err
}

func sourcedWidget(name, source string) *v1.Widget {
	return &v1.Widget{ObjectMeta: named(name), Spec: v1.Spec{Size: 1, Data: map[string]string{"source": source}}}
}

func globalOf(name, widget string) *v1.Global {
	return &v1.Global{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{widgetLabel: widget}}}
}

func controlledBy(w *v1.Widget) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(w, v1.GroupVersion.WithKind("Widget"))}
}

func copyOf(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

func creating(obj client.Object) userAction {
	return func(ctx context.Context, c client.Client) error { return c.Create(ctx, copyOf(obj)) }
}

func deleting(obj client.Object) userAction { return crashtest.Delete(obj).Do }

func patching(obj client.Object, patch string) userAction {
	return func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, copyOf(obj), client.RawPatch(types.MergePatchType, []byte(patch)))
	}
}

func patchingStatus(obj client.Object, patch string) userAction {
	return func(ctx context.Context, c client.Client) error {
		return c.Status().Patch(ctx, copyOf(obj), client.RawPatch(types.MergePatchType, []byte(patch)))
	}
}

func owning(part *v1.Part, owner *v1.Widget, controls bool) userAction {
	return func(ctx context.Context, c client.Client) error {
		stored := &v1.Widget{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(owner), stored); err != nil {
			return err
		}
		return crashtest.Edit(part, func(p *v1.Part) {
			p.OwnerReferences = controlledBy(stored)
			p.OwnerReferences[0].Controller = &controls
		}).Do(ctx, c)
	}
}
