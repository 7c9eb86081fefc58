package webapp

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/webapp/api/v1"
)

// scenario ends with the WebApp's deletion. crashtest itself fails it if Ready comes before a rollout's end.
func scenario(objects []client.Object, steps ...crashtest.Step) crashtest.Scenario {
	dns := &fakeDNS{}
	return crashtest.Scenario{
		Scheme: server.Scheme(), CRDFiles: []string{"crd"}, Objects: objects,
		Setup: func(mgr ctrl.Manager) error { return Setup(mgr, dns) },
		StandIns: []crashtest.Controller{
			crashtest.Jobs(crashtest.Workload[*batchv1.Job]{Delay: 10 * time.Second, Fails: func(j *batchv1.Job) bool { return fails(j.Spec.Template.Spec) }}),
			crashtest.Deployments(crashtest.Workload[*appsv1.Deployment]{Delay: 10 * time.Second, Fails: func(d *appsv1.Deployment) bool { return fails(d.Spec.Template.Spec) }}),
		},
		Steps:   append(steps, expect(conditionstest.True("Ready")), crashtest.Delete(newApp())),
		Reset:   func() { dns.records = map[string]string{} },
		Outside: func() any { return dns.all() },
		Expect: func(ctx context.Context, c client.Reader) error {
			if left := dns.all(); len(left) > 0 {
				return fmt.Errorf("DNS still has %v", left)
			}
			return errors.Join(rig.Gone(ctx, c, newApp()), rig.Gone(ctx, c, &appsv1.Deployment{ObjectMeta: rig.Named("shop")}))
		},
	}
}

func version(to string) crashtest.Step {
	return crashtest.Edit(newApp(), func(app *v1.WebApp) { app.Spec.Version = to })
}

func rollback() crashtest.Step {
	step := version("1")
	step.NotEarly = true // each version that the operator gets to see leaves its Job
	return step
}

func expect(expectations ...conditionstest.Expectation) crashtest.Step {
	return rig.Expect(fmt.Sprint(expectations), func(ctx context.Context, c client.Reader) error { return rig.Has(ctx, c, newApp(), expectations...) })
}

func stalledBy(reason string) crashtest.Step {
	return expect(conditionstest.False("Ready").WithReason(reason), conditionstest.True("Stalled"))
}

func TestEveryFaultFromAMissingSecretToAnUpgradeAndBack(t *testing.T) {
	addSecret := crashtest.Step{Name: "add the Secret", Do: func(ctx context.Context, c client.Client) error { return c.Create(ctx, newSecret()) }}
	crashtest.Run(t, scenario([]client.Object{newApp()},
		expect(conditionstest.False("Ready").WithReason("SecretMissing")), addSecret, version("2"), rollback()))
}

func TestEveryFaultThroughTwoBadVersionsAndARollback(t *testing.T) {
	crashtest.Run(t, scenario([]client.Object{newApp(), newSecret()},
		version(badMigration), stalledBy("BackoffLimitExceeded"), version(unpublished), stalledBy("ProgressDeadlineExceeded"), rollback()))
}
