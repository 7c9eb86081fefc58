package workload

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

type copier[T any] interface{ DeepCopy() T }

// checkHistories takes an object through every three edits, leaving the first two at every stage. Each status
// must be stable, and the last must be what it is without that history, unless the object rightly remembers.
func checkHistories[T copier[T]](t *testing.T, newRules func() Rules[T], base T, remembers func(before, after T, fails bool) bool, edits ...func(T)) {
	t.Helper()
	now := metav1.Unix(1e9, 0)
	advance := func(rules Rules[T], obj T, last Stage, fails bool) {
		first := Starting
		if rules.Idle(obj) {
			first, last = Done, Done
		}
		for stage := first; stage <= last; stage++ {
			rules.SetStatus(obj, Progress{stage, fails, now})
			again := obj.DeepCopy()
			rules.SetStatus(again, Progress{stage, fails, metav1.NewTime(now.Add(time.Hour))})
			if !equality.Semantic.DeepEqual(obj, again) {
				t.Fatalf("stage %d is not stable:\n%s", stage, cmp.Diff(obj, again))
			}
		}
	}
	type visit struct {
		edit  func(T)
		stage Stage
		fails bool
	}
	var visits []visit
	for _, edit := range edits {
		visits = append(visits, visit{edit, Running, false}, visit{edit, Starting, false}, visit{edit, Done, false}, visit{edit, Done, true})
	}
	for _, a := range visits {
		for _, b := range visits {
			for _, c := range visits {
				if c.stage != Done {
					continue
				}
				seen, unseen, rules := base.DeepCopy(), base.DeepCopy(), newRules()
				for _, v := range []visit{a, b} {
					v.edit(seen)
					v.edit(unseen)
					advance(rules, seen, v.stage, v.fails)
				}
				before := seen.DeepCopy()
				c.edit(seen)
				c.edit(unseen)
				advance(rules, seen, Done, c.fails)
				advance(newRules(), unseen, Done, c.fails)
				if !remembers(before, seen, c.fails) && !equality.Semantic.DeepEqual(unseen, seen) {
					t.Fatalf("history shows:\n%s", cmp.Diff(unseen, seen))
				}
			}
		}
	}
}

// ifFailed is for a rollout, which keeps old Pods if it fails.
func ifFailed[T any](_, _ T, fails bool) bool { return fails }

func ifBefore[T any](ended func(T) bool) func(before, _ T, _ bool) bool {
	return func(before, _ T, _ bool) bool { return ended(before) }
}

func TestADeploymentForgetsItsHistory(t *testing.T) {
	pausedOrFailed := func(_, after *appsv1.Deployment, fails bool) bool { return fails || after.Spec.Paused }
	checkHistories(t, func() Rules[*appsv1.Deployment] { return &Deployment{} }, &appsv1.Deployment{}, pausedOrFailed,
		func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](0) },
		func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](4) },
		func(d *appsv1.Deployment) { d.Spec.Template.Name += "x" },
		func(d *appsv1.Deployment) { d.Spec.Paused = !d.Spec.Paused })
}

func TestAStatefulSetForgetsItsHistory(t *testing.T) {
	for _, policy := range []appsv1.PodManagementPolicyType{"", appsv1.ParallelPodManagement} {
		checkHistories(t, func() Rules[*appsv1.StatefulSet] { return &StatefulSet{} }, &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{PodManagementPolicy: policy}}, ifFailed,
			func(s *appsv1.StatefulSet) { s.Spec.Replicas = ptr.To[int32](0) },
			func(s *appsv1.StatefulSet) { s.Spec.Replicas = ptr.To[int32](4) },
			func(s *appsv1.StatefulSet) { s.Spec.Template.Name += "x" })
	}
}

func TestADaemonSetForgetsItsHistory(t *testing.T) {
	checkHistories(t, func() Rules[*appsv1.DaemonSet] { return &DaemonSet{} }, &appsv1.DaemonSet{}, ifFailed,
		func(s *appsv1.DaemonSet) { s.Spec.Template.Name += "x" },
		func(s *appsv1.DaemonSet) { s.Spec.Template.Name = "" },
		func(s *appsv1.DaemonSet) {
			s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: ptr.To(intstr.FromInt32(1))}
		})
}

func TestAJobForgetsItsHistory(t *testing.T) {
	checkHistories(t, func() Rules[*batchv1.Job] { return Job{} }, &batchv1.Job{}, ifBefore(untouchable),
		func(j *batchv1.Job) { j.Spec.Suspend = ptr.To(!suspended(j)) },
		func(j *batchv1.Job) { j.Spec.Parallelism = ptr.To[int32](0) },
		func(j *batchv1.Job) { j.Spec.Parallelism = ptr.To[int32](3) })
}

func TestAPodForgetsItsHistory(t *testing.T) {
	for _, policy := range []corev1.RestartPolicy{"", corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{
			RestartPolicy:  policy,
			InitContainers: []corev1.Container{{Name: "init"}, {Name: "sidecar", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}},
			Containers:     []corev1.Container{{Name: "a"}, {Name: "b"}},
		}}
		checkHistories(t, func() Rules[*corev1.Pod] { return Pod{} }, pod, ifBefore(finished),
			func(p *corev1.Pod) { p.Spec.Containers[0].Image += "x" },
			func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} })
	}
}

func TestAReadinessGateHoldsBackReady(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "Registered"}}}}
	Pod{}.SetStatus(pod, Progress{Stage: Done})
	if hasPodCondition(pod, corev1.PodReady) || !hasPodCondition(pod, corev1.ContainersReady) {
		t.Errorf("with the gate closed: %v", pod.Status.Conditions)
	}
	setPodCondition(pod, "Registered", true, "", "", metav1.Now())
	Pod{}.SetStatus(pod, Progress{Stage: Done})
	if !hasPodCondition(pod, corev1.PodReady) {
		t.Errorf("with the gate open: %v", pod.Status.Conditions)
	}
}
