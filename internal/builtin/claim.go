package builtin

import corev1 "k8s.io/api/core/v1"

func claim(c *corev1.PersistentVolumeClaim) *Condition {
	switch c.Status.Phase {
	case corev1.ClaimBound:
		return say(Reached, "Bound", "is bound")
	case corev1.ClaimLost:
		return say(Failed, "ClaimLost", "has lost its volume")
	default:
		return say(Pending, "Unbound", "is not bound to a volume yet")
	}
}
