// Package legacy keeps one operator twice: in package before as it was, and in
// package after with a guard. Its tests compare the two.
package legacy

//go:generate go tool controller-gen object crd rbac:roleName=legacy paths=./... output:crd:dir=crd output:rbac:dir=rbac
