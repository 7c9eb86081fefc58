package operations_test

import (
	"context"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// newSeeding creates one Job for each Widget. The reader is mgr.GetAPIReader().
func newSeeding(c client.Client, reader client.Reader) (*reentrancy.Operation[*v1.Widget, int32], error) {
	return reentrancy.New(c, reentrancy.Options[*v1.Widget, int32]{
		Key: "example.com/seed", Condition: "Seeding",
		Needed: func(ctx context.Context, w *v1.Widget) (int32, bool, error) {
			if conditions.Get(w, "Seeding").Stored.Reason == string(reentrancy.Completed) {
				return 0, false, nil
			}
			// A restore from a backup loses the status and the UID, but not the Job.
			var jobs batchv1.JobList
			err := reader.List(ctx, &jobs, client.InNamespace(w.Namespace), client.MatchingLabels{"example.com/seeds": w.Name})
			return w.Spec.Size, len(jobs.Items) == 0, err
		},
		Do: func(ctx context.Context, w *v1.Widget, m reentrancy.Marker[int32]) error {
			job := &batchv1.Job{Spec: seedJob(m.Payload), ObjectMeta: metav1.ObjectMeta{
				Namespace: w.Namespace, Name: m.Name(w.Name), Labels: map[string]string{"example.com/seeds": w.Name},
			}}
			m.Stamp(job)
			return client.IgnoreAlreadyExists(c.Create(ctx, job))
		},
		Done: reentrancy.ChildStamped[*v1.Widget, int32](reader, &batchv1.JobList{}),
	})
}

func seedJob(size int32) batchv1.JobSpec {
	return batchv1.JobSpec{Completions: &size, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "seed", Image: "seed"}},
	}}}
}

func TestDocumentedSeedingHappensOnceAcrossAFaultAndARestore(t *testing.T) {
	r := rig.New(t)
	if !rig.Server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
	withJobs := v1.NewScheme()
	r.Must(batchv1.AddToScheme(withJobs))
	r.Connect(withJobs)
	seeding, err := newSeeding(r.Client, r.Client)
	r.Must(err)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	wantOneJob := func(when string) {
		r.Must(rig.Reconcile(r, guard, w, seeding.Wrap(rig.Provision)))
		var jobs batchv1.JobList
		r.Must(r.Client.List(r.Context(), &jobs, client.MatchingLabels{"example.com/seeds": w.Name}))
		r.Equal("Jobs and Ready "+when, []any{len(jobs.Items), conditions.IsTrue(rig.Stored(r, w), "Ready")}, []any{1, true})
	}

	r.On("PATCH status", 3, rig.Answer(500)) // the result, after the Job was created
	r.WantError(rig.Reconcile(r, guard, w, seeding.Wrap(rig.Provision)), "flushing the status")
	wantOneJob("after a fault")
	r.Delete(w)
	rig.Create(r, &v1.Widget{})
	wantOneJob("after a restore")
}
