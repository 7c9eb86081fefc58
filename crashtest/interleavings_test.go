package crashtest_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestInterleavingsFindAnUpdateLostBetweenWorkers(t *testing.T) {
	twinPair{sharedMemberList, crashtest.Diverged, "switch:", "data.members"}.needsFault(t, crashtest.Interleavings)
}

func TestInterleavingsFindAJobThatEndsBetweenTwoReads(t *testing.T) {
	twinPair{jobReadTwice, crashtest.Diverged, "switch:", "status.conditions[Ready]"}.needsFault(t, crashtest.Interleavings)
}

func TestInterleavingsFindAJobThatEndsDuringAPoll(t *testing.T) {
	twinPair{func(fixed bool) twinOperator {
		o := jobReadTwice(fixed)
		o.StandIns = []crashtest.Controller{crashtest.Jobs(crashtest.Workload[*batchv1.Job]{Delay: 20 * time.Second})}
		look := o.pass
		o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if _, err := look(ctx, c, w); err != nil || twinReason(w) != "" {
				return done(err)
			}
			return reconcile.Result{RequeueAfter: 7 * time.Second}, nil
		}
		return o
	}, crashtest.Diverged, "switch:", "status.conditions[Ready]"}.needsFault(t, crashtest.Interleavings)
}

func TestInterleavingsFindAReadThatRacesTheCollector(t *testing.T) {
	data := func() *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: named("data")} }
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := c.Delete(ctx, &corev1.Secret{ObjectMeta: named("old")}); err != nil {
			return done(client.IgnoreNotFound(err))
		}
		if c.Get(ctx, client.ObjectKeyFromObject(data()), data()) != nil {
			return setNote(ctx, c, w, "lost")
		}
		return setNote(ctx, c, w, "saved")
	}).setup)
	child := data()
	child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: "old"}}
	s.Objects, s.Skip = append(s.Objects, &corev1.Secret{ObjectMeta: named("old")}, child), only(crashtest.Interleavings)
	mustFail(t, s, crashtest.Diverged, "SWITCH: the garbage collector", `"lost"`)
}

func TestInterleavingsKeepASingleWorkerSerial(t *testing.T) {
	o := sharedMemberList(false)
	o.workers = 1
	twinPassesWithFewPairs(t, o.withSetup())
}

// sharedMemberList has each Widget add its name to one list. A live read is not enough once there are two workers.
func sharedMemberList(fixed bool) twinOperator {
	o := twinOperator{workers: 2}
	o.Objects = []client.Object{widget(), &Widget{ObjectMeta: named("b")}, &corev1.ConfigMap{ObjectMeta: named("ring")}}
	o.Uncached = []client.Object{&corev1.ConfigMap{}}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if twinIsReady(w) {
			return done(nil)
		}
		ring := &corev1.ConfigMap{ObjectMeta: named("ring")}
		if err := c.Get(ctx, client.ObjectKeyFromObject(ring), ring); err != nil {
			return done(err)
		}
		patch := client.MergeFrom(ring.DeepCopy())
		if fixed {
			patch = client.MergeFromWithOptions(ring.DeepCopy(), client.MergeFromWithOptimisticLock{})
		}
		members := append(strings.Fields(ring.Data["members"]), w.Name)
		slices.Sort(members)
		ring.Data = map[string]string{"members": strings.Join(slices.Compact(members), " ")}
		return twinReport(ctx, c, w, c.Patch(ctx, ring, patch))
	}
	return o
}

// jobReadTwice asks whether its Job has succeeded and then whether it still runs, each with a read of its own.
// A Job that succeeds in between seems to have done neither.
func jobReadTwice(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&batchv1.Job{}}}
	o.StandIns = []crashtest.Controller{crashtest.Jobs(crashtest.Workload[*batchv1.Job]{})}
	o.Expect = twinEndsReady
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if twinIsReady(w) || twinReason(w) == "JobFailed" {
			return done(nil)
		}
		job := twinJob(w)
		if err := c.Get(ctx, client.ObjectKeyFromObject(job), job); client.IgnoreNotFound(err) != nil {
			return done(err)
		} else if err != nil {
			return done(createOwned(ctx, c, w, job))
		}
		if job.Status.Succeeded > 0 {
			return becomesReady(ctx, c, w)
		}
		if !fixed {
			if err := c.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
				return done(err)
			}
		}
		if job.Status.StartTime == nil || job.Status.Active > 0 {
			return done(nil)
		}
		return done(twinNotReady(ctx, c, w, "JobFailed"))
	}
	return o
}
