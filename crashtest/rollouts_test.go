package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/crashtest"
)

// runs is an operator that keeps one workload, shaped by the Widget's size, and is Ready when judge says so.
func runs[T client.Object](kind T, standIn crashtest.Controller, shape func(T, int32), judge func(T) bool, sizes ...int32) crashtest.Scenario {
	s := withSetup(func(mgr manager.Manager) error {
		return forWidgets(mgr).Owns(kind).Complete(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			child := kind.DeepCopyObject().(T)
			child.SetNamespace(w.Namespace)
			child.SetName(w.Name)
			_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
				shape(child, w.Spec.Size)
				return controllerutil.SetControllerReference(w, child, c.Scheme())
			})
			return done(errors.Join(err, setReady(ctx, c, w, err == nil && judge(child))))
		}).on(mgr))
	})
	s.StandIns, s.Uncached = []crashtest.Controller{standIn}, []client.Object{&Widget{}}
	for _, size := range sizes {
		s.Steps = append(s.Steps, crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = size }))
	}
	return s
}

const brokenSize = 13

func templateFor(size int32) corev1.PodTemplateSpec {
	if size == brokenSize {
		return workloadTemplate("broken")
	}
	return workloadTemplate(fmt.Sprint("v", size))
}

func runsDeployment(judge func(*appsv1.Deployment) bool, sizes ...int32) crashtest.Scenario {
	return runs(&appsv1.Deployment{}, crashtest.Deployments(workloadSlow[*appsv1.Deployment]()),
		func(d *appsv1.Deployment, size int32) {
			d.Spec.Replicas, d.Spec.Template = ptr.To[int32](3), templateFor(size)
		}, judge, sizes...)
}

func runsStatefulSet(judge func(*appsv1.StatefulSet) bool, sizes ...int32) crashtest.Scenario {
	return runs(&appsv1.StatefulSet{}, crashtest.StatefulSets(workloadSlow[*appsv1.StatefulSet]()),
		func(s *appsv1.StatefulSet, size int32) {
			s.Spec.Replicas, s.Spec.Template = ptr.To[int32](3), templateFor(size)
		}, judge, sizes...)
}

func runsDaemonSet(judge func(*appsv1.DaemonSet) bool, sizes ...int32) crashtest.Scenario {
	return runs(&appsv1.DaemonSet{}, crashtest.DaemonSets(workloadSlow[*appsv1.DaemonSet]()),
		func(s *appsv1.DaemonSet, size int32) { s.Spec.Template = templateFor(size) }, judge, sizes...)
}

func isReady[T client.Object](child T) bool { return conditions.IsTrue(child, "Ready") }

func observedAndAvailable(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration == d.Generation && available(d)
}

func TestReadyBeforeTheEndOfARolloutFailsWithNoInvariant(t *testing.T) {
	for kind, s := range map[string]crashtest.Scenario{
		"Deployment":  runsDeployment(observedAndAvailable, 2),
		"StatefulSet": runsStatefulSet(func(s *appsv1.StatefulSet) bool { return s.Status.ReadyReplicas == 3 }, 2),
		"DaemonSet":   runsDaemonSet(func(s *appsv1.DaemonSet) bool { return s.Status.NumberAvailable == 3 }, 2),
	} {
		s.Replay = "clean"
		failure := mustFail(t, s, crashtest.FalseReady, "Widget default/a became Ready for generation 2, but "+kind+" default/a ", "Wait for the rollout")
		if want := "false-ready: Widget before its " + kind; failure.ID != want {
			t.Errorf("the ID is %q, want %q", failure.ID, want)
		}
	}
}

func TestWaitingForRolloutsPassesEveryFaultThroughAFailedUpdate(t *testing.T) {
	crashtest.Run(t, runsDeployment(isReady, brokenSize, 2))
	crashtest.Run(t, runsStatefulSet(isReady, brokenSize, 2))
	crashtest.Run(t, runsDaemonSet(isReady, brokenSize, 2))
}

func TestReadyIsNotFalseForARolloutThatIsNotThisGenerations(t *testing.T) {
	child := &appsv1.Deployment{ObjectMeta: named("a")}
	fixed := func(judge func(*appsv1.Deployment) bool) crashtest.Scenario {
		return runs(&appsv1.Deployment{}, crashtest.Deployments(workloadSlow[*appsv1.Deployment]()), func(d *appsv1.Deployment, _ int32) {
			d.Spec.Template.Spec = workloadTemplate("v1").Spec
		}, judge)
	}
	// The user restarts the Pods, and edits the Widget meanwhile.
	restarted := fixed(observedAndAvailable)
	restarted.Steps = []crashtest.Step{
		crashtest.Edit(child, func(d *appsv1.Deployment) { d.Spec.Template.Annotations = map[string]string{"restarted": "yes"} }),
		workloadAfter(10*time.Second, crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 })),
	}
	unplayed := fixed(func(*appsv1.Deployment) bool { return true })
	unplayed.StandIns = []crashtest.Controller{crashtest.StandIn(&appsv1.Deployment{}, func(*appsv1.Deployment) {})}
	// The first rollout is still under way when a generation that does not touch it is Ready.
	edited := false
	untouched := fixed(func(*appsv1.Deployment) bool { return edited })
	untouched.Reset = func() { edited = false }
	untouched.Steps = []crashtest.Step{workloadAfter(10*time.Second, crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size, edited = 2, true }))}
	for _, s := range []crashtest.Scenario{restarted, unplayed, untouched} {
		s.Replay = "clean"
		crashtest.Run(t, s)
	}
}

func TestReadyWithChildrenJudgesAWorkloadByItsRollout(t *testing.T) {
	for _, condition := range []string{"", "Available"} {
		invariants := []crashtest.Invariant{crashtest.ReadyWithChildren{Parent: &Widget{}, Child: &appsv1.Deployment{}, ChildCondition: condition}}
		right, wrong := runsDeployment(isReady, 2), runsDeployment(observedAndAvailable, 2)
		right.Invariants, right.Replay, wrong.Invariants, wrong.Replay = invariants, "clean", invariants, "clean"
		crashtest.Run(t, right)
		mustFail(t, wrong, crashtest.InvariantBroken, "of its child Deployment default/a is not True\nDeployment default/a is ")
	}
}

func TestWhatAStatefulSetKeepsOfEarlierSpecsIsNoDifference(t *testing.T) {
	for name, shape := range map[string]func(*appsv1.StatefulSet, int32){
		"claims": func(s *appsv1.StatefulSet, size int32) {
			s.Spec.Replicas, s.Spec.VolumeClaimTemplates = ptr.To(1+size), []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
		},
		"Pods": func(s *appsv1.StatefulSet, size int32) {
			s.Spec.Replicas, s.Spec.Template = ptr.To[int32](3), templateFor(size)
			s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr.To[int32](2)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := runs(&appsv1.StatefulSet{}, crashtest.StatefulSets(workloadSlow[*appsv1.StatefulSet]()), shape, isReady, 3, 1)
			s.Skip = only(crashtest.StepTiming)
			// The operator has no use for claims.
			s.Scheme = runtime.NewScheme()
			s.Scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1"}, &Widget{})
			if err := appsv1.AddToScheme(s.Scheme); err != nil {
				t.Fatal(err)
			}
			crashtest.Run(t, s)
		})
	}
}

func TestAStateWithOldPodsIsNotComparedAfterAnEarlyStep(t *testing.T) {
	s := runs(&appsv1.StatefulSet{}, crashtest.StatefulSets(workloadSlow[*appsv1.StatefulSet]()), func(s *appsv1.StatefulSet, size int32) {
		s.Spec.Replicas, s.Spec.Template, s.Spec.UpdateStrategy.Type = ptr.To[int32](3), templateFor(size), appsv1.OnDeleteStatefulSetStrategyType
	}, isReady, 2)
	s.Skip = only(crashtest.StepTiming)
	wantText(t, crashtest.Run(t, s).String(), "was not compared, since a workload keeps Pods of an earlier template")
}

func TestAStepInTheMiddleOfARolloutIsNoDifference(t *testing.T) {
	shape := func(s *appsv1.StatefulSet, size int32) {
		s.Spec.Replicas, s.Spec.Template = ptr.To(max(4-size, 1)), templateFor(max(size, 3))
		s.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	}
	for name, step := range map[string]crashtest.Step{
		"a scale-down": crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 3 }),
		"a bad image":  crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = brokenSize }),
		"a deletion":   crashtest.Delete(widget()),
	} {
		t.Run(name, func(t *testing.T) {
			s := runs(&appsv1.StatefulSet{}, crashtest.StatefulSets(workloadSlow[*appsv1.StatefulSet]()), shape, isReady)
			s.Steps, s.Skip = []crashtest.Step{workloadAfter(30*time.Second, step)}, only(crashtest.LongOutages|crashtest.LastingErrors)
			if name == "a bad image" {
				s.AllowUnready = s.Objects
			}
			crashtest.Run(t, s)
		})
	}
}

func TestAStatefulSetsClaimsAreBound(t *testing.T) {
	s := runs(&appsv1.StatefulSet{}, crashtest.StatefulSets(workloadSlow[*appsv1.StatefulSet]()), func(s *appsv1.StatefulSet, _ int32) {
		s.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	}, isReady)
	s.Replay, s.Expect = "clean", func(ctx context.Context, c client.Reader) error {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("data-a-0")}
		if err := c.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil || isReady(claim) {
			return err
		}
		return fmt.Errorf("the claim is %q", claim.Status.Phase)
	}
	crashtest.Run(t, s)
}
