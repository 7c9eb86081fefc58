// An operator on Cluster API v1.7, before it adopts the library. Later releases
// of Cluster API do not have this package.
package main

import clusterv1 "sigs.k8s.io/cluster-api/api/v1beta1"

var _ clusterv1.Cluster

func main() {}
