package rig

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
)

// Health is what Flux's health check makes of a custom object.
func Health(obj client.Object) kstatus.Status {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return kstatus.UnknownStatus
	}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	if err != nil {
		return kstatus.UnknownStatus
	}
	return result.Status
}

// ReadsAs asks kstatus about obj, and kubectl about its stored version where the server comes with one.
func ReadsAs(ctx context.Context, c *Cluster, obj client.Object, want kstatus.Status) error {
	if got := Health(obj); got != want {
		return fmt.Errorf("kstatus says %s, not %s", got, want)
	}
	if !c.Server.Full {
		return nil
	}
	for condition, meaning := range map[string]kstatus.Status{"Ready": kstatus.CurrentStatus, "Stalled": kstatus.FailedStatus} {
		out, err := c.Server.Kubectl(ctx, "wait", "-n", obj.GetNamespace(), fields.Kind(obj)+"/"+obj.GetName(), "--for=condition="+condition, "--timeout=0").CombinedOutput()
		if met := err == nil; met != (want == meaning) || !met && !strings.Contains(string(out), "condition not met") {
			return fmt.Errorf("kubectl wait for %s disagrees with %s: %s", condition, want, out)
		}
	}
	return nil
}
