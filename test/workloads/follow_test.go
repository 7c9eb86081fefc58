package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/test/kubelet"
)

// follow takes a story through the real controllers, and returns where they first rest otherwise than expected.
func (s story) follow(ctx context.Context, expected []rests) error {
	if err := createWithNamespace(ctx, s.object.DeepCopyObject().(client.Object), nil); err != nil {
		return err
	}
	for i, want := range expected {
		name := "the creation"
		if i > 0 {
			name = fmt.Sprintf("edit %d (%s)", i, s.edits[i-1].name)
			if err := s.apply(ctx, s.edits[i-1], want); err != nil {
				return fmt.Errorf("in %s: %w", name, err)
			}
		}
		if err := s.restsAt(ctx, want.starting, held); err != nil {
			return fmt.Errorf("after %s, with new Pods starting: %w", name, err)
		}
		if err := errors.Join(s.expireIfBroken(ctx), s.restsAt(ctx, want.final, released)); err != nil {
			return fmt.Errorf("after %s, in the end: %w", name, err)
		}
	}
	return nil
}

func (s story) apply(ctx context.Context, e edit, want rests) error {
	err := update(ctx, admin, s.object, func(obj client.Object) {
		if d, ok := obj.(*appsv1.Deployment); ok {
			d.Spec.ProgressDeadlineSeconds = nil
		}
		e.change(obj)
	})
	if err != nil || !e.unblocks {
		return err
	}
	stuck, err := s.rest(ctx, released, func(summary string) bool { return strings.HasPrefix(summary, "observed true") })
	if err != nil || stuck == want.final {
		return errors.Join(err, errors.New("the real controller should have waited for its broken Pod to be deleted"))
	}
	var pods corev1.PodList
	err = admin.List(ctx, &pods, client.InNamespace(s.name))
	for _, pod := range pods.Items {
		if broken(&pod.Spec) {
			err = errors.Join(err, admin.Delete(ctx, &pod))
		}
	}
	return err
}

// expireIfBroken spares the test the ten minutes of a Deployment's progress deadline.
func (s story) expireIfBroken(ctx context.Context) error {
	return update(ctx, admin, s.object, func(obj client.Object) {
		if d, ok := obj.(*appsv1.Deployment); ok && broken(&d.Spec.Template.Spec) {
			d.Spec.ProgressDeadlineSeconds = new(int32(1))
		}
	})
}

// held keeps new Pods from becoming ready, and those of a Job from ending.
func held(pod *corev1.Pod) kubelet.State {
	if pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		return kubelet.Running
	}
	return cmp.Or(kubelet.StateOf(pod), kubelet.Creating)
}

func released(pod *corev1.Pod) kubelet.State {
	switch ends := pod.Spec.RestartPolicy == corev1.RestartPolicyNever; {
	case ends && broken(&pod.Spec):
		return kubelet.Failed
	case ends:
		return kubelet.Succeeded
	case broken(&pod.Spec):
		return kubelet.Unpullable
	}
	return kubelet.Running
}

func (s story) restsAt(ctx context.Context, want string, fate func(*corev1.Pod) kubelet.State) error {
	if got, err := s.rest(ctx, fate, func(summary string) bool { return summary == want }); err != nil {
		return fmt.Errorf("%w\n    real: %s\nstand-in: %s", err, got, want)
	}
	return nil
}

// rest plays the kubelet until the summary is accepted, and has been the same for some looks in a row: the
// controllers may pass through a state that they do not stay in.
func (s story) rest(ctx context.Context, fate func(*corev1.Pod) kubelet.State, accepts func(string) bool) (summary string, _ error) {
	const looks = 4
	same := 0
	err := wait.PollUntilContextTimeout(ctx, 150*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		if err := kubelet.Sync(ctx, admin, s.name, fate); err != nil {
			return false, err
		}
		now, err := summarize(ctx, admin, s.object)
		if same++; now != summary {
			summary, same = now, 1
		}
		return same >= looks && accepts(summary), err
	})
	return summary, err
}
