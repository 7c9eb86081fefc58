package ecosystem

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestTheServerStoresOneEventForEachChange(t *testing.T) {
	needsFullServer(t)
	t.Parallel()
	for group, adapter := range map[string]func(manager.Manager) status.Hook{
		"events.k8s.io": func(mgr manager.Manager) status.Hook { return status.Events(mgr.GetEventRecorder("widgets")) },
		"": func(mgr manager.Manager) status.Hook {
			return status.CoreEvents(mgr.GetEventRecorderFor("widgets"))
		},
	} {
		t.Run("group="+group, func(t *testing.T) {
			w := newOrigin(t)
			mgr := newManager(t, grant(t, w.Namespace, rule(group, "events", "create", "patch")), w.Namespace, "0")
			start(t, mgr)
			guard, err := status.NewGuard(home, status.Options[*v1.Widget]{
				Conditions: running(), Hooks: []status.Hook{adapter(mgr)},
				Redact: func(err error) string { return strings.ReplaceAll(err.Error(), "hunter2", "***") },
			})
			must(t, err)

			// The last pass has events, so once they are there, a no-op's would be too.
			reason, long := strings.Repeat("R", 200), "100%d "+strings.Repeat("é", 2000)
			for _, body := range []widgetBody{
				serve, serve,
				ending(errors.New("bad password hunter2")), ending(errors.New("the same in other words")),
				ending(status.Failure(reason, long, nil)),
				func(context.Context, *v1.Widget) (reconcile.Result, error) {
					return reconcile.Result{}, status.Waiting("Starting", "soon", 0)
				},
			} {
				_, _ = guard.Wrap(body).Reconcile(t.Context(), request(w))
			}
			const baseline = ": the controller has not reported on this yet"
			want := []string{
				"Normal Pending Ready is Unknown" + baseline,
				"Normal Satisfied Ready is True",
				"Warning ReconcileFailed Ready is False: bad password ***",
				"Warning " + reason[:128] + " Ready is False: 100%d " + strings.Repeat("é", 496) + "… [cut]",
				"Normal Starting Ready is False: soon",
			}
			slices.Sort(want)
			eventually(t, func() error {
				list := &corev1.EventList{}
				must(t, home.List(t.Context(), list, client.InNamespace(w.Namespace), client.MatchingFields{"involvedObject.uid": string(w.UID)}))
				var got []string
				for _, e := range list.Items {
					if e.Count > 1 || e.Series != nil {
						t.Fatalf("an event was repeated or merged: %+v", e)
					}
					got = append(got, e.Type+" "+e.Reason+" "+e.Message)
				}
				slices.Sort(got)
				if diff := cmp.Diff(want, got); diff != "" {
					return fmt.Errorf("events (-want +got):\n%s", diff)
				}
				return nil
			})
		})
	}
}
