package status

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/writer"
)

// ensureBaseline stores the baseline, unless the object has one already.
func (p *pass) ensureBaseline(ctx context.Context) error {
	for attempt := 1; !p.settled; attempt++ {
		p.outcome = ended(decide.Starting)
		if in := p.input(p.outcome.Outcome); !in.NeedsBaseline() {
			if in.HasDefault() {
				p.putBaselineInMemory() // so the body sees no placeholder time
			}
			return nil
		}
		_, err := p.session.TryStatus(ctx, p)
		retries := apierrors.IsConflict(err) && attempt < writer.Attempts
		holdsDeletion := err != nil && !retries && p.obj.GetDeletionTimestamp() != nil && p.session.Standing() < writer.FilteredOut
		switch {
		// A required field may be one that only the body can fill, and status never holds up a cleanup.
		case contentRefused(err) || holdsDeletion:
			p.logRefusedBaseline(ctx, err)
			p.putBaselineInMemory()
			return nil
		case !retries:
			p.noteLeftInMemory()
			return p.describe("storing the baseline of", err)
		}
		// The body has not run, so there is nothing to merge.
		if err := p.session.Restart(ctx); err != nil {
			return err
		}
		p.startOver()
	}
	return nil
}

func (p *pass) putBaselineInMemory() {
	p.layout.SetState(p.obj, p.Draft().State)
	p.noteLeftInMemory()
}
