// Package workloads takes built-in kinds through rollouts beside the real
// kube-controller-manager, and plays only the kubelet. What the controllers store
// is compared with what crashtest's stand-ins do, and shown to package conditions,
// kubectl and kstatus.
package workloads
