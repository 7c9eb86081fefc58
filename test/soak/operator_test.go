package soak

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// The operator makes one Part for each size that it sees on a Widget, and pays
// each fee at most once. Sizes only grow, so a second Part of one size or a second
// payment of one fee is a duplicate. Parts stay until their Widget is deleted.
const (
	namespace    = "default"
	ownFinalizer = "test.statusguard.dev/parts"
	resizeKey    = "test.statusguard.dev/resize"
	payKey       = "test.statusguard.dev/pay"
	ownerLabel   = "test.statusguard.dev/owner"

	ready       = "Ready"
	provisioned = "Provisioned"
	resizing    = "Resizing"
	paying      = "Paying"
	scanned     = "Scanned" // the secondary guard's

	// The systems outside the cluster.
	healthPath   = "/health/"
	paymentsPath = "/payments/"
)

// settings are what the test tells a replica.
type settings struct {
	Gateway       string
	Seed          uint64
	OwnConditions bool
	FullServer    bool
	Flaw          flaw
	// Spared names the Widgets whose passes meet no injected fault and little backoff.
	Spared []string
}

// A flaw is a mistake of the operator's, which the soak must catch.
type flaw string

const (
	failsOutsideGuard flaw = "returns an error before the guard has run"
	swallowsErrors    flaw = "swallows an error"
	repeatsPayments   flaw = "lacks AtMostOnce"
	forgetsPayments   flaw = "does not record a payment"
)

func newPart(owner metav1.Object, name string, size int32) *v1.Part {
	return &v1.Part{Spec: v1.Spec{Size: size}, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, Labels: map[string]string{ownerLabel: string(owner.GetUID())},
	}}
}

// runOperator is the child process. A line on its standard input ends the
// faults, and the end of that input ends it, so that it cannot outlive the test.
func runOperator[C any](s settings) error {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	faults := newFaults(s.Seed, os.Stdout)
	faults.calm.Store(s.Flaw != "") // so that the flaw is the only cause of what follows
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			faults.calm.Store(true)
		}
		cancel()
	}()

	config := &rest.Config{Host: s.Gateway, QPS: -1, WrapTransport: faults.wrap}
	mgr, err := manager.New(config, manager.Options{Scheme: newScheme[C](s.FullServer), Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	op := &operator[C]{s, mgr.GetClient(), mgr.GetAPIReader(), mgr.GetHTTPClient(), faults}
	if err := errors.Join(op.addPrimary(mgr), op.addSecondary(mgr), gadgetOperator{mgr, faults}.add()); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

type operator[C any] struct {
	settings
	client client.Client
	live   client.Reader
	http   *http.Client
	faults *faults
}

type body[C any] = func(context.Context, *object[C]) (reconcile.Result, error)

func (op *operator[C]) addPrimary(mgr manager.Manager) error {
	guard, errGuard := status.NewGuard(op.client, status.Options[*object[C]]{
		Conditions: conditions.NewSet(ready, conditions.Positive(provisioned), conditions.Negative(resizing), conditions.Negative(paying)),
	})
	resize, errResize := op.newResize()
	pay, errPay := op.newPay()
	if err := errors.Join(errGuard, errResize, errPay); err != nil {
		return err
	}
	work := op.whileHealthy(resize.Wrap(pay.Wrap(op.reconcile)))
	guarded := guard.Wrap(traceBody(finalizer.Wrap(op.client, ownFinalizer, work, op.cleanup)))
	return op.addController(mgr, "primary", 4, tracePasses(os.Stdout, op.Spared, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if op.Flaw == failsOutsideGuard {
			if err := op.checkHealth(ctx, request.Name); err != nil {
				return reconcile.Result{}, err
			}
		}
		return guarded.Reconcile(ctx, request)
	}))
}

func (op *operator[C]) newResize() (*reentrancy.Operation[*object[C], int32], error) {
	return reentrancy.New(op.client, reentrancy.Options[*object[C], int32]{
		Key: resizeKey, Condition: resizing, PollInterval: 100 * time.Millisecond,
		Needed: func(_ context.Context, w *object[C]) (int32, bool, error) {
			return w.Spec.Size, w.Status.Count != int64(w.Spec.Size), nil
		},
		Do: func(ctx context.Context, w *object[C], marker reentrancy.Marker[int32]) error {
			part := newPart(w, marker.Name(w.Name), marker.Payload)
			marker.Stamp(part)
			return client.IgnoreAlreadyExists(op.client.Create(ctx, part))
		},
		Done: reentrancy.ChildStamped[*object[C], int32](op.client, &v1.PartList{}),
		Record: func(_ context.Context, w *object[C], outcome reentrancy.Outcome[int32]) error {
			w.Status.Count, w.Status.LastPart = int64(outcome.Marker.Payload), outcome.Marker.Name(w.Name)
			return nil
		},
	})
}

func (op *operator[C]) newPay() (*reentrancy.Operation[*object[C], int32], error) {
	return reentrancy.New(op.client, reentrancy.Options[*object[C], int32]{
		Key: payKey, Condition: paying, PollInterval: 500 * time.Millisecond,
		AtMostOnce: op.Flaw != repeatsPayments, Lifetime: 2 * time.Second,
		Needed: func(_ context.Context, w *object[C]) (int32, bool, error) {
			return w.Spec.fee(), w.Status.Paid != w.Spec.fee(), nil
		},
		Do: func(ctx context.Context, w *object[C], marker reentrancy.Marker[int32]) error {
			code, err := op.call(ctx, http.MethodPost, paymentsPath+marker.ID, payment{ID: marker.ID, Owner: w.UID, Fee: marker.Payload})
			if err == nil && code != http.StatusOK {
				traceOf(ctx).faulted = true
				err = fmt.Errorf("the bank answered %d", code)
			}
			return err
		},
		Done: func(ctx context.Context, _ *object[C], marker reentrancy.Marker[int32]) (bool, error) {
			code, err := op.call(ctx, http.MethodGet, paymentsPath+marker.ID, nil)
			if err == nil && code != http.StatusOK && code != http.StatusNotFound {
				err = fmt.Errorf("the bank answered %d", code)
			}
			return code == http.StatusOK, err
		},
		Record: func(_ context.Context, w *object[C], outcome reentrancy.Outcome[int32]) error {
			if op.Flaw != forgetsPayments {
				w.Status.Paid = outcome.Marker.Payload
			}
			return nil
		},
	})
}

// call sends a request to a system outside the cluster.
func (op *operator[C]) call(ctx context.Context, method, path string, content any) (code int, err error) {
	data, err := json.Marshal(content)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, method, op.Gateway+path, bytes.NewReader(data))
	if err != nil {
		return 0, err
	}
	response, err := op.http.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (op *operator[C]) checkHealth(ctx context.Context, name string) error {
	code, err := op.call(ctx, http.MethodGet, healthPath+name, nil)
	if err == nil && code != http.StatusOK {
		err = fmt.Errorf("a service that %s needs is down, as of %s", name, time.Now().Format(time.RFC3339Nano))
	}
	return err
}

func (op *operator[C]) whileHealthy(next body[C]) body[C] {
	return func(ctx context.Context, w *object[C]) (reconcile.Result, error) {
		if err := op.checkHealth(ctx, w.Name); err != nil && op.Flaw != swallowsErrors {
			return reconcile.Result{}, err
		}
		return next(ctx, w)
	}
}

func (op *operator[C]) reconcile(ctx context.Context, w *object[C]) (reconcile.Result, error) {
	if w.Status.Count != int64(w.Spec.Size) || w.Status.Paid != w.Spec.fee() {
		conditions.MarkFalse(w, provisioned, "Unfinished", "this size has no part yet, or is not paid for")
		setSeverity(w, "Info")
		return reconcile.Result{}, nil
	}
	if conditions.Get(w, provisioned).Stored.Status != metav1.ConditionTrue {
		if err := op.faults.stumble(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	conditions.MarkTrue(w, provisioned, "PartExists", "there is a part of this size")
	setSeverity(w, "")
	if w.Spec.Broken {
		// The inputs are all healthy, so only the guard keeps Ready down.
		return reconcile.Result{}, reconcile.TerminalError(errors.New("the spec is broken"))
	}
	return reconcile.Result{}, nil
}

// setSeverity sets the key that only the own condition type has, on Provisioned.
func setSeverity[C any](w *object[C], severity string) {
	for i := range w.Status.Conditions {
		if c, own := any(&w.Status.Conditions[i]).(*ownCondition); own && c.Type == provisioned {
			c.Severity = severity
		}
	}
}

func (op *operator[C]) cleanup(ctx context.Context, w *object[C]) (reconcile.Result, error) {
	var parts v1.PartList
	if err := op.live.List(ctx, &parts, client.InNamespace(namespace), client.MatchingLabels{ownerLabel: string(w.UID)}); err != nil {
		return reconcile.Result{}, err
	}
	for i := range parts.Items {
		if err := client.IgnoreNotFound(op.client.Delete(ctx, &parts.Items[i])); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, nil
}

func (op *operator[C]) addSecondary(mgr manager.Manager) error {
	guard, err := status.NewGuard(op.client, status.Options[*object[C]]{
		Conditions: conditions.NewSet("", conditions.Positive(scanned)), Secondary: true,
	})
	if err != nil {
		return err
	}
	return op.addController(mgr, "secondary", 1, guard.Wrap(func(_ context.Context, w *object[C]) (reconcile.Result, error) {
		conditions.MarkTrue(w, scanned, "Clean", "nothing was found")
		return reconcile.Result{}, nil
	}))
}

// wakes ignores the other party's audits, or a busy writer would keep every
// worker in a loop.
func (op *operator[C]) wakes(e event.UpdateEvent) bool {
	rest := func(obj client.Object) []any {
		w := obj.(*object[C])
		own := slices.DeleteFunc(slices.Clone(conditions.List(w)), func(c metav1.Condition) bool { return c.Type == audited })
		status := w.Status
		status.Conditions, status.Details = nil, nil
		return []any{w.UID, w.Generation, w.Annotations, w.Finalizers, status, own}
	}
	return !reflect.DeepEqual(rest(e.ObjectOld), rest(e.ObjectNew))
}

func (op *operator[C]) addController(mgr manager.Manager, name string, workers int, r reconcile.Reconciler) error {
	return builder.ControllerManagedBy(mgr).Named(name).For(&object[C]{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: op.wakes})).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             backoff{workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Second), op.Spared},
	}).Complete(r)
}

// backoff hurries the Widgets for whose passes the test is waiting.
type backoff struct {
	workqueue.TypedRateLimiter[reconcile.Request]
	spared []string
}

func (b backoff) When(request reconcile.Request) time.Duration {
	if slices.Contains(b.spared, request.Name) {
		return 20 * time.Millisecond
	}
	return b.TypedRateLimiter.When(request)
}
