package status

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// asks is what finalizers and operations have asked of a pass, through the
// methods below, which implement running.Pass.
type asks struct {
	// reserved has the key of the operation that each condition belongs to.
	reserved map[string]string
	heldBy   string
	requeue  time.Duration
}

func (p *pass) Session() *writer.Session { return &p.session }

func (p *pass) Flush(ctx context.Context) error {
	o := ended(decide.Working)
	if p.flushed = true; p.session.History().PausedLate {
		o.Ending = decide.Flushed
	}
	if !p.session.History().Unsettled { // how this pass will end is not known yet
		o.limit = never
	}
	return p.flush(ctx, o)
}

func (p *pass) StoreOperation(ctx context.Context, acting bool) error {
	o := outcome{Outcome: decide.Outcome{Ending: decide.Flushed}, limit: never}
	if acting {
		o.Ending = decide.Working
	}
	return p.flush(ctx, o)
}

func (p *pass) ShowsPaused() bool {
	paused := fields.Find(p.session.Stored().Conditions, ConditionPaused)
	return p.Computes(ConditionPaused) && paused != nil && paused.Status == metav1.ConditionTrue
}

func (p *pass) Retires(conditionType string) bool { return p.Role(conditionType) == decide.Retired }

func (p *pass) IsInput(conditionType string) bool {
	member := p.Member(conditionType)
	return member != nil && member.Healthy != ""
}

func (p *pass) Reserve(conditionType, key string) string {
	if first, taken := p.asks.reserved[conditionType]; taken {
		return first
	}
	if p.asks.reserved == nil {
		p.asks.reserved = map[string]string{}
	}
	p.asks.reserved[conditionType] = key
	return key
}

func (p *pass) Claim(conditionType string) {
	if !slices.Contains(p.Claims, conditionType) {
		p.Claims = append(p.Claims, conditionType)
	}
}

func (p *pass) RequeueWithin(d time.Duration) {
	if d > 0 && (p.asks.requeue == 0 || d < p.asks.requeue) {
		p.asks.requeue = d
	}
}

func (p *pass) HeldBy(finalizer string) { p.asks.heldBy = finalizer }
