package crashtest_test

import (
	"context"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestLongOutagesFindAResultThatExpiresUnread(t *testing.T) {
	twinPair{jobExpiresUnread, crashtest.Diverged, "outage:", "status.conditions[Ready]"}.needsFault(t, crashtest.LongOutages)
}

func TestLongOutagesFindAGracePeriodForTheCache(t *testing.T) {
	twinPair{cacheGracePeriod, crashtest.Diverged, "behind:", "status.conditions[Ready]"}.needsFault(t, crashtest.LongOutages)
}

func TestLongOutagesFindAJobThatRunsAgain(t *testing.T) {
	o := jobExpiresUnread(false)
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if twinIsReady(w) {
			return done(nil)
		}
		job := twinJob(w)
		job.Spec.TTLSecondsAfterFinished = ptr.To[int32](1800)
		err := c.Get(ctx, client.ObjectKeyFromObject(job), job)
		if apierrors.IsNotFound(err) {
			err = createOwned(ctx, c, w, job)
		}
		switch {
		case err != nil:
			return done(err)
		case job.Status.Succeeded == 0:
			return reconcile.Result{RequeueAfter: 15 * time.Second}, nil
		}
		return becomesReady(ctx, c, w)
	}
	mustFail(t, o.withSetup(), crashtest.Duplicated, "Job", `"outage:`)
}

// expiredJobRemover stands in for the controller that honours ttlSecondsAfterFinished.
func expiredJobRemover() crashtest.Controller {
	return crashtest.Controller{Name: "ttl", For: &batchv1.Job{}, New: func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			var job batchv1.Job
			if err := c.Get(ctx, request.NamespacedName, &job); err != nil || job.Spec.TTLSecondsAfterFinished == nil || job.Status.CompletionTime == nil {
				return done(client.IgnoreNotFound(err))
			}
			ttl := time.Duration(*job.Spec.TTLSecondsAfterFinished) * time.Second
			if wait := time.Until(job.Status.CompletionTime.Add(ttl)); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
			return done(c.Delete(ctx, &job, client.PropagationPolicy("Background")))
		}), nil
	}}
}

// jobExpiresUnread polls a Job that is removed half an hour after its end. The twin starts that clock only once
// it has stored the result.
func jobExpiresUnread(fixed bool) twinOperator {
	var o twinOperator
	o.Uncached = []client.Object{&Widget{}, &batchv1.Job{}}
	o.StandIns = []crashtest.Controller{crashtest.Jobs(crashtest.Workload[*batchv1.Job]{Delay: 20 * time.Second}), expiredJobRemover()}
	o.Expect = twinEndsReady
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		job, ttl := twinJob(w), ptr.To[int32](1800)
		if twinReason(w) == "" {
			if !fixed {
				job.Spec.TTLSecondsAfterFinished = ttl
			}
			if err := createOwned(ctx, c, w, job); err != nil {
				return done(err)
			}
			if err := twinNotReady(ctx, c, w, "Migrating"); err != nil {
				return done(err)
			}
		}
		switch err := c.Get(ctx, client.ObjectKeyFromObject(job), job); {
		case apierrors.IsNotFound(err) && w.Status.Note == "migrated":
			return becomesReady(ctx, c, w)
		case apierrors.IsNotFound(err):
			return done(twinNotReady(ctx, c, w, "JobLost"))
		case err != nil:
			return done(err)
		case job.Status.Succeeded == 0:
			return reconcile.Result{RequeueAfter: 15 * time.Second}, nil
		}
		w.Status.Note = "migrated"
		if err := c.Status().Update(ctx, w); err != nil {
			return done(err)
		}
		job.Spec.TTLSecondsAfterFinished = ttl
		return twinReport(ctx, c, w, c.Update(ctx, job))
	}
	return o
}

// cacheGracePeriod gives its cache twenty seconds to show a new Pod, and then takes the Pod for lost. The twin
// asks the server first.
func cacheGracePeriod(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&corev1.Pod{}}}
	o.StandIns = []crashtest.Controller{crashtest.Pods(crashtest.Workload[*corev1.Pod]{Delay: 10 * time.Second})}
	o.Expect = twinEndsReady
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		pod := &corev1.Pod{ObjectMeta: named(w.Name), Spec: twinPodSpec(corev1.RestartPolicyAlways)}
		ready := meta.FindStatusCondition(w.Status.Conditions, "Ready")
		if ready == nil {
			if err := createOwned(ctx, c, w, pod); err != nil {
				return done(err)
			}
			return done(twinNotReady(ctx, c, w, "Starting"))
		}
		if ready.Reason != "Starting" {
			return done(nil)
		}
		err := c.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		if apierrors.IsNotFound(err) {
			if wait := time.Until(ready.LastTransitionTime.Add(20 * time.Second)); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
			if fixed {
				err = crashtest.APIReader(c).Get(ctx, client.ObjectKeyFromObject(pod), pod)
			}
		}
		if apierrors.IsNotFound(err) {
			return done(twinNotReady(ctx, c, w, "PodLost"))
		}
		if err != nil || pod.Status.Phase != corev1.PodRunning {
			return done(err)
		}
		return becomesReady(ctx, c, w)
	}
	return o
}
