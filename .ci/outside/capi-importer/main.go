// A program whose go.mod and go.sum were made when the library still required
// Cluster API. Never update or tidy them: it must build with them as they are.
package main

import (
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/statusguard/statusguard/conditions/capi"
)

func main() { fmt.Println(capi.Aggregate([]*clusterv1.Machine{}, "Ready").Reason) }
