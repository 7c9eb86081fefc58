// Package gateway_test tests conditions for each parent on Gateway API's own types and CRDs.
package gateway_test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

const ours, theirs = "example.com/ours", "example.com/theirs"

type route = *gatewayv1.HTTPRoute

var (
	entrySet = conditions.NewSet("Accepted", conditions.Positive("ResolvedRefs"))
	crdFiles []string
	install  = sync.OnceValue(func() error { return rig.Server.InstallCRDFiles(context.Background(), crdFiles...) })
)

func TestMain(m *testing.M) {
	module, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	if err == nil {
		err = gatewayv1.Install(rig.Scheme)
	}
	if err != nil {
		panic(err)
	}
	for _, plural := range []string{"httproutes", "backendtlspolicies"} {
		crdFiles = append(crdFiles, filepath.Join(strings.TrimSpace(string(module)), "config/crd/standard/gateway.networking.k8s.io_"+plural+".yaml"))
	}
	rig.Main(m)
}

func newRig(t *testing.T) *rig.Rig {
	r := rig.New(t)
	r.Must(install())
	return r
}

func routeTo(gateways ...string) route {
	route := &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}}
	for _, name := range gateways {
		route.Spec.ParentRefs = append(route.Spec.ParentRefs, gatewayv1.ParentReference{Name: gatewayv1.ObjectName(name)})
	}
	return route
}

func optionsOf(controller string) status.Options[route] {
	return status.Options[route]{Parents: status.Parents{Controller: controller, Conditions: entrySet}}
}

func lifeOf(r *rig.Rig, gateways ...string) *rig.Life[route] {
	return &rig.Life[route]{Rig: r, Object: rig.Create(r, routeTo(gateways...)), Options: optionsOf(ours), Show: show}
}

// show gives entries as "[a ours: Accepted=True/Satisfied@1]".
func show(route route) (text string) {
	for _, entry := range route.Status.Parents {
		text += showEntry(entry.ParentRef, entry.ControllerName, entry.Conditions)
	}
	return text
}

func showEntry(ref gatewayv1.ParentReference, controller gatewayv1.GatewayController, list []metav1.Condition) string {
	text := fmt.Sprintf("[%s %s:", ref.Name, filepath.Base(string(controller)))
	for _, c := range list {
		text += fmt.Sprintf(" %s=%s/%s@%d", c.Type, c.Status, c.Reason, c.ObservedGeneration)
	}
	return text + "]"
}

// attaches reports on the gateways whose names have the prefix.
func attaches(prefix string, err error) func(context.Context, route) error {
	return func(ctx context.Context, route route) error {
		for _, ref := range route.Spec.ParentRefs {
			if strings.HasPrefix(string(ref.Name), prefix) {
				conditions.MarkTrue(status.Parent(ctx, ref), "ResolvedRefs", "Resolved", "")
			}
		}
		return err
	}
}

// attached is the entry that attaches leads to.
func attached(gateway, controller string, generation int) string {
	return fmt.Sprintf("[%s %s: Accepted=True/Satisfied@%d ResolvedRefs=True/Resolved@%[3]d]", gateway, filepath.Base(controller), generation)
}

// attachTheirs has another controller store its entries.
func attachTheirs(l *rig.Life[route], prefix string) {
	guard, err := status.NewGuard(rig.Admin, optionsOf(theirs))
	l.Must(err)
	l.Must(rig.Reconcile(l.Rig, guard, l.Object, rig.Does(attaches(prefix, nil))))
}
