package crashtest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func workloadSlow[T client.Object]() crashtest.Workload[T] {
	return crashtest.Workload[T]{Delay: time.Minute, Fails: func(obj T) bool {
		encoded, _ := json.Marshal(obj)
		return strings.Contains(string(encoded), `"name":"app","image":"broken"`)
	}}
}

func workloadTemplate(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}}}
}

func workloadSummary(obj client.Object) string {
	var text string
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		s := obj.Status
		text = fmt.Sprintf("gen %d: %d/%d ready, %d updated", s.ObservedGeneration, s.ReadyReplicas, s.Replicas, s.UpdatedReplicas)
		for _, c := range s.Conditions {
			text += " " + c.Reason
		}
	case *appsv1.StatefulSet:
		s := obj.Status
		text = fmt.Sprintf("gen %d: %d/%d ready, %d updated", s.ObservedGeneration, s.ReadyReplicas, s.Replicas, s.UpdatedReplicas)
		if s.CurrentRevision != s.UpdateRevision {
			text += " two revisions"
		}
	case *batchv1.Job:
		s := obj.Status
		text = fmt.Sprintf("%d/%d ready, %d succeeded, %d failed", ptr.Deref(s.Ready, 0), s.Active, s.Succeeded, s.Failed)
		for _, c := range s.Conditions {
			text += " " + string(c.Type)
		}
	case *corev1.Pod:
		text = string(obj.Status.Phase)
		for _, c := range obj.Status.ContainerStatuses {
			if c.State.Waiting != nil {
				text += " " + c.State.Waiting.Reason
			}
		}
		for _, c := range obj.Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
				text += " Ready"
			}
		}
	}
	return text
}

// workloadReports runs a stand-in on one object, and checks each new summary of its status and the minute of it.
func workloadReports(t *testing.T, standIn crashtest.Controller, obj client.Object, steps []crashtest.Step, want ...string) {
	t.Helper()
	var (
		got   []string
		start time.Time
		last  string
	)
	s := scenario(becomesReady)
	s.Objects, s.StandIns, s.Steps, s.Replay = append(s.Objects, obj), []crashtest.Controller{standIn}, steps, "clean"
	s.Reset = func() { got, start, last = nil, time.Time{}, workloadSummary(obj) }
	s.Invariants = []crashtest.Invariant{crashtest.InvariantFunc(func(ctx context.Context, state *crashtest.State) error {
		if start.IsZero() {
			start = time.Now()
		}
		current, _ := obj.DeepCopyObject().(client.Object)
		if err := state.Get(ctx, client.ObjectKeyFromObject(obj), current); err != nil {
			return client.IgnoreNotFound(err)
		}
		if summary := workloadSummary(current); summary != last {
			got, last = append(got, fmt.Sprintf("%.0fm %s", time.Since(start).Minutes(), summary)), summary
		}
		return nil
	})}
	if _, err := crashtest.Explore(t.Context(), s); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func workloadAfter(d time.Duration, step crashtest.Step) crashtest.Step {
	step.After = d
	return step
}

func TestADeploymentRollsOutScalesFailsAndRecovers(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: named("d"), Spec: appsv1.DeploymentSpec{Template: workloadTemplate("v1")}}
	workloadReports(t, crashtest.Deployments(workloadSlow[*appsv1.Deployment]()), d, []crashtest.Step{
		crashtest.Edit(d, func(d *appsv1.Deployment) { d.Annotations = map[string]string{"starts": "no rollout"} }),
		crashtest.Edit(d, func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](3) }),
		crashtest.Edit(d, func(d *appsv1.Deployment) { d.Spec.Template = workloadTemplate("broken") }),
		crashtest.Edit(d, func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](0) }),
		crashtest.Edit(d, func(d *appsv1.Deployment) { d.Spec.Paused = true }),
	},
		"0m gen 1: 0/1 ready, 1 updated MinimumReplicasUnavailable ReplicaSetUpdated",
		"1m gen 1: 1/1 ready, 1 updated MinimumReplicasAvailable NewReplicaSetAvailable",
		"1m gen 2: 1/1 ready, 1 updated MinimumReplicasAvailable NewReplicaSetAvailable",
		"2m gen 3: 1/1 ready, 1 updated MinimumReplicasUnavailable NewReplicaSetAvailable",
		"2m gen 3: 1/3 ready, 3 updated MinimumReplicasUnavailable NewReplicaSetAvailable",
		"3m gen 3: 3/3 ready, 3 updated MinimumReplicasAvailable NewReplicaSetAvailable",
		"3m gen 4: 3/3 ready, 0 updated MinimumReplicasAvailable ReplicaSetUpdated",
		"3m gen 4: 3/4 ready, 1 updated MinimumReplicasAvailable ReplicaSetUpdated",
		"4m gen 4: 3/4 ready, 1 updated MinimumReplicasAvailable ProgressDeadlineExceeded",
		"4m gen 5: 3/4 ready, 1 updated MinimumReplicasAvailable ReplicaSetUpdated",
		"4m gen 5: 0/0 ready, 0 updated MinimumReplicasAvailable NewReplicaSetAvailable",
		"5m gen 6: 0/0 ready, 0 updated MinimumReplicasAvailable DeploymentPaused")
}

func TestADeploymentThatStartsAvailableStaysSo(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: named("d"), Status: appsv1.DeploymentStatus{ObservedGeneration: 1, AvailableReplicas: 1}}
	workloadReports(t, crashtest.Deployments(workloadSlow[*appsv1.Deployment]()), d, nil,
		"0m gen 1: 1/1 ready, 1 updated MinimumReplicasAvailable NewReplicaSetAvailable")
}

func TestAStatefulSetRollsOutFailsAndScalesToZero(t *testing.T) {
	set := &appsv1.StatefulSet{ObjectMeta: named("s"), Spec: appsv1.StatefulSetSpec{Replicas: ptr.To[int32](3), Template: workloadTemplate("v1")}}
	workloadReports(t, crashtest.StatefulSets(workloadSlow[*appsv1.StatefulSet]()), set, []crashtest.Step{
		crashtest.Edit(set, func(s *appsv1.StatefulSet) { s.Spec.Template = workloadTemplate("broken") }),
		crashtest.Edit(set, func(s *appsv1.StatefulSet) { s.Spec.Replicas = ptr.To[int32](0) }),
	},
		"0m gen 1: 0/1 ready, 1 updated",
		"1m gen 1: 3/3 ready, 3 updated",
		"1m gen 2: 3/3 ready, 0 updated two revisions",
		"1m gen 2: 2/3 ready, 1 updated two revisions",
		"2m gen 3: 2/3 ready, 1 updated two revisions",
		"2m gen 3: 0/0 ready, 0 updated")
}

func TestAResumedJobStartsOverAndAFinishedOneStaysFinished(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: named("j"), Spec: batchv1.JobSpec{Completions: ptr.To[int32](3), Parallelism: ptr.To[int32](2)}}
	suspend := func(to bool) crashtest.Step {
		return crashtest.Edit(job, func(j *batchv1.Job) { j.Spec.Suspend = &to })
	}
	workloadReports(t, crashtest.Jobs(workloadSlow[*batchv1.Job]()), job,
		[]crashtest.Step{workloadAfter(10*time.Second, suspend(true)), workloadAfter(5*time.Minute, suspend(false)), suspend(true)},
		"0m 0/2 ready, 0 succeeded, 0 failed",
		"0m 2/2 ready, 0 succeeded, 0 failed",
		"0m 0/0 ready, 0 succeeded, 0 failed Suspended",
		"5m 0/2 ready, 0 succeeded, 0 failed",
		"5m 2/2 ready, 0 succeeded, 0 failed",
		"6m 0/0 ready, 3 succeeded, 0 failed SuccessCriteriaMet Complete")
}

func TestAFailingJobUsesUpItsBackoffLimit(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: named("j"), Spec: batchv1.JobSpec{Template: workloadTemplate("broken")}}
	workloadReports(t, crashtest.Jobs(workloadSlow[*batchv1.Job]()), job, nil,
		"0m 0/1 ready, 0 succeeded, 0 failed",
		"0m 1/1 ready, 0 succeeded, 0 failed",
		"1m 0/0 ready, 0 succeeded, 7 failed FailureTarget Failed")
}

func TestAJobManagedByAnotherControllerIsLeftAlone(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: named("j"), Spec: batchv1.JobSpec{ManagedBy: ptr.To("example.com/queue")}}
	workloadReports(t, crashtest.Jobs(crashtest.Workload[*batchv1.Job]{}), job, nil)
}

func TestAPodRestartsForANewImageAndStopsWhenDeleted(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("p"), Spec: workloadTemplate("broken").Spec}
	pod.Finalizers = []string{"example.com/keep"}
	workloadReports(t, crashtest.Pods(workloadSlow[*corev1.Pod]()), pod,
		[]crashtest.Step{crashtest.Edit(pod, func(p *corev1.Pod) { p.Spec.Containers[0].Image = "v2" }), crashtest.Delete(pod)},
		"0m Pending", "0m Pending ContainerCreating", "1m Running CrashLoopBackOff", "1m Running ContainerCreating", "2m Running Ready", "3m Succeeded")
}

func TestAFailedPodStaysFailed(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("p"), Spec: workloadTemplate("broken").Spec}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	workloadReports(t, crashtest.Pods(workloadSlow[*corev1.Pod]()), pod,
		[]crashtest.Step{crashtest.Edit(pod, func(p *corev1.Pod) { p.Spec.Containers[0].Image = "v2" })},
		"0m Pending", "0m Pending ContainerCreating", "0m Running Ready", "1m Failed")
}

func TestWithoutADelayEveryStageIsStillReported(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("p"), Spec: workloadTemplate("v1").Spec}
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	workloadReports(t, crashtest.Pods(crashtest.Workload[*corev1.Pod]{}), pod, nil, "0m Pending", "0m Pending ContainerCreating", "0m Running Ready", "0m Succeeded")
}

func TestAWorkloadReturnsAConflictAndFallsSilentOnceDone(t *testing.T) {
	d, writes := &appsv1.Deployment{ObjectMeta: named("d")}, 0
	c := fake.NewClientBuilder().WithObjects(d).WithInterceptorFuncs(interceptor.Funcs{
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, obj client.Object, _ ...client.SubResourceUpdateOption) error {
			if writes++; writes == 1 {
				return apierrors.NewConflict(appsv1.Resource("deployments"), d.Name, errors.New("edited meanwhile"))
			}
			return c.Status().Update(ctx, obj)
		},
	}).Build()
	r, err := crashtest.Deployments(crashtest.Workload[*appsv1.Deployment]{}).New(c)
	if err != nil {
		t.Fatal(err)
	}
	for pass := range 6 {
		result, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(d)})
		if !result.IsZero() || pass == 0 && !apierrors.IsConflict(err) || pass > 0 && err != nil {
			t.Fatalf("pass %d: %v, %v", pass, result, err)
		}
	}
	if writes != 3 {
		t.Errorf("%d writes, want the conflict, the rollout and its end", writes)
	}
}

func TestWorkloadsEndAlikeUnderEveryFaultThoughTheirTemplateHoldsATime(t *testing.T) {
	for _, delay := range []time.Duration{0, time.Minute} {
		s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			d := &appsv1.Deployment{ObjectMeta: named(w.Name)}
			_, err := controllerutil.CreateOrUpdate(ctx, c, d, func() error {
				if d.Spec.Template.Annotations == nil {
					d.Spec.Template.Annotations = map[string]string{"startedAt": time.Now().Format(time.RFC3339Nano)}
				}
				d.Spec.Template.Spec = workloadTemplate(fmt.Sprint("v", w.Spec.Size)).Spec
				return controllerutil.SetControllerReference(w, d, c.Scheme())
			})
			return done(errors.Join(err, setReady(ctx, c, w, err == nil && twinRolledOut(d))))
		}, crashtest.Owns(&appsv1.Deployment{}))
		s.StandIns = []crashtest.Controller{crashtest.Deployments(crashtest.Workload[*appsv1.Deployment]{Delay: delay})}
		s.Steps, s.Skip = []crashtest.Step{crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 })}, crashtest.StaleRestarts
		s.Expect = func(ctx context.Context, r client.Reader) error {
			w := widget()
			if err := r.Get(ctx, client.ObjectKeyFromObject(w), w); err != nil || meta.IsStatusConditionTrue(w.Status.Conditions, "Ready") {
				return err
			}
			return errors.New("the widget is not ready")
		}
		crashtest.Run(t, s)
	}
}
