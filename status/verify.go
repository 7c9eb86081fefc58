package status

import (
	"context"

	"github.com/statusguard/statusguard/internal/caught"
)

// verifyCopy makes sure that the body gets the server's current copy. A locked
// write proves that as well as a read does, so one that is due anyway goes first.
func (p *pass) verifyCopy(ctx context.Context, open func(context.Context)) error {
	if !p.session.HasSeenServer() {
		_ = caught.Panic(func() { open(&p.ctx) }) // the body will panic again, where that is recorded
	}
	if replaced, err := p.session.Verify(ctx); err != nil || !replaced {
		return err
	}
	p.startOver()
	return p.ensureBaseline(ctx)
}
