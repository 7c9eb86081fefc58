package cluster

import (
	"bytes"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

var services = schema.GroupKind{Kind: "Service"}

type addressesKey struct{}

// addresses returns a Service's cluster IPs and node ports. The Service may be nil.
func addresses(service *store.Object) []string {
	if service == nil {
		return nil
	}
	return store.Derived(service, addressesKey{}, func() (all []string) {
		spec, _ := service.Object["spec"].(map[string]any)
		ips, _ := spec["clusterIPs"].([]any)
		ports, _ := spec["ports"].([]any)
		values := append(slices.Clip(ips), spec["healthCheckNodePort"])
		for _, port := range ports {
			fields, _ := port.(map[string]any)
			values = append(values, fields["nodePort"])
		}
		for _, value := range values {
			if value != nil && value != corev1.ClusterIPNone {
				all = append(all, fmt.Sprint(value))
			}
		}
		return all
	})
}

// noteAllocated remembers the addresses that the server has chosen, which are those that the request did not name.
func (c *Cluster) noteAllocated(request *store.Request, change Change) {
	if change.Key.GroupKind != services {
		return
	}
	for _, address := range addresses(change.After) {
		if !slices.Contains(addresses(change.Before), address) && !bytes.Contains(request.Body, []byte(address)) {
			c.allocated[address] = change.Key
		}
	}
}

func (c *Cluster) describeAllocated(address string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, known := c.allocated[address]
	switch {
	case !known:
		return ""
	case slices.Contains(addresses(c.get(key)), address):
		return "allocated to " + key.String()
	}
	return "once allocated to " + key.String()
}
