package crash

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

type workloadCase struct {
	object client.Object
	steps  []crashtest.Step
	// want is each new verdict of kstatus, from the first write on.
	want string
}

func workloadSlow[T client.Object]() crashtest.Workload[T] {
	return crashtest.Workload[T]{Delay: time.Minute, Fails: func(obj T) bool {
		encoded, _ := json.Marshal(obj)
		return strings.Contains(string(encoded), `"name":"app","image":"broken"`)
	}}
}

func workloadTemplate(image string, policy corev1.RestartPolicy) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "w"}},
		Spec: corev1.PodSpec{
			RestartPolicy:  policy,
			InitContainers: []corev1.Container{{Name: "init", Image: "i"}, {Name: "sidecar", Image: "s", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
			Containers:     []corev1.Container{{Name: "app", Image: image}},
		},
	}
}

func workloadCases() map[string]workloadCase {
	const always, never, onFailure = corev1.RestartPolicyAlways, corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "w"}}
	d := &appsv1.Deployment{ObjectMeta: named("w"), Spec: appsv1.DeploymentSpec{Selector: selector, Template: workloadTemplate("v1", always)}}
	set := &appsv1.StatefulSet{ObjectMeta: named("w"), Spec: appsv1.StatefulSetSpec{Selector: selector, Template: workloadTemplate("v1", always)}}
	var deploymentSteps, setSteps []crashtest.Step
	for _, to := range []struct {
		image    string
		replicas int32
	}{{"v1", 4}, {"v2", 2}, {"broken", 2}, {"v3", 3}, {"v3", 0}} {
		template := workloadTemplate(to.image, always)
		deploymentSteps = append(deploymentSteps, crashtest.Edit(d, func(d *appsv1.Deployment) { d.Spec.Replicas, d.Spec.Template = new(to.replicas), *template.DeepCopy() }))
		setSteps = append(setSteps, crashtest.Edit(set, func(s *appsv1.StatefulSet) { s.Spec.Replicas, s.Spec.Template = new(to.replicas), *template.DeepCopy() }))
	}

	job := func(image string, policy corev1.RestartPolicy, spec batchv1.JobSpec) *batchv1.Job {
		spec.Template = workloadTemplate(image, policy)
		return &batchv1.Job{ObjectMeta: named("w"), Spec: spec}
	}
	indexed := batchv1.JobSpec{CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(3)), BackoffLimitPerIndex: new(int32(1))}
	suspend := func(to bool, after time.Duration) crashtest.Step {
		step := crashtest.Edit(&batchv1.Job{ObjectMeta: named("w")}, func(j *batchv1.Job) { j.Spec.Suspend = &to })
		step.After = after
		return step
	}

	pod := func(image string, policy corev1.RestartPolicy) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: named("w"), Spec: workloadTemplate(image, policy).Spec}
	}
	setImage := func(image string) crashtest.Step {
		return crashtest.Edit(&corev1.Pod{ObjectMeta: named("w")}, func(p *corev1.Pod) { p.Spec.Containers[0].Image = image })
	}
	bound, held, gated := pod("v1", always), pod("broken", always), pod("v1", always)
	bound.Spec.NodeName, held.Finalizers = "node", []string{"example.com/keep"}
	gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	ungate := crashtest.Edit(gated, func(p *corev1.Pod) { p.Spec.SchedulingGates = nil })

	// kstatus calls a running Job and a finished Pod Current, and never calls a StatefulSet Failed.
	const rollout = "InProgress Current "
	return map[string]workloadCase{
		"deployment":       {d, deploymentSteps, strings.Repeat(rollout, 3) + "InProgress Failed " + strings.Repeat(rollout, 2)},
		"stateful set":     {set, setSteps, strings.Repeat(rollout, 5)},
		"job":              {job("v1", never, batchv1.JobSpec{}), nil, "Current"},
		"work queue job":   {job("v1", never, batchv1.JobSpec{Parallelism: new(int32(2))}), nil, "Current"},
		"empty job":        {job("broken", never, batchv1.JobSpec{Completions: new(int32(0))}), nil, "Current"},
		"indexed job":      {job("v1", never, indexed), nil, "Current"},
		"failing job":      {job("broken", never, batchv1.JobSpec{}), nil, "Current Failed"},
		"restarting job":   {job("broken", onFailure, batchv1.JobSpec{}), nil, "Current Failed"},
		"failing indexes":  {job("broken", never, indexed), nil, "Current Failed"},
		"suspended job":    {job("v1", never, batchv1.JobSpec{}), []crashtest.Step{suspend(true, 10*time.Second), suspend(false, 0), suspend(true, 0)}, "Current " + rollout},
		"pod":              {pod("v1", always), []crashtest.Step{setImage("broken"), setImage("v2")}, rollout + "InProgress Failed " + rollout},
		"succeeding pod":   {pod("v1", never), []crashtest.Step{setImage("broken")}, rollout + rollout},
		"failing pod":      {pod("broken", never), nil, rollout},
		"restarting pod":   {pod("broken", onFailure), []crashtest.Step{setImage("v2")}, rollout + "Failed " + rollout},
		"gated pod":        {gated, []crashtest.Step{ungate}, rollout},
		"deleted pod":      {bound, []crashtest.Step{crashtest.Delete(bound)}, rollout + "NotFound"},
		"pod held deleted": {held, []crashtest.Step{crashtest.Delete(held)}, "InProgress Failed Terminating"},
	}
}

func (c workloadCase) check(t *testing.T, onServer bool) {
	var got []string
	s := plain(func(context.Context, client.Client, *v1.Widget) error { return nil })
	s.Objects, s.Steps, s.Replay, s.Reset = append(s.Objects, c.object), c.steps, "clean", func() { got = nil }
	s.StandIns = []crashtest.Controller{
		crashtest.Deployments(workloadSlow[*appsv1.Deployment]()), crashtest.StatefulSets(workloadSlow[*appsv1.StatefulSet]()),
		crashtest.Jobs(workloadSlow[*batchv1.Job]()), crashtest.Pods(workloadSlow[*corev1.Pod]()),
	}
	s.Invariants = []crashtest.Invariant{crashtest.InvariantFunc(func(_ context.Context, state *crashtest.State) error {
		before, after := state.Written()
		if after != nil {
			result, err := kstatus.Compute(after)
			if err != nil {
				return err
			}
			got = append(got, result.Status.String())
		} else if before != nil {
			got = append(got, "NotFound")
		}
		return nil
	})}
	want := strings.Fields(c.want)
	if onServer {
		s.Config = server.Config
		// Only a real server gives a Pod on a node a grace period.
		if i := slices.Index(want, "NotFound"); i >= 0 {
			want = slices.Insert(want, i, "Terminating")
		}
	}
	report, err := crashtest.Explore(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(report.Timeline, "returns an error") {
		t.Errorf("a write was refused:\n%s", report.Timeline)
	}
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		t.Errorf("(-want +got):\n%s\n%s", diff, report.Timeline)
	}
}

func TestKstatusFollowsWorkloadsInMemory(t *testing.T) {
	for name, c := range workloadCases() {
		t.Run(name, func(t *testing.T) { c.check(t, false) })
	}
}

func TestARealServerAcceptsEveryWorkloadStatus(t *testing.T) {
	if !server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
	for name, c := range workloadCases() {
		t.Run(name, func(t *testing.T) { c.check(t, true) })
	}
}
