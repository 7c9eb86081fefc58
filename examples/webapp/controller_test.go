package webapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/webapp/api/v1"
	"github.com/statusguard/statusguard/internal/crdcheck"
	"github.com/statusguard/statusguard/test/kubelet"
)

func TestCRDsAreClean(t *testing.T) { rig.Must(t, crdcheck.Verify("crd")) }

// life is one WebApp beside the real controllers. The test is its user and its kubelet.
type life struct {
	*testing.T
	operator *rig.Operator
	app      *v1.WebApp
}

func TestLifeBesideTheRealControllers(t *testing.T) {
	if !server.Server.Full {
		t.Skip("needs kube-controller-manager and kubectl: set KUBEBUILDER_ASSETS")
	}
	_, err := server.Server.StartControllers(t.Context())
	rig.Must(t, err)
	dns := &fakeDNS{records: map[string]string{}}
	l := &life{T: t, app: newApp(), operator: rig.Halves{Guarded: func(p *rig.Process) {
		p.Manage(&server, func(mgr ctrl.Manager) error { return Setup(mgr, dns) })
	}}.GuardedOperator(t)}
	versions, err := server.Watch(t.Context(), &v1.WebAppList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	rig.Must(t, err)
	defer versions.Stop()

	t.Log("a missing Secret")
	rig.Must(t, server.Create(t.Context(), l.app))
	l.becomes(nothingStarts, kstatus.InProgressStatus, "SecretMissing", "Secret default/shop does not exist")
	rig.Must(t, server.Create(t.Context(), newSecret()))

	t.Log("the first rollout")
	l.becomes(nothingStarts, kstatus.InProgressStatus, "JobRunning", "Job default/shop-migrate-1 is not complete")
	l.becomes(onlyJobsStart, kstatus.InProgressStatus, "PodsUnavailable", "Deployment default/shop is not ready: 0 of 3 Pods are available")
	if published := dns.all(); len(published) > 0 {
		t.Errorf("with no Pod running, DNS has %v", published)
	}
	l.becomes(allStart, kstatus.CurrentStatus, "Satisfied", "")
	if got := dns.all()["shop.default.apps.example.com"]; got != "default/shop" {
		t.Errorf("the name points to %q", got)
	}

	t.Log("a good upgrade")
	l.setVersion("2")
	l.becomes(onlyJobsStart, kstatus.InProgressStatus, "RollingOut", "Deployment default/shop is rolling out: 1 of 3 Pods are updated")
	l.becomes(allStart, kstatus.CurrentStatus, "Satisfied", "")

	t.Log("an image that cannot be pulled, and a rollback")
	l.setVersion(unpublished)
	l.becomes(allStart, kstatus.InProgressStatus, "RollingOut", "1 of 3 Pods are updated")
	l.setProgressDeadline(1) // which spares the test ten minutes
	l.becomes(allStart, kstatus.FailedStatus, "ProgressDeadlineExceeded", "Deployment default/shop has passed its progress deadline")
	l.setProgressDeadline(600)
	l.setVersion("2")
	l.becomes(allStart, kstatus.CurrentStatus, "Satisfied", "")

	t.Log("a failed migration, which succeeds when it is run again")
	l.setVersion(badMigration)
	l.becomes(nothingStarts, kstatus.InProgressStatus, "JobRunning", "Job default/shop-migrate-4")
	job := &batchv1.Job{ObjectMeta: rig.Named("shop-migrate-4")}
	rig.Edit(t, &server, job, func() { job.Spec.BackoffLimit = new(int32(0)) }) // and minutes of retries
	l.becomes(allStart, kstatus.FailedStatus, "BackoffLimitExceeded", "Job default/shop-migrate-4 has failed")
	rig.Must(t, server.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	l.becomes(allSucceed, kstatus.CurrentStatus, "Satisfied", "")

	t.Log("a Secret that goes, and a deletion")
	rig.Must(t, server.Delete(t.Context(), newSecret()))
	l.becomes(allStart, kstatus.InProgressStatus, "SecretMissing", "")
	rig.Must(t, server.Delete(t.Context(), l.app))
	rig.Must(t, l.operator.Until(func() error {
		return errors.Join(rig.Gone(t.Context(), &server, newApp()), rig.Gone(t.Context(), &server, job),
			rig.Gone(t.Context(), &server, &appsv1.Deployment{ObjectMeta: rig.Named("shop")}), rig.Gone(t.Context(), &server, &corev1.Service{ObjectMeta: rig.Named("shop")}))
	}))
	if left := dns.all(); len(left) > 0 {
		t.Errorf("DNS still has %v", left)
	}
	l.checkVersions(versions)
}

func (l *life) setVersion(version string) {
	rig.Edit(l.T, &server, l.app, func() { l.app.Spec.Version = version })
}

func (l *life) setProgressDeadline(seconds int32) {
	d := &appsv1.Deployment{ObjectMeta: rig.Named("shop")}
	rig.Edit(l.T, &server, d, func() { d.Spec.ProgressDeadlineSeconds = &seconds })
}

func isJobs(pod *corev1.Pod) bool { return pod.Spec.RestartPolicy == corev1.RestartPolicyNever }

func nothingStarts(pod *corev1.Pod) kubelet.State {
	return cmp.Or(kubelet.StateOf(pod), kubelet.Creating)
}

func onlyJobsStart(pod *corev1.Pod) kubelet.State {
	if isJobs(pod) {
		return allStart(pod)
	}
	return nothingStarts(pod)
}

func allStart(pod *corev1.Pod) kubelet.State {
	switch {
	case !fails(pod.Spec):
		return allSucceed(pod)
	case isJobs(pod):
		return kubelet.Failed
	}
	return kubelet.Unpullable
}

func allSucceed(pod *corev1.Pod) kubelet.State {
	if isJobs(pod) {
		return kubelet.Succeeded
	}
	return kubelet.Running
}

// becomes plays the kubelet until Ready has the reason and message, and then asks the readers.
func (l *life) becomes(fate func(*corev1.Pod) kubelet.State, want kstatus.Status, reason, message string) {
	l.Helper()
	ready := conditionstest.False("Ready")
	if want == kstatus.CurrentStatus {
		ready = conditionstest.True("Ready")
	}
	rig.Must(l.T, l.operator.Until(func() error {
		if err := errors.Join(kubelet.Sync(l.Context(), &server, "default", fate), rig.Has(l.Context(), &server, l.app, ready.WithReason(reason).WithMessageContaining(message))); err != nil {
			return err
		}
		return rig.ReadsAs(l.Context(), &server, l.app, want)
	}))
}

// checkVersions goes through every version that was stored, to the deletion.
func (l *life) checkVersions(versions watch.Interface) {
	readyAt := map[int64]bool{}
	for event := range versions.ResultChan() {
		app, ok := event.Object.(*v1.WebApp)
		if !ok {
			break
		}
		if event.Type == watch.Deleted {
			if len(readyAt) != 4 {
				l.Errorf("it was Ready at the generations %v, want four", readyAt)
			}
			return
		}
		ready := conditions.IsTrue(app, "Ready")
		if health := rig.Health(app); ready != (health == kstatus.CurrentStatus) {
			l.Errorf("kstatus says %s of %+v", health, app.Status)
		}
		if ready {
			readyAt[app.Generation] = true
			if err := reallyServes(l.Context(), app); err != nil {
				l.Errorf("generation %d was Ready, but %v", app.Generation, err)
			}
		}
	}
	l.Error("the watch ended early")
}

// reallyServes looks at the Pods as they were at the moment when a version of the WebApp was stored.
func reallyServes(ctx context.Context, app *v1.WebApp) error {
	var pods corev1.PodList
	then := &metav1.ListOptions{ResourceVersion: app.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	if err := server.List(ctx, &pods, &client.ListOptions{Namespace: app.Namespace, Raw: then}); err != nil {
		return err
	}
	var serving int32
	migrated := false
	for _, pod := range pods.Items {
		image, state := pod.Spec.Containers[0].Image, kubelet.StateOf(&pod)
		switch current := strings.HasSuffix(image, ":"+app.Spec.Version); {
		case isJobs(&pod):
			migrated = migrated || current && state == kubelet.Succeeded
		case !current || state != kubelet.Running:
			return fmt.Errorf("a Pod of %s was %s", image, state)
		default:
			serving++
		}
	}
	if !migrated || serving != app.Spec.Replicas {
		return fmt.Errorf("%d Pods served, and migrated was %t", serving, migrated)
	}
	return nil
}
