package builtin

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func job(j *batchv1.Job) *Condition {
	if failure := jobFailure(j); failure != nil {
		return failure
	}
	switch failing := trueOnJob(j, batchv1.JobFailureTarget); {
	case trueOnJob(j, batchv1.JobComplete) != nil:
		return say(Reached, "Complete", "is complete")
	case failing != nil: // its Pods are still being stopped
		return say(Pending, cmp.Or(failing.Reason, "JobFailing"), "is failing").because(failing.Message)
	case ptr.Deref(j.Spec.Suspend, false):
		return say(Pending, "JobSuspended", "is suspended")
	}
	return say(Pending, "JobRunning", "is not complete: of its Pods, %d are active, %d have succeeded and %d have failed", j.Status.Active, j.Status.Succeeded, j.Status.Failed)
}

func jobFailure(j *batchv1.Job) *Condition {
	if failed := trueOnJob(j, batchv1.JobFailed); failed != nil {
		return say(Failed, cmp.Or(failed.Reason, "JobFailed"), "has failed").because(failed.Message)
	}
	return nil
}

func trueOnJob(j *batchv1.Job, conditionType batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range j.Status.Conditions {
		if c.Type == conditionType && c.Status == corev1.ConditionTrue {
			return &j.Status.Conditions[i]
		}
	}
	return nil
}
