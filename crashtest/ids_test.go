package crashtest_test

import (
	"context"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/reentrancy"
)

// backedUp runs one operation against a fake that knows each backup by the operation's ID.
func backedUp(backups map[string]int) crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		backup, err := reentrancy.New(c, reentrancy.Options[*Widget, struct{}]{
			Key: "example.com/backup",
			Needed: func(_ context.Context, w *Widget) (struct{}, bool, error) {
				return struct{}{}, w.Status.Note == "", nil
			},
			Do: func(ctx context.Context, _ *Widget, m reentrancy.Marker[struct{}]) error {
				if err := crashtest.SideEffect(ctx, crashtest.Effect{Name: "backup", Key: m.ID}, func() error { return nil }); err != nil {
					return err
				}
				backups[m.ID]++
				return nil
			},
			Done: func(_ context.Context, _ *Widget, m reentrancy.Marker[struct{}]) (bool, error) {
				return backups[m.ID] > 0, nil
			},
			Record: func(_ context.Context, w *Widget, _ reentrancy.Outcome[struct{}]) error {
				w.Status.Note = "backed up"
				return nil
			},
		})
		if err != nil {
			return done(err)
		}
		outcome, err := backup.Run(ctx, w)
		return reconcile.Result{RequeueAfter: outcome.RequeueAfter}, err
	})
	s.Skip = only(crashtest.Crashes)
	return s
}

func TestOperationIDsRepeatFromRunToRun(t *testing.T) {
	backups, seen := map[string]int{}, map[string]int{}
	s := backedUp(backups)
	s.Reset = func() { clear(backups) }
	s.Expect = func(context.Context, client.Reader) error {
		for id := range backups {
			seen[id]++
		}
		return nil
	}
	// A crash before the marker is stored uses up the first ID.
	if report := crashtest.Run(t, s); len(seen) != 2 || report.Runs < 8 || len(report.Notes) > 0 {
		t.Errorf("the runs had the IDs %v, want two\n%v", seen, report)
	}
}
