package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestAFaultDoesNotMoveATimedStep(t *testing.T) {
	// The step comes a minute before the Job ends. Later, it would find the Job complete.
	o := twinOperator{owns: []client.Object{&batchv1.Job{}}}
	o.StandIns = []crashtest.Controller{crashtest.Jobs(crashtest.Workload[*batchv1.Job]{Delay: 3 * time.Minute})}
	var start time.Time
	o.Steps = []crashtest.Step{
		{After: time.Second, NotEarly: true, Do: func(context.Context, client.Client) error { start = time.Now(); return nil }},
		{After: 2 * time.Minute, NotEarly: true, Do: func(context.Context, client.Client) error {
			if passed := time.Since(start); passed != 2*time.Minute {
				t.Errorf("the step came after %v", passed)
			}
			return nil
		}},
	}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		return twinReport(ctx, c, w, createOwned(ctx, c, w, twinJob(w)))
	}
	twinPassesWithFewPairs(t, o.withSetup())
}

func TestAJobThatEndsWhileTheOperatorIsHeldUpIsNoDifference(t *testing.T) {
	// The step suspends the Job. After an outage, the Job has ended by the time that the operator sees the step.
	o := twinOperator{owns: []client.Object{&batchv1.Job{}}}
	o.StandIns = []crashtest.Controller{crashtest.Jobs(crashtest.Workload[*batchv1.Job]{Delay: 3 * time.Minute})}
	o.Steps, o.Skip = []crashtest.Step{twinResize(2)}, only(crashtest.LongOutages|crashtest.LastingErrors)
	o.Steps[0].After = 2 * time.Minute
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		job := twinJob(w)
		_, err := controllerutil.CreateOrUpdate(ctx, c, job, func() error {
			job.Spec.Suspend = ptr.To(w.Spec.Size == 2)
			return controllerutil.SetControllerReference(w, job, c.Scheme())
		})
		return twinReport(ctx, c, w, err)
	}
	wantText(t, crashtest.Run(t, o.withSetup()).String(), "a long fault came close to a timed step")
}

func TestATimedStepThatFindsTheOperatorHeldUpCountsAsEarly(t *testing.T) {
	// While its writes fail, the operator never gets to make the child for the first size.
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		return twinReport(ctx, c, w, ensureMap(ctx, c, w, fmt.Sprint("size-", w.Spec.Size), "set"))
	}).setup)
	s.Steps, s.Skip = []crashtest.Step{twinResize(2)}, only(crashtest.LastingErrors)
	s.Steps[0].After = time.Minute
	crashtest.Run(t, s)
}

func TestWhatTheServerAllocatesIsNoDifference(t *testing.T) {
	// A reconcile that finds unfinished work makes the Service again, which then has another address and port.
	advertising := func(fixed bool) crashtest.Scenario {
		s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if w.Status.Note != "" {
				return done(nil)
			}
			service := &corev1.Service{ObjectMeta: named(w.Name)}
			if err := c.Get(ctx, client.ObjectKeyFromObject(service), service); err == nil {
				if err := c.Delete(ctx, service); err != nil {
					return done(err)
				}
			}
			made := &corev1.Service{ObjectMeta: named(w.Name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}}}
			if err := c.Create(ctx, made); err != nil {
				return done(err)
			}
			if fixed || service.UID == "" {
				service = made
			}
			return setNote(ctx, c, w, fmt.Sprintf("%s:%d", service.Spec.ClusterIP, service.Spec.Ports[0].NodePort))
		}).setup)
		s.Repeatable, s.Skip = []client.Object{&corev1.Service{}}, only(crashtest.Crashes)
		return s
	}
	crashtest.Run(t, advertising(true))
	mustFail(t, advertising(false), crashtest.Diverged, "status.note", "once allocated to Service default/a")
}

func TestOnlyKeyedListsAreComparedWithoutOrder(t *testing.T) {
	// Each item is added by a write of its own, so a failed write changes their order.
	adding := func(add func(*corev1.ServiceAccount, string)) crashtest.Scenario {
		s := withSetup(body(func(ctx context.Context, c client.Client, _ *Widget) (reconcile.Result, error) {
			var errs []error
			for _, name := range []string{"x", "y"} {
				account := &corev1.ServiceAccount{ObjectMeta: named("a")}
				_, err := controllerutil.CreateOrUpdate(ctx, c, account, func() error { add(account, name); return nil })
				errs = append(errs, err)
			}
			return done(errors.Join(errs...))
		}).setup)
		s.Skip = only(crashtest.FailedWrites)
		return s
	}
	crashtest.Run(t, adding(func(a *corev1.ServiceAccount, name string) {
		if item := (corev1.ObjectReference{Name: name}); !slices.Contains(a.Secrets, item) {
			a.Secrets = append(a.Secrets, item)
		}
	}))
	mustFail(t, adding(func(a *corev1.ServiceAccount, name string) {
		if item := (corev1.LocalObjectReference{Name: name}); !slices.Contains(a.ImagePullSecrets, item) {
			a.ImagePullSecrets = append(a.ImagePullSecrets, item)
		}
	}), crashtest.Diverged, "imagePullSecrets")
}

func TestHandleErrorDoesNotHang(t *testing.T) {
	// The last error of one run comes days after the first of the next.
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		utilruntime.HandleErrorWithContext(ctx, errors.New("of no consequence"), "Ignored")
		return becomesReady(ctx, c, w)
	}).setup)
	s.Steps, s.Skip = []crashtest.Step{twinResize(2)}, only(crashtest.Crashes)
	s.Steps[0].After = 48 * time.Hour
	crashtest.Run(t, s)
}
