// Package core_test runs the guard, finalizers and markers on a real API server.
package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

var (
	server  *cluster.Cluster
	scheme  = v1.NewScheme()
	admin   client.Client
	serial  atomic.Int64
	errBoom = errors.New("boom")
)

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background()); err != nil {
		panic(err)
	}
	defer func() {
		if err := server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}()
	if err = server.InstallCRDs(context.Background(), v1.CRDs()...); err != nil {
		panic(err)
	}
	if admin, err = client.New(server.Config, client.Options{Scheme: scheme}); err != nil {
		panic(err)
	}
	m.Run()
}

// rig gives one test a client whose requests it can count and disturb. The
// client's cache is always fresh, and costs no request, unless it is frozen.
type rig struct {
	*testing.T
	client client.Client
	config *rest.Config
	name   string

	mutex    sync.Mutex
	requests []string
	fault    fault
	frozen   client.Object
}

// A fault handles a request such as "PATCH status". send passes it to the server.
type fault func(request string, send func() (*http.Response, error)) (*http.Response, error)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, config: rest.CopyConfig(server.Config), name: fmt.Sprintf("o%d", serial.Add(1))}
	r.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if !strings.Contains(req.URL.Path, "/"+r.name) {
				return next.RoundTrip(req)
			}
			request := req.Method
			if strings.HasSuffix(req.URL.Path, "/status") {
				request += " status"
			}
			r.mutex.Lock()
			r.requests = append(r.requests, request)
			fault := r.fault
			r.mutex.Unlock()
			if fault == nil {
				return next.RoundTrip(req)
			}
			response, err := fault(request, func() (*http.Response, error) { return next.RoundTrip(req) })
			if errors.Is(err, errHang) {
				select {
				case <-req.Context().Done():
				case <-time.After(time.Minute):
					r.Errorf("%s has no deadline", request)
				}
				return next.RoundTrip(req)
			}
			return response, err
		})
	})
	var err error
	r.client, err = client.New(r.config, client.Options{
		Scheme: scheme, Mapper: admin.RESTMapper(), Cache: &client.CacheOptions{Reader: rigCache{admin, r}, Unstructured: true},
	})
	r.must(err)
	return r
}

type rigCache struct {
	client.Reader
	rig *rig
}

func (c rigCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	if frozen := c.rig.frozen; frozen != nil {
		if u, ok := obj.(*unstructured.Unstructured); ok {
			u.Object = c.rig.unstructured(frozen).Object
		} else {
			fields.Replace(obj, frozen.DeepCopyObject().(client.Object))
		}
		return nil
	}
	return c.Reader.Get(ctx, key, obj, options...)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantError(err error, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			r.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func (r *rig) wantConflict(err error) {
	r.Helper()
	if !apierrors.IsConflict(err) || isTerminal(err) {
		r.Fatalf("got %v, want a conflict to retry", err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func isTerminal(err error) bool { return errors.Is(err, reconcile.TerminalError(nil)) }

// sent returns the requests since the last call.
func (r *rig) sent() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}

func (r *rig) wantSent(want ...string) {
	r.Helper()
	r.equal("requests", r.sent(), want)
}

func (r *rig) setFault(f fault) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.fault = f
}

// on applies f to the nth such request from now, or to all of them if n is 0.
func (r *rig) on(match string, n int, f func(send func() (*http.Response, error)) (*http.Response, error)) {
	count := 0
	r.setFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
		if request == match {
			if count++; n == 0 || n == count {
				return f(send)
			}
		}
		return send()
	})
}

func answer(code int) func(func() (*http.Response, error)) (*http.Response, error) {
	return func(func() (*http.Response, error)) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}, nil
	}
}

func loseReply(send func() (*http.Response, error)) (*http.Response, error) {
	if response, err := send(); err == nil {
		_ = response.Body.Close()
	}
	return nil, errors.New("the reply was lost")
}

var errHang = errors.New("the rig is to delay this request")

// hang delays a request until its deadline has passed.
func hang(func() (*http.Response, error)) (*http.Response, error) { return nil, errHang }

// after runs f just before the request reaches the server.
func after(f func()) func(func() (*http.Response, error)) (*http.Response, error) {
	return func(send func() (*http.Response, error)) (*http.Response, error) { f(); return send() }
}

func create[T client.Object](r *rig, obj T) T {
	r.Helper()
	obj.SetName(r.name)
	obj.SetLabels(map[string]string{"rig": r.name})
	if _, global := any(obj).(*v1.Global); !global {
		obj.SetNamespace("default")
	}
	r.must(admin.Create(r.Context(), obj))
	return obj
}

// stored returns the server's copy of obj.
func stored[T client.Object](r *rig, obj T) T {
	r.Helper()
	fresh := obj.DeepCopyObject().(T)
	r.must(admin.Get(r.Context(), client.ObjectKeyFromObject(obj), fresh))
	return fresh
}

func (r *rig) wantGone(obj client.Object) {
	r.Helper()
	if err := admin.Get(r.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)); !apierrors.IsNotFound(err) {
		r.Fatalf("the object is not gone: %v", err)
	}
}

// patch and patchStatus write as another party, and leave obj alone.
func (r *rig) patch(obj client.Object, patch string) {
	r.Helper()
	r.must(admin.Patch(r.Context(), obj.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (r *rig) patchStatus(obj client.Object, status string) {
	r.Helper()
	r.must(admin.Status().Patch(r.Context(), obj.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))))
}

func (r *rig) editSpec(obj client.Object) {
	r.Helper()
	r.patch(obj, fmt.Sprintf(`{"spec":{"size":%d}}`, serial.Add(1)))
}

func (r *rig) editStatus(w *v1.Widget, edit func(*v1.Widget)) {
	r.Helper()
	w = stored(r, w)
	edit(w)
	r.must(admin.Status().Update(r.Context(), w))
}

func (r *rig) delete(obj client.Object) {
	r.Helper()
	r.must(admin.Delete(r.Context(), obj))
}

func (r *rig) unstructured(obj client.Object) *unstructured.Unstructured {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	r.must(err)
	kind, err := admin.GroupVersionKindFor(obj)
	r.must(err)
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(kind)
	return u
}

func (r *rig) wantKstatus(obj client.Object, want kstatus.Status) {
	r.Helper()
	result, err := kstatus.Compute(stored(r, r.unstructured(obj)))
	r.must(err)
	r.equal("kstatus", result.Status, want)
}

// brief shows conditions as "Ready=True/Satisfied@1", in their order.
func brief(obj client.Object) string {
	var parts []string
	for _, c := range conditions.List(obj) {
		parts = append(parts, fmt.Sprintf("%s=%s/%s@%d", c.Type, c.Status, c.Reason, c.ObservedGeneration))
	}
	return strings.Join(parts, " ")
}

func (r *rig) wantStored(obj client.Object, want string) {
	r.Helper()
	if got := brief(stored(r, obj)); got != want {
		r.Errorf("stored conditions:\n got %s\nwant %s", got, want)
	}
}

func (r *rig) wantMessage(obj client.Object, conditionType string, parts ...string) {
	r.Helper()
	got := conditions.Get(stored(r, obj), conditionType).Stored.Message
	if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got, part) }) {
		r.Errorf("%s says %q, want %q in it", conditionType, got, parts)
	}
}

const ready = "Ready=True/Satisfied@1 Provisioned=True/Created@1"

func newGuard[T client.Object](r *rig, edits ...func(*status.Options[T])) *status.Guard[T] {
	r.Helper()
	options := status.Options[T]{Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Degraded"))}
	for _, edit := range edits {
		edit(&options)
	}
	guard, err := status.NewGuard(r.client, options)
	r.must(err)
	return guard
}

type (
	body    = func(context.Context, *v1.Widget) (reconcile.Result, error)
	options = status.Options[*v1.Widget]
)

func provision[T client.Object](_ context.Context, obj T) (reconcile.Result, error) {
	conditions.MarkTrue(obj, "Provisioned", "Created", "it exists")
	return reconcile.Result{}, nil
}

func returns(err error) body {
	return func(context.Context, *v1.Widget) (reconcile.Result, error) { return reconcile.Result{}, err }
}

// does turns a function into a body.
func does[T client.Object](f func(context.Context, T) error) func(context.Context, T) (reconcile.Result, error) {
	return func(ctx context.Context, obj T) (reconcile.Result, error) { return reconcile.Result{}, f(ctx, obj) }
}

// pass reconciles obj once, and returns a panic as an error.
func pass[T client.Object](r *rig, guard *status.Guard[T], obj T, body func(context.Context, T) (reconcile.Result, error)) (err error) {
	_, err = passIn(r.Context(), guard, obj, body)
	return err
}

var errPanicked = errors.New("panicked")

func passIn[T client.Object](ctx context.Context, guard *status.Guard[T], obj T, body func(context.Context, T) (reconcile.Result, error)) (result reconcile.Result, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v", errPanicked, value)
		}
	}()
	return guard.Wrap(body).Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
}

// readyWidget returns a guard and an object that it has made Ready.
func readyWidget(r *rig, edits ...func(*options)) (*status.Guard[*v1.Widget], *v1.Widget) {
	r.Helper()
	guard, w := newGuard(r, edits...), create(r, &v1.Widget{})
	r.must(pass(r, guard, w, provision))
	r.sent()
	return guard, stored(r, w)
}

// manage runs a real manager that sees only this rig's objects.
func (r *rig) manage(setup func(ctrl.Manager) error) {
	r.Helper()
	selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchLabels: map[string]string{"rig": r.name}})
	r.must(err)
	manager, err := ctrl.NewManager(r.config, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Cache: cache.Options{DefaultLabelSelector: selector},
		Controller:     config.Controller{SkipNameValidation: new(true)},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return admin.RESTMapper(), nil },
	})
	r.must(err)
	r.must(setup(manager))
	done := make(chan error)
	go func() { done <- manager.Start(r.Context()) }()
	r.Cleanup(func() { r.must(<-done) })
}

func (r *rig) eventually(what string, condition func() bool) {
	r.Helper()
	err := wait.PollUntilContextTimeout(r.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil })
	if err != nil {
		r.Fatalf("waiting until %s: %v", what, err)
	}
}
