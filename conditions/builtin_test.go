package conditions_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/conditions"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1", "PersistentVolumeClaim": "v1", "Service": "v1", "Pod": "v1",
}

// loose is an unstructured object called a, at generation 2.
func loose(t *testing.T, kind, content string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: a, generation: 2}, %s}", apiVersions[kind], kind, content), u); err != nil {
		t.Fatal(err)
	}
	return u
}

// typed is u as a client returns it, with no kind.
func typed(u *unstructured.Unstructured) (metav1.Object, error) {
	obj, err := scheme.Scheme.New(u.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, obj)
	obj.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(""))
	return obj.(metav1.Object), err
}

func brief(v conditions.Verdict) string {
	text := fmt.Sprintf("%s/%s: %s", v.Status, v.Reason, v.Message)
	if v.Failed {
		return "failed, " + text
	}
	return text
}

func counts(total, updated, available int) string {
	return fmt.Sprintf("observedGeneration: 2, replicas: %d, updatedReplicas: %d, readyReplicas: %[1]d, availableReplicas: %[3]d", total, updated, available)
}

const (
	isAvailable = `{type: Available, status: "True", reason: MinimumReplicasAvailable}`
	timedOut    = `{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}`
	overQuota   = `{type: ReplicaFailure, status: "True", reason: FailedCreate, message: exceeded quota}`
	jobFailed   = `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded, message: too many tries}]}`
	notReady    = `{type: Ready, status: "False", reason: ContainersNotReady}`
)

func TestWhatBuiltInKindsSay(t *testing.T) {
	three := func(spec, status string) string { return "spec: {replicas: 3, " + spec + "}, status: {" + status + "}" }
	daemons := func(strategy string, updated, available int) string {
		return fmt.Sprintf("spec: {updateStrategy: {type: %s}}, status: {observedGeneration: 2, desiredNumberScheduled: 3, updatedNumberScheduled: %d, numberAvailable: %d}", strategy, updated, available)
	}
	const (
		rolledOut   = "True/RolledOut: %s has rolled out: 3 of 3 Pods are available"
		unavailable = "False/PodsUnavailable: %s is not ready: 2 of 3 Pods are available"
		oneUpdated  = "False/RollingOut: %s is rolling out: 1 of 3 Pods are updated"
		oneTooMany  = "False/RollingOut: %s is rolling out: 1 of 4 Pods are yet to be replaced or removed"
		unobserved  = "Unknown/Stale: %s waits for its controller to see the current spec"
		onDelete    = "updateStrategy: {type: OnDelete}"
	)
	for _, c := range []struct{ kind, why, condition, content, want string }{
		{"Deployment", "rolled out", "Ready", three("", counts(3, 3, 3)), rolledOut},
		{"Deployment", "one replica by default", "Ready", "status: {" + counts(1, 1, 1) + "}", "True/RolledOut: %s has rolled out: 1 of 1 Pods are available"},
		{"Deployment", "scaled to zero", "Ready", "spec: {replicas: 0}, status: {observedGeneration: 2}", "True/RolledOut: %s has rolled out: 0 of 0 Pods are available"},
		{"Deployment", "never observed", "Ready", "spec: {replicas: 0}", unobserved},
		{"Deployment", "an old spec's failure", "Ready", three("", "observedGeneration: 1, conditions: ["+timedOut+"]"), unobserved},
		{"Deployment", "old Pods serve", "Ready", three("", counts(4, 1, 3)), oneUpdated},
		{"Deployment", "the last old Pod is left", "Ready", three("", counts(4, 3, 3)), oneTooMany},
		{"Deployment", "scaling down", "Ready", three("", counts(4, 4, 4)), oneTooMany},
		{"Deployment", "a Pod is down", "Ready", three("", counts(3, 3, 2)), unavailable},
		{"Deployment", "paused in a rollout", "Ready", three("paused: true", counts(3, 0, 3)), "False/DeploymentPaused: %s is paused: 0 of 3 Pods are updated"},
		{"Deployment", "paused with nothing to do", "Ready", three("paused: true", counts(3, 3, 3)), rolledOut},
		{"Deployment", "over quota", "Ready", three("", counts(3, 0, 3)+", conditions: ["+overQuota+"]"), "False/FailedCreate: %s is rolling out: 0 of 3 Pods are updated: exceeded quota"},
		{
			"Deployment", "over quota for too long", "Ready", three("", counts(3, 0, 3)+", conditions: ["+overQuota+", "+timedOut+"]"),
			"failed, False/ProgressDeadlineExceeded: %s has passed its progress deadline: 0 of 3 Pods are updated: exceeded quota",
		},
		{
			"Deployment", "recreating after a failure", "Ready", three("strategy: {type: Recreate}", counts(3, 0, 0)+", conditions: ["+timedOut+"]"),
			"False/RollingOut: %s is rolling out: 0 of 3 Pods are updated",
		},
		{"Deployment", "on old Pods", "Available", three("", counts(4, 1, 3)+", conditions: ["+isAvailable+"]"), "Unknown/Stale: %s is Available, but 3 of 4 Pods are of an older template"},
		{"Deployment", "on new Pods", "Available", three("", counts(3, 3, 3)+", conditions: ["+isAvailable+"]"), "True/MinimumReplicasAvailable: %s: Available is True: MinimumReplicasAvailable"},
		{"Deployment", "someone's True is not enough", "Ready", three("", counts(4, 1, 3)+`, conditions: [{type: Ready, status: "True"}]`), oneUpdated},
		{"Deployment", "someone's False stands", "Ready", three("", counts(3, 3, 3)+`, conditions: [{type: Ready, status: "False", reason: Canary}]`), "False/Canary: %s: Ready is False: Canary"},

		{"StatefulSet", "rolled out", "Ready", three("", counts(3, 3, 3)), rolledOut},
		{"StatefulSet", "not observed", "Ready", three("", "observedGeneration: 1"), unobserved},
		{"StatefulSet", "rolling", "Ready", three("", counts(3, 1, 3)), oneUpdated},
		{"StatefulSet", "ready, and not yet available", "Ready", three("", counts(3, 3, 2)), unavailable},
		{"StatefulSet", "scaling down", "Ready", three("", counts(4, 4, 3)), oneTooMany},
		{"StatefulSet", "updated to its partition", "Ready", three("updateStrategy: {rollingUpdate: {partition: 2}}", counts(3, 1, 3)), rolledOut},
		{"StatefulSet", "short of its partition", "Ready", three("updateStrategy: {rollingUpdate: {partition: 1}}", counts(3, 1, 3)), "False/RollingOut: %s is rolling out: 1 of 2 Pods are updated"},
		{"StatefulSet", "a partition above all Pods", "Ready", three("updateStrategy: {rollingUpdate: {partition: 9}}", counts(3, 0, 3)), rolledOut},
		{
			"StatefulSet", "a canary is undone", "Ready", three("updateStrategy: {rollingUpdate: {partition: 2}}", counts(3, 2, 3)+", currentRevision: a, updateRevision: a"),
			"False/RollingOut: %s is rolling out: 2 of 3 Pods are updated",
		},
		{"StatefulSet", "OnDelete with old Pods", "Ready", three(onDelete, counts(3, 0, 3)), rolledOut},
		{"StatefulSet", "OnDelete with a Pod down", "Ready", three(onDelete, counts(3, 0, 2)), unavailable},

		{"DaemonSet", "rolled out", "Ready", daemons("RollingUpdate", 3, 3), rolledOut},
		{"DaemonSet", "never observed", "Ready", "status: {}", unobserved},
		{"DaemonSet", "rolling", "Ready", daemons("RollingUpdate", 1, 3), oneUpdated},
		{"DaemonSet", "a Pod is down", "Ready", daemons("RollingUpdate", 3, 2), unavailable},
		{"DaemonSet", "OnDelete with old Pods", "Ready", daemons("OnDelete", 0, 3), rolledOut},
		{"DaemonSet", "OnDelete with a Pod down", "Ready", daemons("OnDelete", 0, 2), unavailable},

		{"Job", "running", "Ready", "status: {active: 1, failed: 2}", "False/JobRunning: %s is not complete: of its Pods, 1 are active, 0 have succeeded and 2 have failed"},
		{"Job", "suspended", "Ready", "spec: {suspend: true}", "False/JobSuspended: %s is suspended"},
		{"Job", "complete", "Ready", `spec: {suspend: true}, status: {conditions: [{type: Complete, status: "True"}]}`, "True/Complete: %s is complete"},
		{"Job", "stopping", "Ready", `status: {conditions: [{type: FailureTarget, status: "True", reason: DeadlineExceeded}]}`, "False/DeadlineExceeded: %s is failing"},
		{"Job", "failed", "Ready", jobFailed, "failed, False/BackoffLimitExceeded: %s has failed: too many tries"},
		{"Job", "failed", "Complete", jobFailed, "failed, False/BackoffLimitExceeded: %s has failed: too many tries"},
		{"Job", "running", "Complete", "status: {active: 1}", "Unknown/Absent: %s: Complete is not reported"},

		{"PersistentVolumeClaim", "pending", "Ready", "status: {phase: Pending}", "False/Unbound: %s is not bound to a volume yet"},
		{"PersistentVolumeClaim", "bound", "Ready", "status: {phase: Bound}", "True/Bound: %s is bound"},
		{"PersistentVolumeClaim", "lost", "Ready", "status: {phase: Lost}", "failed, False/ClaimLost: %s has lost its volume"},

		{"Service", "inside the cluster", "Ready", "spec: {}", "True/Exists: %s exists"},
		{"Service", "no address", "Ready", "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{}]}}", "False/NoAddress: %s waits for the address of its load balancer"},
		{"Service", "a host name", "Ready", "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: h}]}}", "True/AddressAssigned: %s has an address"},

		{"Pod", "no node", "Ready", `status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no memory}]}`, "False/Unschedulable: %s has no node: no memory"},
		{
			"Pod", "trouble behind a routine wait", "Ready", "status: {conditions: [" + notReady + `], containerStatuses: [{name: x, state: {waiting: {reason: ContainerCreating}}},
				{name: z, state: {waiting: {reason: ErrImagePull, message: not found}}}]}`, "False/ErrImagePull: %s waits for its container z: ErrImagePull: not found",
		},
		{
			"Pod", "an init container crashes", "Ready", "status: {conditions: [" + notReady + `], initContainerStatuses: [{name: i, state: {waiting: {reason: CrashLoopBackOff}}}],
				containerStatuses: [{name: x, state: {waiting: {reason: PodInitializing}}}]}`, "False/CrashLoopBackOff: %s waits for its container i: CrashLoopBackOff",
		},
		{"Pod", "evicted", "Ready", "status: {phase: Failed, reason: Evicted, message: no disk, conditions: [" + notReady + "]}", "False/Evicted: %s has stopped: no disk"},
		{"Pod", "a probe fails", "Ready", "status: {conditions: [" + notReady + "]}", "False/ContainersNotReady: %s: Ready is False: ContainersNotReady"},
		{
			"Pod", "an old spec's trouble", "Ready", "status: {observedGeneration: 1, conditions: [" + notReady + "], containerStatuses: [{name: x, state: {waiting: {reason: ErrImagePull}}}]}",
			"Unknown/Stale: %s: Ready describes another generation",
		},
	} {
		u := loose(t, c.kind, c.content)
		obj, err := typed(u)
		if err != nil {
			t.Fatal(err)
		}
		for _, child := range []metav1.Object{u, obj} {
			verdict := conditions.One(child, c.condition)
			if got, want := brief(verdict), fmt.Sprintf(c.want, c.kind+" a"); got != want {
				t.Errorf("%s, %s, as %T:\n got %s\nwant %s", c.kind, c.why, child, got, want)
			}
			parent, all := newWidget("parent"), conditions.All([]metav1.Object{child}, c.condition, conditions.AggregateOptions{RequireObservedGeneration: c.kind != "Pod"})
			conditions.Mirror(parent, "Child", child, c.condition)
			if conditions.StatusOf(child, c.condition) != verdict.Status || conditions.StatusOf(parent, "Child") != verdict.Status || all.Status != verdict.Status || all.Failed != verdict.Failed {
				t.Errorf("%s, %s, as %T: the readers disagree with %+v", c.kind, c.why, child, verdict)
			}
		}
	}
}

func TestAStaleAvailableIsStillStored(t *testing.T) {
	got := conditions.Get(loose(t, "Deployment", "status: {"+counts(2, 1, 1)+", conditions: ["+isAvailable+"]}"), "Available")
	want := conditions.Reading{Status: "Unknown", Freshness: conditions.Stale, Stored: metav1.Condition{Type: "Available", Status: "True", Reason: "MinimumReplicasAvailable"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhatOnlyLooksLikeAReadyWorkloadIsNotOne(t *testing.T) {
	knative, deleting := loose(t, "Service", "spec: {}"), loose(t, "Deployment", "status: {"+counts(1, 1, 1)+"}")
	knative.SetAPIVersion("serving.knative.dev/v1")
	deleting.SetDeletionTimestamp(&metav1.Time{Time: metav1.Now().Time})
	for why, c := range map[string]struct {
		obj  metav1.Object
		want string
	}{
		"a namesake in another group":     {knative, "Unknown/Absent"},
		"a Service that was not found":    {&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, "Unknown/Absent"},
		"a DaemonSet that was not found":  {&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, "Unknown/Absent"},
		"a fake client's new DaemonSet":   {&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "1"}}, "Unknown/Stale"},
		"only a Service's metadata":       {&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}}, "Unknown/Absent"},
		"a nil Deployment":                {(*appsv1.Deployment)(nil), "Unknown/Absent"},
		"a Deployment that is going":      {deleting, "False/Deleting"},
		"a count that is not of its type": {loose(t, "Deployment", "spec: {replicas: 0}, status: {observedGeneration: 2, replicas: many}"), "Unknown/Stale: Deployment a cannot be read"},
	} {
		if got := brief(conditions.One(c.obj, "Ready")); !strings.HasPrefix(got, c.want) || conditions.IsTrue(c.obj, "Ready") {
			t.Errorf("%s: got %s, want %s", why, got, c.want)
		}
	}
}
