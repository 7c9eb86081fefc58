package native

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// defaultPodSpec is for templates too.
func defaultPodSpec(s *corev1.PodSpec) {
	fill(&s.DNSPolicy, corev1.DNSClusterFirst)
	fill(&s.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&s.SchedulerName, corev1.DefaultSchedulerName)
	point(&s.SecurityContext, corev1.PodSecurityContext{})
	point(&s.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	s.ServiceAccountName = cmp.Or(s.ServiceAccountName, s.DeprecatedServiceAccount)
	s.DeprecatedServiceAccount = s.ServiceAccountName
	for _, c := range containers(s) {
		defaultContainer(c)
	}
	for i := range s.Volumes {
		defaultVolume(&s.Volumes[i].VolumeSource)
	}
}

func containers(s *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{s.InitContainers, s.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func defaultContainer(c *corev1.Container) {
	fill(&c.ImagePullPolicy, pullPolicy(c.Image))
	fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	roundUp(c.Resources.Limits, c.Resources.Requests)
	for i := range c.Ports {
		fill(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range c.Env {
		if variable.ValueFrom != nil {
			defaultFieldRef(variable.ValueFrom.FieldRef)
		}
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if probe == nil {
			continue
		}
		fill(&probe.TimeoutSeconds, 1)
		fill(&probe.PeriodSeconds, 10)
		fill(&probe.SuccessThreshold, 1)
		fill(&probe.FailureThreshold, 3)
		if defaultHTTPGet(probe.HTTPGet); probe.GRPC != nil {
			point(&probe.GRPC.Service, "")
		}
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

// pullPolicy is Always for the tag latest, which an image with neither a tag nor a digest has.
func pullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	if _, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":"); tag == "latest" || image != "" && !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func roundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		fill(&ref.APIVersion, "v1")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	const mode = 0o644
	defaultItems := func(items []corev1.DownwardAPIVolumeFile) {
		for _, item := range items {
			defaultFieldRef(item.FieldRef)
		}
	}
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.Secret != nil:
		point(&v.Secret.DefaultMode, mode)
	case v.ConfigMap != nil:
		point(&v.ConfigMap.DefaultMode, mode)
	case v.DownwardAPI != nil:
		point(&v.DownwardAPI.DefaultMode, mode)
		defaultItems(v.DownwardAPI.Items)
	case v.HostPath != nil:
		point(&v.HostPath.Type, corev1.HostPathUnset)
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		defaultClaimSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
	case v.Projected != nil:
		point(&v.Projected.DefaultMode, mode)
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				defaultItems(source.DownwardAPI.Items)
			}
			if source.ServiceAccountToken != nil {
				point(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
		}
	}
}

func defaultPod(pod *corev1.Pod) {
	defaultPodSpec(&pod.Spec)
	point(&pod.Spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	for _, c := range containers(&pod.Spec) {
		for name, limit := range c.Resources.Limits {
			if c.Resources.Requests == nil {
				c.Resources.Requests = corev1.ResourceList{}
			}
			if _, set := c.Resources.Requests[name]; !set {
				c.Resources.Requests[name] = limit
			}
		}
		for i, port := range c.Ports {
			if pod.Spec.HostNetwork {
				fill(&c.Ports[i].HostPort, port.ContainerPort)
			}
		}
	}
}

func preparePod(pod, old *corev1.Pod) field.ErrorList {
	if old == nil {
		pod.Status.Phase, pod.Status.QOSClass = corev1.PodPending, qosClass(&pod.Spec)
		return nil
	}
	// allowed is the old spec, with each change that an update may make.
	allowed, next := old.Spec.DeepCopy(), containers(&pod.Spec)
	for i, c := range containers(allowed) {
		if i < len(next) {
			c.Image = next[i].Image
		}
	}
	if was, is := allowed.ActiveDeadlineSeconds, pod.Spec.ActiveDeadlineSeconds; was == nil || is != nil && *is < *was {
		allowed.ActiveDeadlineSeconds = is
	}
	if within(allowed.Tolerations, pod.Spec.Tolerations) {
		allowed.Tolerations = pod.Spec.Tolerations
	}
	if len(allowed.SchedulingGates) > 0 && within(pod.Spec.SchedulingGates, allowed.SchedulingGates) {
		allowed.SchedulingGates, allowed.NodeSelector, allowed.Affinity = pod.Spec.SchedulingGates, pod.Spec.NodeSelector, pod.Spec.Affinity
	}
	// A real scheduler uses the binding subresource. A stand-in for it may use an update.
	fill(&allowed.NodeName, pod.Spec.NodeName)
	return frozen(spec, &pod.Spec, allowed, "pod updates may change only images, activeDeadlineSeconds, tolerations and scheduling gates")
}

// within reports whether all holds each of some.
func within[T any](some, all []T) bool {
	return !slices.ContainsFunc(some, func(a T) bool {
		return !slices.ContainsFunc(all, func(b T) bool { return equality.Semantic.DeepEqual(a, b) })
	})
}

func qosClass(s *corev1.PodSpec) corev1.PodQOSClass {
	asks, exact := false, true
	for _, c := range containers(s) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			asks, exact = asks || !request.IsZero() || !limit.IsZero(), exact && !limit.IsZero() && request.Equal(limit)
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case exact:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}
