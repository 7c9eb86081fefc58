// An operator on the oldest supported versions, before it adopts the library.
package main

import ctrl "sigs.k8s.io/controller-runtime"

var _ = ctrl.NewControllerManagedBy

func main() {}
