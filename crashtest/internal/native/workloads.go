package native

import (
	"maps"
	"math"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const revisionsKept = 10

func defaultDeployment(d *appsv1.Deployment) {
	s := &d.Spec
	defaultPodSpec(&s.Template.Spec)
	point(&s.Replicas, 1)
	point(&s.RevisionHistoryLimit, revisionsKept)
	point(&s.ProgressDeadlineSeconds, 600)
	if fill(&s.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType); s.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		point(&s.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		point(&s.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		point(&s.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
	}
}

func defaultReplicaSet(set *appsv1.ReplicaSet) {
	defaultPodSpec(&set.Spec.Template.Spec)
	point(&set.Spec.Replicas, 1)
}

func defaultReplicationController(c *corev1.ReplicationController) { point(&c.Spec.Replicas, 1) }

func defaultStatefulSet(set *appsv1.StatefulSet) {
	s := &set.Spec
	defaultPodSpec(&s.Template.Spec)
	point(&s.Replicas, 1)
	point(&s.RevisionHistoryLimit, revisionsKept)
	fill(&s.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if s.UpdateStrategy.Type == "" {
		s.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		point(&s.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if rolling := s.UpdateStrategy.RollingUpdate; rolling != nil {
		point(&rolling.Partition, 0)
	}
	point(&s.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&s.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&s.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range s.VolumeClaimTemplates {
		s.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		defaultClaim(&s.VolumeClaimTemplates[i])
	}
}

func defaultDaemonSet(set *appsv1.DaemonSet) {
	s := &set.Spec
	defaultPodSpec(&s.Template.Spec)
	point(&s.RevisionHistoryLimit, revisionsKept)
	if fill(&s.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType); s.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		point(&s.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		point(&s.UpdateStrategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
		point(&s.UpdateStrategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
}

// prepareDaemonSet counts the templates in an annotation.
func prepareDaemonSet(set, old *appsv1.DaemonSet) field.ErrorList {
	templates, _ := strconv.Atoi(set.Annotations[appsv1.DeprecatedTemplateGeneration])
	if old != nil {
		if templates, _ = strconv.Atoi(old.Annotations[appsv1.DeprecatedTemplateGeneration]); !equality.Semantic.DeepEqual(set.Spec.Template, old.Spec.Template) {
			templates++
		}
	}
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(max(templates, 1)))
	return nil
}

func defaultJob(job *batchv1.Job) {
	s := &job.Spec
	defaultPodSpec(&s.Template.Spec)
	if s.Parallelism == nil {
		point(&s.Completions, 1)
	}
	point(&s.Parallelism, 1)
	if s.BackoffLimitPerIndex != nil {
		point(&s.BackoffLimit, math.MaxInt32)
	}
	point(&s.BackoffLimit, 6)
	point(&s.CompletionMode, batchv1.NonIndexedCompletion)
	point(&s.Suspend, false)
	point(&s.ManualSelector, false)
	if s.PodFailurePolicy != nil {
		point(&s.PodReplacementPolicy, batchv1.Failed)
		for _, rule := range s.PodFailurePolicy.Rules {
			for i := range rule.OnPodConditions {
				fill(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
			}
		}
	}
	point(&s.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	if len(job.Labels) == 0 {
		job.Labels = maps.Clone(s.Template.Labels)
	}
}

func prepareJob(job, old *batchv1.Job) field.ErrorList {
	s := &job.Spec
	if old == nil {
		selectPods(job)
		return nil
	}
	// allowed is the old template, with each change that an update may make.
	allowed := old.Spec.Template.DeepCopy()
	if ptr.Deref(old.Spec.Suspend, false) && old.Status.StartTime == nil {
		allowed.Labels, allowed.Annotations = s.Template.Labels, s.Template.Annotations
		is, was := &s.Template.Spec, &allowed.Spec
		was.NodeSelector, was.Affinity, was.Tolerations, was.SchedulingGates = is.NodeSelector, is.Affinity, is.Tolerations, is.SchedulingGates
	}
	errs := frozen(spec.Child("template"), &s.Template, allowed, validation.FieldImmutableErrorMsg)
	if *s.CompletionMode != batchv1.IndexedCompletion || !ptr.Equal(s.Completions, s.Parallelism) {
		errs = append(errs, frozen(spec.Child("completions"), s.Completions, old.Spec.Completions, validation.FieldImmutableErrorMsg)...)
	}
	return errs
}

// selectPods gives a new Job a selector of its own.
func selectPods(job *batchv1.Job) {
	s, uid := &job.Spec, string(job.UID)
	if *s.ManualSelector {
		return
	}
	inherits := maps.Equal(job.Labels, s.Template.Labels)
	s.Template.Labels = labels.Merge(labels.Set{
		batchv1.ControllerUidLabel: uid, "controller-uid": uid, batchv1.JobNameLabel: job.Name, "job-name": job.Name,
	}, s.Template.Labels)
	point(&s.Selector, metav1.LabelSelector{})
	s.Selector.MatchLabels = labels.Merge(labels.Set{batchv1.ControllerUidLabel: uid}, s.Selector.MatchLabels)
	if inherits {
		job.Labels = s.Template.Labels
	}
}

func defaultCronJob(job *batchv1.CronJob) {
	s := &job.Spec
	defaultPodSpec(&s.JobTemplate.Spec.Template.Spec)
	fill(&s.ConcurrencyPolicy, batchv1.AllowConcurrent)
	point(&s.Suspend, false)
	point(&s.SuccessfulJobsHistoryLimit, 3)
	point(&s.FailedJobsHistoryLimit, 1)
}
