module example.com/provider

go 1.21

require sigs.k8s.io/cluster-api v1.7.0
