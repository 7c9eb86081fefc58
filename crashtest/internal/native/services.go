package native

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func defaultService(service *corev1.Service) {
	s := &service.Spec
	fill(&s.Type, corev1.ServiceTypeClusterIP)
	if fill(&s.SessionAffinity, corev1.ServiceAffinityNone); s.SessionAffinity == corev1.ServiceAffinityNone {
		s.SessionAffinityConfig = nil
	} else {
		point(&s.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		point(&s.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		point(&s.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	}
	for i, port := range s.Ports {
		if fill(&s.Ports[i].Protocol, corev1.ProtocolTCP); port.TargetPort.IntVal == 0 && port.TargetPort.StrVal == "" {
			s.Ports[i].TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if external(s) {
		fill(&s.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if s.Type != corev1.ServiceTypeExternalName {
		point(&s.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if s.Type == corev1.ServiceTypeLoadBalancer {
		point(&s.AllocateLoadBalancerNodePorts, true)
		for i, ingress := range service.Status.LoadBalancer.Ingress {
			if ingress.IP != "" {
				point(&service.Status.LoadBalancer.Ingress[i].IPMode, corev1.LoadBalancerIPModeVIP)
			}
		}
	}
}

func hasNodePorts(s *corev1.ServiceSpec) bool {
	return s.Type == corev1.ServiceTypeNodePort || s.Type == corev1.ServiceTypeLoadBalancer
}

func external(s *corev1.ServiceSpec) bool {
	return hasNodePorts(s) || s.Type == corev1.ServiceTypeClusterIP && len(s.ExternalIPs) > 0
}

// prepareService allocates an address and ports. An update that leaves them out keeps them, and one to a type
// that has no use for them drops them.
func prepareService(service, old *corev1.Service) (errs field.ErrorList) {
	s, was := &service.Spec, &corev1.ServiceSpec{}
	if old != nil {
		was = &old.Spec
	}
	// draw depends only on the Service and the purpose, so it is the same in every run.
	draw := func(purpose string) uint16 {
		sum := sha256.Sum256([]byte(string(service.UID) + purpose))
		return binary.BigEndian.Uint16(sum[:])
	}
	if s.Type == corev1.ServiceTypeExternalName {
		s.ClusterIP, s.ClusterIPs, s.IPFamilies, s.IPFamilyPolicy, s.InternalTrafficPolicy = "", nil, nil, nil, nil
	} else {
		fill(&s.ClusterIP, was.ClusterIP)
		fill(&s.ClusterIP, fmt.Sprintf("10.96.%d.%d", 1+draw("network")%254, 1+draw("host")%254))
		if was.ClusterIP != "" && s.ClusterIP != was.ClusterIP {
			errs = append(errs, field.Invalid(spec.Child("clusterIPs").Index(0), s.ClusterIP, "may not change once set"))
		}
		s.ClusterIPs = []string{s.ClusterIP}
		setFamilies(s, was)
	}
	if s.ClusterIP == corev1.ClusterIPNone && hasNodePorts(s) {
		errs = append(errs, field.Invalid(spec.Child("clusterIPs").Index(0), s.ClusterIP, "may not be set to 'None' for "+string(s.Type)+" services"))
	}
	if !external(s) {
		s.ExternalTrafficPolicy = ""
	}
	if s.Type != corev1.ServiceTypeLoadBalancer {
		s.AllocateLoadBalancerNodePorts, service.Status.LoadBalancer = nil, corev1.LoadBalancerStatus{}
	}
	setNodePorts(s, was, func(purpose string) int32 { return 30000 + int32(draw(purpose)%2768) })
	return errs
}

// setFamilies is for a cluster that has only IPv4.
func setFamilies(s, was *corev1.ServiceSpec) {
	fill(&s.IPFamilyPolicy, was.IPFamilyPolicy)
	if len(s.IPFamilies) == 0 {
		s.IPFamilies = was.IPFamilies
	}
	if s.ClusterIP == corev1.ClusterIPNone && len(s.Selector) == 0 && s.IPFamilyPolicy == nil && s.IPFamilies == nil {
		s.IPFamilyPolicy, s.IPFamilies = ptr.To(corev1.IPFamilyPolicyRequireDualStack), []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	}
	if point(&s.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack); len(s.IPFamilies) == 0 {
		s.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
}

func setNodePorts(s, was *corev1.ServiceSpec, allocate func(purpose string) int32) {
	for i := range s.Ports {
		port := &s.Ports[i]
		if !hasNodePorts(s) {
			port.NodePort = 0
			continue
		}
		if j := slices.IndexFunc(was.Ports, func(old corev1.ServicePort) bool { return old.Name == port.Name }); j >= 0 {
			fill(&port.NodePort, was.Ports[j].NodePort)
		}
		if ptr.Deref(s.AllocateLoadBalancerNodePorts, true) {
			fill(&port.NodePort, allocate("port "+port.Name))
		}
	}
	if s.Type != corev1.ServiceTypeLoadBalancer || s.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		s.HealthCheckNodePort = 0
		return
	}
	fill(&s.HealthCheckNodePort, was.HealthCheckNodePort)
	fill(&s.HealthCheckNodePort, allocate("health"))
}

func defaultNetworkPolicy(policy *networkingv1.NetworkPolicy) {
	s := &policy.Spec
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			point(&ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	for _, rule := range s.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range s.Egress {
		defaultPorts(rule.Ports)
	}
	if len(s.PolicyTypes) == 0 {
		if s.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}; len(s.Egress) > 0 {
			s.PolicyTypes = append(s.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
}
