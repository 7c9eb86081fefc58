package workloads

import (
	"context"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestStandInsRollOutAsTheRealControllersDo(t *testing.T) {
	seen := realRun(t)
	for i, s := range stories() {
		if err := seen.differences[i]; err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}

// rests are the summaries of an object after one edit: while its new Pods are starting, and in the end.
type rests struct{ starting, final string }

func slow[T client.Object]() crashtest.Workload[T] {
	return crashtest.Workload[T]{Delay: time.Minute, Fails: func(obj T) bool { return broken(&templateOf(obj).Spec) }}
}

// withStandIns returns where the story rests after the creation, and after each edit.
func (s story) withStandIns(ctx context.Context) ([]rests, error) {
	var (
		all  []rests
		step int
		from time.Time
	)
	scenario := crashtest.Scenario{
		Objects: []client.Object{s.object}, Replay: "clean",
		// A scenario needs an operator.
		Controllers: []crashtest.Controller{{For: &corev1.ConfigMap{}, New: func(client.Client) (reconcile.Reconciler, error) {
			return reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil }), nil
		}}},
		StandIns: []crashtest.Controller{
			crashtest.Deployments(slow[*appsv1.Deployment]()), crashtest.StatefulSets(slow[*appsv1.StatefulSet]()),
			crashtest.DaemonSets(slow[*appsv1.DaemonSet]()), crashtest.Jobs(slow[*batchv1.Job]()),
		},
		Reset: func() { all, step, from = make([]rests, len(s.edits)+1), 0, time.Now() },
		Invariants: []crashtest.Invariant{crashtest.InvariantFunc(func(ctx context.Context, state *crashtest.State) (err error) {
			if all[step].final, err = summarize(ctx, state, s.object); time.Since(from) < time.Second {
				all[step].starting = all[step].final
			}
			return err
		})},
	}
	for i, e := range s.edits {
		scenario.Steps = append(scenario.Steps, crashtest.Step{Do: func(ctx context.Context, c client.Client) error {
			step, from = i+1, time.Now()
			return update(ctx, c, s.object, e.change)
		}})
	}
	_, err := crashtest.Explore(ctx, scenario)
	return all, err
}
