package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const defaultBackoffLimit = 6

// Job is the Rules of the Job controller.
type Job struct{}

// Goal implements Rules.
func (Job) Goal(j *batchv1.Job) string { return fmt.Sprint(suspended(j), starved(j)) }

// Idle implements Rules.
func (Job) Idle(j *batchv1.Job) bool { return untouchable(j) || suspended(j) || starved(j) }

// Up implements Rules. A Job that has reached its goal is Idle.
func (Job) Up(*batchv1.Job) bool { return false }

// SetStatus implements Rules.
func (Job) SetStatus(j *batchv1.Job, p Progress) {
	if untouchable(j) {
		return
	}
	s := &j.Status
	s.Active, s.Ready, s.Terminating = 0, ptr.To[int32](0), ptr.To[int32](0)
	s.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}
	if suspended(j) {
		// The server lets the start time change only while the Job is suspended.
		s.StartTime = nil
		addJobConditions(j, p.Now, "JobSuspended", "Job suspended", batchv1.JobSuspended)
		return
	}
	// The real controller sets it to False, which would tell whether the suspension was seen.
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended })
	s.StartTime = cmp.Or(s.StartTime, &p.Now)

	switch {
	case starved(j):
	case p.Stage == Starting:
		s.Active = activePods(j)
	case p.Stage == Running:
		s.Active, s.Ready = activePods(j), ptr.To(activePods(j))
	case p.Fails && completions(j) > 0:
		failJob(j, p.Now)
	default:
		s.Succeeded, s.CompletionTime = completions(j), &p.Now
		if ptr.Deref(j.Spec.CompletionMode, "") == batchv1.IndexedCompletion {
			s.CompletedIndexes = indexesBelow(completions(j))
		}
		addJobConditions(j, p.Now, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods", batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
	}
}

func failJob(j *batchv1.Job, now metav1.Time) {
	reason, message := batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
	failed := int64(ptr.Deref(j.Spec.BackoffLimit, defaultBackoffLimit)) + 1
	if limit := j.Spec.BackoffLimitPerIndex; limit != nil {
		reason, message = batchv1.JobReasonFailedIndexes, "Job has failed indexes"
		failed = (int64(*limit) + 1) * int64(completions(j))
		j.Status.FailedIndexes = ptr.To(indexesBelow(completions(j)))
	} else if j.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		// The retries happened inside the Pods.
		failed = int64(activePods(j))
	}
	j.Status.Failed = max(j.Status.Failed, int32(min(failed, math.MaxInt32)))
	addJobConditions(j, now, reason, message, batchv1.JobFailureTarget, batchv1.JobFailed)
}

func untouchable(j *batchv1.Job) bool {
	return hasJobCondition(j, batchv1.JobComplete) || hasJobCondition(j, batchv1.JobFailed) ||
		ptr.Deref(j.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
}

func suspended(j *batchv1.Job) bool { return ptr.Deref(j.Spec.Suspend, false) }

// starved reports whether a Job has work left but may run no Pods.
func starved(j *batchv1.Job) bool { return parallelism(j) == 0 && ptr.Deref(j.Spec.Completions, 1) > 0 }

func parallelism(j *batchv1.Job) int32 { return ptr.Deref(j.Spec.Parallelism, 1) }

func completions(j *batchv1.Job) int32 { return ptr.Deref(j.Spec.Completions, parallelism(j)) }

func activePods(j *batchv1.Job) int32 { return min(parallelism(j), completions(j)) }

// indexesBelow formats 0 to n-1 as the Job controller does, with a range only for three or more.
func indexesBelow(n int32) string {
	switch n {
	case 0:
		return ""
	case 1:
		return "0"
	case 2:
		return "0,1"
	}
	return fmt.Sprintf("0-%d", n-1)
}

func hasJobCondition(j *batchv1.Job, t batchv1.JobConditionType) bool {
	return slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == t && c.Status == corev1.ConditionTrue })
}

func addJobConditions(j *batchv1.Job, now metav1.Time, reason, message string, types ...batchv1.JobConditionType) {
	for _, t := range types {
		if hasJobCondition(j, t) {
			continue
		}
		others := slices.DeleteFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == t })
		others = append(others, batchv1.JobCondition{
			Type: t, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastProbeTime: now, LastTransitionTime: now,
		})
		j.Status.Conditions = others
	}
}
