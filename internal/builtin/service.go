package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func service(s *corev1.Service) *Condition {
	hasAddress := func(ingress corev1.LoadBalancerIngress) bool { return ingress.IP != "" || ingress.Hostname != "" }
	switch {
	case s.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return say(Reached, "Exists", "exists")
	case slices.ContainsFunc(s.Status.LoadBalancer.Ingress, hasAddress):
		return say(Reached, "AddressAssigned", "has an address")
	}
	return say(Pending, "NoAddress", "waits for the address of its load balancer")
}
